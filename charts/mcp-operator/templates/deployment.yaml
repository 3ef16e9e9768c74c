{{- $name := include "mcp-operator.name" . }}
{{- $image := include "mcp-operator.image" . }}
{{- $assigns := .Values.platformAssignsUids }}
{{- $assigns = kindIs "bool" $assigns | ternary $assigns (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- if not $assigns }}
{{- $security = merge $security (dict "runAsUser" 65532 "runAsGroup" 65532) }}
{{- end }}
{{- /* Adapters are dialled by a pod's address, with mutual TLS of their own. */}}
{{- $meshes := dict "traffic.sidecar.istio.io/excludeOutboundPorts" "7782" "config.linkerd.io/skip-outbound-ports" "7782" }}
{{- /* With --reuse-values, those that an earlier release lacked have no defaults. */}}
{{- $policy := .Values.networkPolicy | default dict }}
{{- $proxy := .Values.proxy | default dict }}
{{- $noProxy := join "," ($proxy.noProxy | default list) }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "mcp-operator.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "mcp-operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "mcp-operator.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (deepCopy (.Values.podAnnotations | default dict)) $meshes | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext: {{- mergeOverwrite $security .Values.podSecurityContext | toYaml | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      nodeSelector: {{- merge (deepCopy (.Values.nodeSelector | default dict)) (dict "kubernetes.io/os" "linux") | toYaml | nindent 8 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "mcp-operator.selector" $ | nindent 14 }}
        {{- end }}
      {{- $volumes := .Values.extraVolumes | default list }}
      {{- $mounts := .Values.extraVolumeMounts | default list }}
      {{- with .Values.registries.pullSecret }}
      {{- $volumes = append $volumes (dict "name" "logins" "secret" (dict "secretName" .)) }}
      {{- $mounts = append $mounts (dict "name" "logins" "mountPath" "/logins" "readOnly" true) }}
      {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: operator
          image: {{ quote $image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --lease={{ $name }}
            - --admin-listen=[::]:7781
            - {{ print "--adapter-image=" $image | quote }}
            - --adapter-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.imagePullSecrets }}
            - {{ print "--adapter-pull-secret=" .name | quote }}
            {{- end }}
            {{- if ne .Values.adapter.logLevel "info" }}
            - --adapter-log-level={{ .Values.adapter.logLevel }}
            {{- end }}
            {{- with .Values.watchNamespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
            {{- if $assigns }}
            - --platform-assigns-uids
            {{- end }}
            {{- with .Values.tracing.endpoint }}
            - {{ print "--otlp-endpoint=" . | quote }}
            - --trace-sample-ratio={{ $.Values.tracing.sampleRatio }}
            {{- end }}
            - {{ print "--allowed-registries=" (join "," .Values.registries.allowed) | quote }}
            {{- with .Values.registries.plainHttp }}
            - {{ print "--plain-http-registries=" (join "," .) | quote }}
            {{- end }}
            {{- if kindIs "slice" (.Values.remotes).allowed }}
            - {{ print "--allowed-remotes=" (join "," .Values.remotes.allowed) | quote }}
            {{- end }}
            {{- with (.Values.remotes).internal }}
            - {{ print "--internal-remotes=" (join "," .) | quote }}
            {{- end }}
            {{- range $kind := list "npm" "pypi" }}
            {{- range $name, $value := index $.Values.packages $kind }}
            {{- if $value }}
            - {{ printf "--%s-%s=%s" $kind $name $value | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
            - --install-memory={{ .Values.packages.installMemory }}
            {{- range $host, $prefix := .Values.registries.mirrors }}
            - {{ printf "--registry-mirror=%s=%s" $host $prefix | quote }}
            {{- end }}
            {{- if .Values.registries.pullSecret }}
            - --registry-logins=/logins/.dockerconfigjson
            {{- end }}
            {{- with $proxy.url }}
            - {{ print "--proxy=" . | quote }}
            - {{ print "--no-proxy=" $noProxy | quote }}
            {{- end }}
            {{- if eq (toString $policy.enabled) "false" }}
            - --no-network-policy
            {{- end }}
            {{- with $policy.meshPorts }}
            - --mesh-ports={{ join "," . }}
            {{- end }}
            {{- range $flag, $value := dict "server-resources" (.Values.servers).resources "adapter-resources" .Values.adapter.resources "extra-egress" $policy.extraEgress }}
            {{- if $value }}
            - {{ printf "--%s=%s" $flag (toJson $value) | quote }}
            {{- end }}
            {{- end }}
            {{- /* For these an empty list means none, and no list means any. */}}
            {{- range $flag, $value := dict "ingress-from" $policy.ingressFrom "approved-packages" (.Values.approval).packages }}
            {{- if kindIs "slice" $value }}
            - {{ printf "--%s=%s" $flag (toJson $value) | quote }}
            {{- end }}
            {{- end }}
          env:
            - {name: MCP_OPERATOR_LOG, value: {{ .Values.logLevel }}}
            {{- $variables := dict "MCP_OPERATOR_REGISTRY_CA" .Values.registries.ca "MCP_OPERATOR_CA" .Values.ca "MCP_OPERATOR_IMAGE_KEYS" (.Values.approval).imageKeys }}
            {{- with $proxy.url }}
            {{- $variables = merge $variables (dict "HTTP_PROXY" . "HTTPS_PROXY" . "NO_PROXY" $noProxy) }}
            {{- end }}
            {{- range $name, $value := $variables }}
            {{- if $value }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: admin, containerPort: 7781}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "mcp-operator.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "mcp-operator.selector" . | nindent 6 }}
{{- end }}
