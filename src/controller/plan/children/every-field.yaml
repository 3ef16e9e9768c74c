image: inventory:1
imagePullPolicy: Always
command: [inventory]
args: [--port, "3000"]
workingDir: /app
env: [{name: DSN, value: "db://app:$(PASSWORD)@db"}]
envFrom: [{configMapRef: {name: settings}}]
resources: {limits: {cpu: 1, memory: 1Gi}}
volumes: [{name: cache, emptyDir: {}}]
volumeMounts: [{name: cache, mountPath: /tmp}]
transport: streamable-http
startupTimeout: 90s
http:
  port: 3000
  path: /api/mcp
  headers:
    - {name: Authorization, valueFrom: {secretKeyRef: {name: upstream, key: header}}}
    - {name: X-Note, value: "$(MCP_HEADER_AUTHORIZATION)"}
  forwardHeaders: [X-Tenant]
secrets:
  - {name: files}
  - {name: db, env: {PASSWORD: password}}
  - {name: both, mountPath: /etc/both, env: {KEY: key}}
pod:
  serviceAccountName: reader
  mountServiceAccountToken: true
  imagePullSecrets: [{name: pull}]
  labels: {team: sales, mcp-operator.dev/server: another}
  annotations: {note: kept}
  nodeSelector: {disk: ssd}
  tolerations: [{key: spot, operator: Exists}]
  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}}
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}}]
  runtimeClassName: gvisor
  priorityClassName: high
  drainDelay: 20s
  terminationGracePeriodSeconds: 120
  securityContext: {runAsUser: 1000}
  containerSecurityContext: {readOnlyRootFilesystem: false}
  adapterResources: {limits: {memory: 1Gi}}
  initContainers: [{name: migrate, image: migrate:1}]
  extraContainers: [{name: proxy, image: proxy:1, securityContext: {runAsUser: 7}}]
allowedOrigins: [https://app.example.com]
auth:
  serviceAccounts: [agents/planner]
  apiKeys: [{secretName: desktop, scopes: [read]}]
  oidc: [{name: corp, issuer: "https://login.example.com", audiences: [inventory], advertisedScopes: [read]}]
  scopeImplies: {write: [read]}
access: [{scopes: [read], provider: corp, groups: [sales], tools: ["*"]}]
disabledTools: [drop]
audit: {arguments: [sku]}
tls: {secretName: certificate}
expose: {host: mcp.example.com, path: /inventory/mcp, ingress: {className: nginx, tlsSecretName: public}, annotations: {a: b}}
network: {ingressFrom: [{podSelector: {matchLabels: {app: nginx}}}], egressTo: [{to: [{ipBlock: {cidr: 192.0.2.0/24}}]}]}
inheritedMetadata: {labels: {team: sales, mcp-operator.dev/server: another}, annotations: {example.com/owner: shop}}
legacyClients: {until: 2027-06-30}
limits: {requestSize: 1Mi, responseSize: 2M, timeout: 30s}
replicas: 3
autoscaling: {minReplicas: 2, maxReplicas: 10, targetCPUPercent: 70, behavior: {scaleDown: {stabilizationWindowSeconds: 60}}}
rollout: {strategy: Recreate, checks: [{tool: lookup, arguments: {sku: A-1}, contains: A-1}]}
