apiVersion: v2
name: mcp-operator
description: Runs MCP servers, on stdio or HTTP, as stateless Streamable HTTP endpoints
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
