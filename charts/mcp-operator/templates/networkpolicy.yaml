{{- if (.Values.networkPolicy).operator }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "mcp-operator.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "mcp-operator.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        {{- range prepend (.Values.networkPolicy.meshPorts | default list) 7781 }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
  # The API server and the registries have no labels or fixed ports to be selected by.
  egress: [{}]
{{- end }}
