# A server that holds an upstream credential, for callers of a company's identity provider.
#
#   kubectl create configmap inventory-source --from-file server.py
#   kubectl create secret generic stock-api --from-literal token=...
#
# Use an image in which `pip install mcp` was run. This one is the tests' own.
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata:
  name: inventory
spec:
  image: localhost/python-servers:1
  # For HTTP, add: args: [http], transport: streamable-http, http: {port: 8000}
  command: [python, /app/server.py]
  env: [{name: STOCK_API, value: "http://stock.example.com"}]
  secrets: [{name: stock-api}]
  volumes: [{name: source, configMap: {name: inventory-source}}]
  volumeMounts: [{name: source, mountPath: /app}]
  replicas: 3

  auth:
    oidc:
      - name: corp
        issuer: https://login.example.com
        audiences: [https://mcp.example.com/mcp]
        advertisedScopes: [sales.read]
    scopeImplies: {sales.write: [sales.read]}
  access:
    - {scopes: [sales.read], tools: [inventory_lookup], resources: ["spec://*"]}
    - {scopes: [sales.write], tools: [inventory_update]}
  allowedOrigins: [https://app.example.com]
  limits: {timeout: 10s, requestSize: 1Mi}
  audit: {arguments: [sku]}
