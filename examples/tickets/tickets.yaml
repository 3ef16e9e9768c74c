# The server of the guides, whose code is in a ConfigMap. Yours would be in its image.
#
#   kubectl create configmap tickets-code --from-file examples/tickets/server.py
#   kubectl create secret generic tickets-api --from-literal token=anything
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata:
  name: tickets
spec:
  image: python:3.13-slim
  command: [python, /app/server.py]
  args: ["1.0"]
  secrets: [{name: tickets-api, env: {API_TOKEN: token}}]
  volumes: [{name: code, configMap: {name: tickets-code}}]
  volumeMounts: [{name: code, mountPath: /app}]
