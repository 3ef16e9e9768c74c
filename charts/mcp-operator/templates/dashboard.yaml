{{- if .Values.monitoring.enabled }}
{{- $metadata := include "mcp-operator.metadata" (list . "-dashboard") | fromYaml }}
{{- $_ := mergeOverwrite $metadata.labels .Values.monitoring.dashboard.labels }}
apiVersion: v1
kind: ConfigMap
metadata: {{- toYaml $metadata | nindent 2 }}
data:
  mcp-operator.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
