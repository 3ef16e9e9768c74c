# The image built from the Dockerfile. It is also the adapter in every server's pod.
image:
  # Required, such as registry.example.com/mcp-operator.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's pod. A server's pod takes its own from spec.pod.imagePullSecrets.
imagePullSecrets: []

crds:
  # Installs and upgrades the CRD. Uninstalling always keeps it, and with it every MCPServer.
  install: true

# Of the operator's pod.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
tolerations: []
affinity: {}
