apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "mcp-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "mcp-operator.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "mcp-operator.name" . }}
  labels: {{- include "mcp-operator.labels" . | nindent 4 }}
rules:
  # The operator cannot write a spec.
  - apiGroups: [mcp-operator.dev]
    resources: [mcpservers]
    verbs: [list, watch]
  - apiGroups: [mcp-operator.dev]
    resources: [mcpservers/status]
    verbs: [patch]
  # Clusters that enforce owner references ask for `delete` before one may be repaired.
  - apiGroups: [""]
    resources: [configmaps, secrets, serviceaccounts, services]
    verbs: &manage [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [controllerrevisions, deployments]
    verbs: *manage
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: *manage
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: *manage
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: *manage
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: *manage
  # Adapters verify service account tokens against these keys.
  - nonResourceURLs: [/.well-known/openid-configuration, /openid/v1/jwks]
    verbs: [get]
  # An annotation on a pod makes the kubelet refresh its policy at once.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  # A crashing server's log is searched for a read-only path.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "mcp-operator.name" . }}
  labels: {{- include "mcp-operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "mcp-operator.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "mcp-operator.name" . }}
    namespace: {{ .Release.Namespace | quote }}
