{{- /* What the pods of the operator and of the sign-in service have in common. */}}

{{- /* "true", or empty. */}}
{{- define "mcp-operator.platformAssignsUids" -}}
{{- $assigns := .Values.platformAssignsUids }}
{{- if kindIs "bool" $assigns | ternary $assigns (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}true{{ end }}
{{- end }}

{{- /* Takes the root, and the pod's selector. */}}
{{- define "mcp-operator.pod" -}}
{{- $root := first . }}
{{- $selector := last . }}
{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- if not (include "mcp-operator.platformAssignsUids" $root) }}
{{- $security = merge $security (dict "runAsUser" 65532 "runAsGroup" 65532) }}
{{- end -}}
enableServiceLinks: false
securityContext: {{- mergeOverwrite $security $root.Values.podSecurityContext | toYaml | nindent 2 }}
{{- range $field := list "imagePullSecrets" "priorityClassName" "tolerations" "affinity" }}
{{- with index $root.Values $field }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
nodeSelector: {{- merge (deepCopy ($root.Values.nodeSelector | default dict)) (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels: {{- $selector | nindent 8 }}
  {{- end }}
{{- end }}

{{- /* Takes the root, and further variables, of which the empty ones are left out. */}}
{{- define "mcp-operator.env" -}}
{{- $root := first . }}
{{- $variables := merge (last .) (dict "MCP_OPERATOR_CA" $root.Values.ca) }}
{{- with ($root.Values.proxy).url }}
{{- $variables = merge $variables (dict "HTTP_PROXY" . "HTTPS_PROXY" . "NO_PROXY" (join "," ($root.Values.proxy.noProxy | default list))) }}
{{- end -}}
- {name: MCP_OPERATOR_LOG, value: {{ $root.Values.logLevel }}}
{{- range $name, $value := $variables }}
{{- if $value }}
- {name: {{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- with $root.Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "mcp-operator.container" -}}
image: {{ include "mcp-operator.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
readinessProbe:
  httpGet: {path: /readyz, port: admin}
  periodSeconds: 2
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /livez, port: admin}
  timeoutSeconds: 5
  failureThreshold: 6
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
