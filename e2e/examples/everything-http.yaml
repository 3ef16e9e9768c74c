# The server of everything.yaml on its own HTTP port, with a credential as a file and as a variable.
apiVersion: v1
kind: Secret
metadata:
  name: everything-api
stringData:
  token: not-a-real-token
---
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata:
  name: everything-http
spec:
  image: localhost/node-servers:1
  command: [mcp-server-everything, streamableHttp]
  transport: streamable-http
  http: {port: 3001}
  secrets:
    - name: everything-api
      mountPath: /run/secrets/api
      env: {API_TOKEN: token}
  limits: {timeout: 1m}
  auth: {anonymous: true}
