{{- $aggregate := .Values.rbac.aggregate }}
{{- if kindIs "bool" $aggregate | ternary $aggregate (empty .Values.watchNamespaces) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "mcp-operator.name" . }}-view
  labels: {{- include "mcp-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [mcp-operator.dev]
    resources: [mcpservers, mcpservers/scale, mcpservers/status, mcpgateways, mcpgateways/scale, mcpgateways/status]
    verbs: [get, list, watch]
---
# Those who may edit can already create a pod with any Secret of their namespace, so this adds no reach.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "mcp-operator.name" . }}-edit
  labels: {{- include "mcp-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [mcp-operator.dev]
    resources: [mcpservers, mcpservers/scale, mcpgateways, mcpgateways/scale]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
