# The operator's image. It is also the adapter in every server's pod.
image:
  # Such as registry.example.com/mcp-operator. A released chart sets it.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # Such as sha256:..., which then decides in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent

# For that image. Every server's pod pulls it too, so create these Secrets in each server's namespace as well.
imagePullSecrets: []

crds:
  # Installs and upgrades the CRDs. Uninstalling always keeps them, and with them every server and gateway.
  install: true

# Watch only these namespaces, with a Role in each and no ClusterRole. They must exist. Empty: all.
watchNamespaces: []

rbac:
  # Lets the built-in view, edit and admin roles cover MCPServers. Default: true unless watchNamespaces is set.
  aggregate: null

# Gives no pod a user or a group. Default: true on OpenShift.
platformAssignsUids: null

# The operator asks an image's registry for its digest and its entrypoint.
registries:
  # The hosts that it may ask, such as [ghcr.io, "*.example.com"]. Docker Hub is docker.io. Empty: none.
  allowed: ["*"]
  # Those of them that have no TLS.
  plainHttp: []
  # PEM certificates to trust for them alone.
  ca: ""
  # Where to ask in their place, as the nodes do, such as {docker.io: mirror.example.com/hub}.
  mirrors: {}
  # A Secret of the type dockerconfigjson, in the operator's namespace, to try after a server's own.
  pullSecret: ""

# The way out of the cluster, for the operator, adapters and installers. A server has its own `env`.
proxy:
  # Such as http://proxy.example.com:3128. Empty: none.
  url: ""
  # The hosts, domains and ranges that are reached without it.
  noProxy: [localhost, 127.0.0.1, .svc, .cluster.local]
# PEM certificates that those three trust, beside the public ones.
ca: ""

# Which code may run. A revision that has other code is refused before any pod starts.
approval:
  # PEM public keys, of which one must have signed each image with cosign. Empty: any image.
  imageKeys: ""
  # Such as ["npm:@example/*", "pypi:mcp-server-time", "pypi:mcp<2"]. Default: any, or none with imageKeys.
  packages: null

# Where a server with spec.remote may be. A change applies to running pods at once.
remotes:
  # Hosts, in which * stands for any text. Empty: none.
  allowed: ["*"]
  # Hosts or CIDRs that may be private or have no TLS, such as [mock.shop.svc, 10.20.0.0/16].
  internal: []

# The NetworkPolicy of each server.
networkPolicy:
  # If false, only servers that set spec.network get one.
  enabled: true
  # The ports through which a mesh sends all traffic: 4143 for Linkerd, 15008 for Istio's ambient mode.
  meshPorts: []
  # The peers that may reach a server with no network.ingressFrom. Default: anyone.
  ingressFrom: null
  # Rules that are added to any network.egressTo, such as for the trace collector or the proxy.
  extraEgress: []
  # Also makes one for the operator, for a namespace that denies by default.
  operator: false

servers:
  # For a server that states none.
  resources: {}

# For servers with spec.package. `index` is a URL in place of the public one. `secret` names a Secret in
# each server's namespace, with a .npmrc, or a pip.conf or .netrc, which only the installer sees.
packages:
  npm: {image: "docker.io/library/node:22-slim", index: "", secret: ""}
  pypi: {image: "docker.io/library/python:3.13-slim", index: "", secret: ""}
  installMemory: 1Gi

# error, warn, info or debug.
logLevel: info
adapter:
  # A change replaces every server's pods, as an upgrade does.
  logLevel: info
  # Merged over requests of 10m and 16Mi, and a limit of 512Mi.
  resources: {}

tracing:
  # Where adapters send spans by OTLP over HTTP, such as http://collector.observability:4318. Empty: off.
  endpoint: ""
  # The share of requests to trace, of those whose client has not decided.
  sampleRatio: 1

audit:
  # Where adapters send a copy of each audit line by OTLP over HTTP, such as http://collector.observability:4318. Empty: off.
  endpoint: ""

