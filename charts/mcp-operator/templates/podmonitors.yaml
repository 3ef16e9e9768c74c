{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "mcp-operator.monitoringMetadata" (list . "") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "mcp-operator.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: admin
      interval: {{ .Values.monitoring.interval }}
      # A server's series have that server's namespace, not the operator's.
      honorLabels: true
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "mcp-operator.monitoringMetadata" (list . "-adapters") | nindent 2 }}
spec:
  {{- with .Values.watchNamespaces }}
  namespaceSelector: {matchNames: {{ toJson . }}}
  {{- else }}
  namespaceSelector: {any: true}
  {{- end }}
  # A trial pod serves nobody, and its failure is reported as a rollback.
  selector:
    matchLabels: {mcp-operator.dev/role: serving}
  podMetricsEndpoints:
    - port: mcp-admin
      interval: {{ .Values.monitoring.interval }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_mcp_operator_dev_server], targetLabel: server}
{{- if (.Values.signIn).url }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "mcp-operator.monitoringMetadata" (list . "-sign-in") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "mcp-operator.signInSelector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: admin
      interval: {{ .Values.monitoring.interval }}
{{- end }}
{{- end }}
