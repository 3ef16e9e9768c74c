{{- define "mcp-operator.name" -}}
{{- if contains .Chart.Name .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-{{ .Chart.Name }}{{ end }}
{{- end }}

{{- define "mcp-operator.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "mcp-operator.labels" -}}
{{ include "mcp-operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "mcp-operator.image" -}}
{{- $repository := required "Set image.repository: no image is published, so build the Dockerfile and push it to your registry" .Values.image.repository }}
{{- /* A tag of digits arrives from a values file as a float, which would print as 2.0261225e+07. */}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- $repository }}:{{ kindIs "string" $tag | ternary $tag (int64 $tag) }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- /* Takes the root and a suffix for the name. */}}
{{- define "mcp-operator.metadata" -}}
{{- $root := first . -}}
name: {{ include "mcp-operator.name" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- include "mcp-operator.labels" $root | nindent 2 }}
{{- end }}

{{- /* The same, for what a Prometheus selects by label. */}}
{{- define "mcp-operator.monitoringMetadata" -}}
{{- $metadata := include "mcp-operator.metadata" . | fromYaml }}
{{- $_ := mergeOverwrite $metadata.labels (first .).Values.monitoring.labels }}
{{- toYaml $metadata }}
{{- end }}

{{- /* Another name, or the operator's own selectors would take its pods. */}}
{{- define "mcp-operator.signInSelector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}-sign-in
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: sign-in
{{- end }}

{{- define "mcp-operator.signInMetadata" -}}
{{- $metadata := include "mcp-operator.metadata" (list . "-sign-in") | fromYaml }}
{{- $_ := include "mcp-operator.signInSelector" . | fromYaml | mergeOverwrite $metadata.labels }}
{{- toYaml $metadata }}
{{- end }}

{{- /* A role and its binding. Takes the root, their name, the account's, a namespace or "" for all, and the rules. */}}
{{- define "mcp-operator.grant" }}
{{- $root := index . 0 }}
{{- $metadata := dict "name" (index . 1) "labels" (include "mcp-operator.labels" $root | fromYaml) }}
{{- $kind := "ClusterRole" }}
{{- with index . 3 }}
{{- $kind = "Role" }}
{{- $_ := set $metadata "namespace" . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- index . 4 | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ index . 2 }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}
