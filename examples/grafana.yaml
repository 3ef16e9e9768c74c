# Grafana's server, read-only, with the token of a Grafana service account.
# Written from the server's documentation, and not run.
#   kubectl create secret generic grafana-mcp --from-literal token=YOUR_TOKEN
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata:
  name: grafana-mcp # Grafana's own Service is usually `grafana`.
spec:
  image: docker.io/grafana/mcp-grafana:1.1.0
  # The image would serve SSE by default.
  args: [-t, stdio, --disable-write]
  env: [{name: GRAFANA_URL, value: "http://grafana.monitoring.svc"}]
  secrets: [{name: grafana-mcp, env: {GRAFANA_SERVICE_ACCOUNT_TOKEN: token}}]
