# A stdio server from npm that speaks only the 2025 protocol, on two replicas. e2e/demo builds the image.
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata:
  name: everything
spec:
  image: localhost/node-servers:1
  command: [mcp-server-everything, stdio]
  replicas: 2
  allowedOrigins: ["http://localhost:*"]
  auth: {anonymous: true}
