# The reference filesystem server, on a volume. It reaches only the folders in `args`.
#   kubectl mcp call filesystem list_directory path=/data
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: shared-files
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata:
  name: filesystem
spec:
  package: {npm: "@modelcontextprotocol/server-filesystem@2026.8.31"}
  args: [/data]
  volumes: [{name: data, persistentVolumeClaim: {claimName: shared-files}}]
  volumeMounts: [{name: data, mountPath: /data}]
  # Only one node can mount this volume, so the old pod must go before the new one comes.
  rollout: {strategy: Recreate}
