# Playwright's server, with a headless browser for each caller.
# Written from the server's documentation, and not run.
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata:
  name: playwright
spec:
  image: mcr.microsoft.com/playwright/mcp:v0.0.79
  # The profile stays in memory, and files go where a read-only image can have them.
  args: [--isolated, --output-dir, /tmp/output]
  stdio: {mode: PerCaller, maxProcesses: 4, idleTimeout: 5m}
  resources: {requests: {memory: 1Gi}, limits: {memory: 3Gi}}
  # A browser goes wherever it is told, so keep it out of private networks.
  network:
    egressTo:
      - to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 169.254.0.0/16]}}]
