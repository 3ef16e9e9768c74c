# GitHub's server, read-only. Every caller acts as the token's owner.
# Written from the server's documentation, and not run.
#   kubectl create secret generic github --from-literal token=YOUR_TOKEN
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata:
  name: github
spec:
  image: ghcr.io/github/github-mcp-server:v1.10.1
  args: [stdio, --read-only]
  env: [{name: GITHUB_TOOLSETS, value: "repos,issues,pull_requests"}]
  secrets: [{name: github, env: {GITHUB_PERSONAL_ACCESS_TOKEN: token}}]
