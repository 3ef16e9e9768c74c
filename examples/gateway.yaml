# Three servers behind one URL: an npm package, a PyPI package and a hosted one. See docs/gateways.md.
#   kubectl create secret generic github --from-literal header="Bearer YOUR_TOKEN"
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata: {name: memory}
spec:
  package: {npm: "@modelcontextprotocol/server-memory@2026.8.31"}
  gateways: [tools]
---
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata: {name: time}
spec:
  package: {pypi: "mcp-server-time==2026.10.19"}
  gateways: [tools]
---
# Written from the service's documentation, and not run. Every caller acts as the token's owner.
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata: {name: github}
spec:
  remote:
    url: https://api.githubcopilot.com/mcp/
    headers: [{name: Authorization, valueFrom: {secretKeyRef: {name: github, key: header}}}]
  gateways: [tools]
---
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPGateway
metadata: {name: tools}
spec:
  members: [{name: memory}, {name: time}, {name: github}]
