{{- $name := include "mcp-operator.name" . }}
{{- $image := include "mcp-operator.image" . }}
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
      {{- include "mcp-operator.pod" (list . (include "mcp-operator.selector" .)) | nindent 6 }}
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
            {{- if include "mcp-operator.platformAssignsUids" . }}
            - --platform-assigns-uids
            {{- end }}
            {{- with (.Values.audit).endpoint }}
            - {{ print "--audit-endpoint=" . | quote }}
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
            {{- if (.Values.signIn).url }}
            - --sign-in={{ $name }}-sign-in
            {{- end }}
          {{- $variables := dict "MCP_OPERATOR_REGISTRY_CA" .Values.registries.ca "MCP_OPERATOR_IMAGE_KEYS" (.Values.approval).imageKeys }}
          env: {{- include "mcp-operator.env" (list . $variables) | nindent 12 }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: admin, containerPort: 7781}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- include "mcp-operator.container" . | nindent 10 }}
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
