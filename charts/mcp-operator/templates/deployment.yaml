{{- $name := include "mcp-operator.name" . }}
{{- $image := include "mcp-operator.image" . }}
{{- $assigns := .Values.platformAssignsUids }}
{{- $assigns = kindIs "bool" $assigns | ternary $assigns (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- if not $assigns }}
{{- $security = merge $security (dict "runAsUser" 65532 "runAsGroup" 65532) }}
{{- end }}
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
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext: {{- mergeOverwrite $security .Values.podSecurityContext | toYaml | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "mcp-operator.selector" . | nindent 14 }}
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
            {{- range $kind := list "npm" "pypi" }}
            {{- range $name, $value := index $.Values.packages $kind }}
            {{- if $value }}
            - {{ printf "--%s-%s=%s" $kind $name $value | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
            - --install-memory={{ .Values.packages.installMemory }}
          env:
            - {name: MCP_OPERATOR_LOG, value: {{ .Values.logLevel }}}
            {{- with .Values.registries.ca }}
            - {name: MCP_OPERATOR_REGISTRY_CA, value: {{ quote . }}}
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
