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
  selector:
    matchExpressions: [{key: mcp-operator.dev/role, operator: In, values: [serving, trial, stand-in]}]
  podMetricsEndpoints:
    - port: mcp-admin
      interval: {{ .Values.monitoring.interval }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_mcp_operator_dev_server], targetLabel: server}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_mcp_operator_dev_role], targetLabel: role}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_annotation_mcp_operator_dev_canary], regex: "true", replacement: canary, targetLabel: role}
        # Any other trial pod serves nobody, and its failure is reported as a rollback.
        - {action: drop, sourceLabels: [role], regex: trial}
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