# Lets people sign in with any MCP client, and act as themselves. See docs/sign-in.md.
signIn:
  # Such as https://sign-in.example.com, on a host that no server shares. Empty: off.
  url: ""
  # As in an MCPServer's spec.expose: parentRefs or ingress, and annotations. Empty: route to its Service yourself.
  expose: {}
  tls:
    # A Secret with tls.crt and tls.key, with which it terminates TLS itself.
    secretName: ""
  replicas: 2
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 512Mi}
  # The OIDC provider. Register one web application there, with URL/callback as its redirect.
  provider:
    issuer: ""
    clientId: ""
    # A Secret, in the operator's namespace, with the key clientSecret.
    secretName: ""
    # PEM certificates to trust for it, in place of the public ones.
    ca: ""
    scopes: [openid, profile, email, offline_access]
    # Added to each request to sign in, such as {prompt: consent}.
    parameters: {}
    claims: {subject: sub, groups: groups, name: email}
    # Claims that must have these values, such as {hd: example.com}.
    require: {}
  clients:
    # Where a code may be sent. Each is matched exactly. `loopback` is any address on the person's own machine.
    redirects:
      - loopback
      - https://claude.ai/api/mcp/auth_callback
      - cursor://anysphere.cursor-mcp/oauth/callback
      - https://www.cursor.com/agents/mcp/oauth/callback
      - https://chatgpt.com/connector_platform_oauth_redirect
    # The hosts from which a client's metadata document may be fetched.
    metadataHosts: [claude.ai, vscode.dev, chatgpt.com]
    # Clients that need no registration and no fetch.
    known:
      - id: https://claude.ai/oauth/mcp-oauth-client-metadata
        name: Claude
        redirects: [https://claude.ai/api/mcp/auth_callback]
      - id: https://claude.ai/oauth/claude-code-client-metadata
        name: Claude Code
        redirects: [http://localhost/callback, http://127.0.0.1/callback]
      - id: https://vscode.dev/oauth/client-metadata.json
        name: Visual Studio Code
        redirects: [http://127.0.0.1/, http://localhost/, https://vscode.dev/redirect]
  # Of an access token, of a grant that is not used, of any grant, and of a refresh token that was just replaced.
  lifetimes: {token: 15m, idle: 336h, grant: 2160h, refreshGrace: 2m}
  # Where people have accounts of their own. See docs/personal-credentials.md.
  services: {}

monitoring:
  # Adds the PodMonitors and the PrometheusRule, which need the Prometheus Operator, and a Grafana dashboard.
  enabled: false
  # On the monitors and the rule, for a Prometheus that selects by label, such as {release: prometheus}.
  labels: {}
  interval: 30s
  dashboard:
    # On the dashboard's ConfigMap, for Grafana's sidecar.
    labels: {grafana_dashboard: "1"}
  # Where the person on call can open docs/runbooks.md.
  runbookUrl: docs/runbooks.md
  # On every alert, for routing.
  alertLabels: {}
  # The share of calls that should succeed.
  objective: 0.99
  # Give one `enabled: false` to leave it out. docs/runbooks.md says what each means.
  alerts:
    MCPServerUnavailable: {severity: critical, for: 2m}
    MCPServerReplicasShort: {severity: warning, for: 10m}
    MCPServerErrorBudgetBurnFast: {severity: critical, for: 2m, burnRate: 14.4, minFaults: 5}
    MCPServerErrorBudgetBurnSlow: {severity: warning, for: 15m, burnRate: 6, minFaults: 5}
    MCPServerSlowCalls: {severity: warning, for: 15m, quantile: 0.95, seconds: 30, minCalls: 5}
    MCPServerRolledBack: {severity: warning, for: 1m}
    MCPServerRolloutStuck: {severity: warning, for: 15m}
    MCPServerPolicyStuck: {severity: critical, for: 5m}
    MCPServerCrashLooping: {severity: warning, for: 1m, failures: 3}
    MCPServerStrayStdout: {severity: info, for: 15m, lines: 1}
    MCPServerToolsChanged: {severity: warning, for: 5m}
    MCPServerRefusalSpike: {severity: warning, for: 5m, refusals: 50, perCall: 0.25}
    MCPServerSaturated: {severity: warning, for: 5m, share: 0.8}
    MCPServerLegacyClientsNearEnd: {severity: warning, for: 15m, days: 14}
    MCPServerMetricsMissing: {severity: warning, for: 15m}
    MCPServerAtMaxReplicas: {severity: warning, for: 15m}
    MCPServerCanaryWaiting: {severity: warning, for: 15m}
    MCPServerWakeFailing: {severity: critical, for: 1m, calls: 1}
    MCPStandInDown: {severity: warning, for: 5m}
    MCPGatewayMemberDown: {severity: warning, for: 5m}
    MCPOperatorDown: {severity: critical, for: 5m}
    MCPOperatorReconcileFailing: {severity: warning, for: 10m, errors: 3}
    MCPOperatorWatchFailing: {severity: warning, for: 10m, failures: 3}
    MCPSignInDown: {severity: critical, for: 2m}
    MCPSignInFailing: {severity: warning, for: 5m, failures: 3, share: 0.1}

# Of the operator's pods. One leads, and the others stand by.
replicas: 2
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 512Mi}
podLabels: {}
podAnnotations: {}
# Merged over: not root, user and group 65532, RuntimeDefault seccomp.
podSecurityContext: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
