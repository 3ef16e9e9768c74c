# A Kubernetes server that can view its own namespace. Every caller acts as this one account.
#   kubectl mcp call cluster pods_list_in_namespace namespace=default
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mcp-viewer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mcp-viewer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: mcp-viewer}]
---
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata:
  name: cluster # The Service `kubernetes` is taken in the default namespace.
spec:
  package: {npm: kubernetes-mcp-server@0.0.67}
  args: [--read-only]
  pod:
    serviceAccountName: mcp-viewer
    mountServiceAccountToken: true
