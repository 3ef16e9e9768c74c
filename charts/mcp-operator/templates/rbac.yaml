{{- $name := include "mcp-operator.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "mcp-operator.metadata" (list . "") | nindent 2 }}
{{- /* A Role in each watched namespace, or else one ClusterRole. */}}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "mcp-operator.labels" $ | nindent 4 }}
rules:
  # The operator cannot write a spec.
  - apiGroups: [mcp-operator.dev]
    resources: [mcpservers, mcpgateways]
    verbs: [list, watch]
  - apiGroups: [mcp-operator.dev]
    resources: [mcpservers/status, mcpgateways/status]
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
    verbs: [create]
  {{- if not $namespace }}
  # An Ingress of a class that does not exist is never served.
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses]
    verbs: [list]
  # Adapters verify service account tokens against these keys. By default every account may read them.
  - nonResourceURLs: [/.well-known/openid-configuration, /openid/v1/jwks]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "mcp-operator.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "mcp-operator.metadata" (list . "-lease") | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "mcp-operator.metadata" (list . "-lease") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-lease}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
