# A stdio server from PyPI that speaks both eras. e2e/demo builds the image.
apiVersion: mcp-operator.dev/v1alpha1
kind: MCPServer
metadata:
  name: time
spec:
  image: localhost/python-servers:1
  command: [mcp-server-time, --local-timezone, UTC]
  auth: {anonymous: true}
