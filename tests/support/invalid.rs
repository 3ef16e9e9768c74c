//! Specs that must be refused, each with words from the message that says what to write instead.
//! The API server and `mcp-operator render` are both held to this list.

const HTTP: &str = "image: i, transport: streamable-http, http:";
const STDIO: &str = "image: i, command: [c],";

pub fn manifest(name: &str, fields: &str) -> String {
    format!(
        "apiVersion: mcp-operator.dev/v1alpha1\nkind: MCPServer\nmetadata: {{name: {name}}}\nspec: {{{fields}}}\n"
    )
}

pub fn manifests() -> Vec<(String, &'static str)> {
    let specs = [
        ("", "command: [c]", "set spec.image"),
        ("", "image: 'a b', command: [c]", "with no spaces"),
        ("", "package: {}", "either npm or pypi"),
        ("", "package: {npm: a@1.0.0, pypi: a==1}", "either npm or pypi"),
        ("", "package: {npm: a@latest}", "npm view NAME version"),
        ("", "package: {npm: --a@1.0.0}", "exact version"),
        ("", "package: {pypi: 'a>=1'}", "pip index versions NAME"),
        ("", "remote: {url: 'https://u:p@a.test/mcp'}", "no user and no fragment"),
        ("", "remote: {url: 'https://a.test/mcp#b'}", "no user and no fragment"),
        ("", "remote: {url: 'https://a.test:70000/mcp'}", "such as https://mcp.example.com/mcp"),
        ("", "remote: {url: 'https://a.test', ca: a.pem}", "in PEM"),
        ("", "remote: {url: 'https://a.test', forwardHeaders: [Authorization]}", "never reaches the server"),
        ("", "remote: {url: 'https://a.test'}, image: i", "keep spec.remote alone"),
        ("", "remote: {url: 'https://a.test'}, secrets: [{name: a}]", "keep spec.remote alone"),
        ("", "remote: {url: 'https://a.test'}, transport: sse", "must speak Streamable HTTP"),
        (STDIO, "auth: {signIn: {groups: [a]}}", "set spec.expose or"),
        (STDIO, "auth: {resource: 'https://a.test', signIn: {groups: []}}", "list the groups"),
        (
            STDIO,
            "auth: {resource: 'https://a.test', signIn: {groups: [a], scopes: {'a b': [a]}}}",
            "one scope in each key",
        ),
        (
            STDIO,
            "auth: {resource: 'https://a.test', signIn: {groups: [a]}, anonymous: true}",
            "anonymous admits everyone",
        ),
        (STDIO, "personalCredential: {service: a, env: A}, stdio: {mode: PerCaller}", "set spec.auth.signIn"),
        (STDIO, "gateways: [a], personalCredential: {service: a, env: A}", "stdio.mode: PerCaller"),
        (STDIO, "gateways: [a], personalCredential: {service: a, header: A}", "gets no headers"),
        (STDIO, "gateways: [a], personalCredential: {service: a}", "either env"),
        (
            STDIO,
            "gateways: [a], transport: sse, personalCredential: {service: a, header: Host}",
            "sets this header itself",
        ),
        (STDIO, "rollout: {toolDrift: Drop}", "Hide"),
        (STDIO, "transport: websocket", "streamable-http"),
        (STDIO, "http: {port: 80}", "set transport: streamable-http, or remove spec.http"),
        (STDIO, "replicas: -1", "0 or more"),
        (STDIO, "replica: 2", "unknown field"),
        (STDIO, "gateways: ['team/*']", "with no wildcard"),
        (STDIO, "startupTimeout: '30'", "such as 500ms, 30s"),
        (STDIO, "limits: {timeout: 0s}", "above zero"),
        (STDIO, "limits: {requestSize: 8MB}", "such as 512Ki, 8Mi"),
        (STDIO, "limits: {responseSize: 2Gi}", "to 1Gi"),
        (STDIO, "resources: {limits: {memory: 1GB}}", "such as 512Mi, 1Gi or 2G with no B"),
        (
            STDIO,
            "pod: {adapterResources: {requests: {cpu: 1 core}}}",
            "spec.pod.adapterResources.requests.cpu",
        ),
        (STDIO, "volumes: [{name: a, emptyDir: {sizeLimit: 1GB}}]", "spec.volumes[0].emptyDir.sizeLimit"),
        (STDIO, "pod: {initContainers: [{name: a, resources: {limits: {memory: 512MB}}}]}", "limits.memory"),
        (STDIO, "allowedOrigins: ['https://a.example/']", "no path or final slash"),
        (STDIO, "allowedOrigins: ['*']", "scheme://host"),
        (STDIO, "secrets: [{name: other/secret}]", "own namespace"),
        (STDIO, "secrets: [{name: a, mountPath: here}]", "absolute path"),
        (STDIO, "pod: {terminationGracePeriodSeconds: 100000}", "from 0 to 86400"),
        (STDIO, "stdio: {maxProcesses: 0}", "from 1 to 1024"),
        (STDIO, "stdio: {mode: Private}", "PerCaller"),
        (STDIO, "legacyClients: {until: 30.06.2027}", "YYYY-MM-DD"),
        (STDIO, "legacyClients: {until: 2027-02-30}", "a day of the calendar"),
        (HTTP, "{}, stdio: {}", "or remove spec.stdio"),
        (STDIO, "autoscaling: {maxReplicas: 3, targetCPUPercent: 70}", "set spec.resources.requests.cpu"),
        (STDIO, "autoscaling: {maxReplicas: 3}", "or targetCPUPercent"),
        (
            STDIO,
            "autoscaling: {maxReplicas: 3, targetCallsInFlight: 8, metrics: [{type: Pods}]}",
            "either targetCallsInFlight",
        ),
        (STDIO, "autoscaling: {maxReplicas: 3, targetCallsInFlight: 0}", "1 or more"),
        (STDIO, "autoscaling: {maxReplicas: 3, targetCallsInFlight: 1024}", "write a lower"),
        (
            STDIO,
            "autoscaling: {maxReplicas: 3, targetCallsInFlight: 8}, limits: {perReplica: {inFlight: 8}}",
            "write a lower",
        ),
        (
            STDIO,
            "autoscaling: {maxReplicas: 3, targetCallsInFlight: 8, behavior: {scaleUp: {}}}",
            "remove the rest",
        ),
        (STDIO, "sleep: {after: 9s}", "10s or more"),
        (STDIO, "sleep: {wakeTimeout: 2h}", "1h or less"),
        (STDIO, "rollout: {canary: {}, strategy: Recreate}", "beside the old pods"),
        (STDIO, "rollout: {canary: {steps: []}}", "one step or more"),
        (STDIO, "rollout: {canary: {steps: [{weight: 50}, {weight: 10}]}}", "a higher weight"),
        (STDIO, "rollout: {canary: {steps: [{weight: 10}, {weight: 10}]}}", "a higher weight"),
        (STDIO, "rollout: {canary: {steps: [{weight: 101}]}}", "from 1 to 100"),
        (
            STDIO,
            "autoscaling: {minReplicas: 4, maxReplicas: 3, metrics: [{type: Pods}]}",
            "from 1 to maxReplicas",
        ),
        (STDIO, "rollout: {maxErrorPercent: 101}", "from 0 to 100"),
        (STDIO, "rollout: {approvedTools: abc}", "copy the whole digest"),
        (STDIO, "rollout: {pinRevision: 0}", "from status.history"),
        (STDIO, "auth: {anonymous: true, apiKeys: []}", "remove it, or them"),
        (STDIO, "auth: {serviceAccounts: ['*']}", "namespace/name"),
        (STDIO, "access: [{everyone: true, readOnly: true}]", "readOnly narrows"),
        (
            STDIO,
            "auth: {oidc: [{name: a, issuer: 'https://a.test', audiences: [a]}]}",
            "oidc needs spec.access",
        ),
        (
            STDIO,
            "access: [], auth: {oidc: [{name: a, issuer: 'http://a.test', audiences: [a]}]}",
            "https:// URL",
        ),
        (
            STDIO,
            "access: [], auth: {oidc: [{name: a, issuer: 'https://a.test', audiences: []}]}",
            "list the audience",
        ),
        (STDIO, "access: [{tools: ['*']}]", "say whom the rule is for"),
        (STDIO, "access: [{scopes: [a], groups: [b]}]", "belong to one provider"),
        (STDIO, "access: [{scopes: ['a b']}]", "one scope in each entry"),
        (STDIO, "limits: {perReplica: {callerBurst: 5}}", "needs callerRequestsPerSecond"),
        (STDIO, "inheritedMetadata: {labels: {'a b': c}}", "such as team or example.com/team"),
        (STDIO, "inheritedMetadata: {labels: {team: 'sales & marketing'}}", "write letters and digits"),
        (STDIO, "expose: {host: a.test}", "either parentRefs"),
        (STDIO, "expose: {host: a.test, ingress: {}}", "tlsTerminatedElsewhere: true"),
        (HTTP, "{port: 7781}", "the adapter's"),
        (HTTP, "{path: mcp}", "starts with a slash"),
        (HTTP, "{headers: [{name: A}]}", "either value or valueFrom"),
        (HTTP, "{headers: [{name: 'A: b', value: c}]}", "such as X-Tenant"),
        (HTTP, "{headers: [{name: A, value: \"b\\r\\nC: d\"}]}", "one line"),
        (HTTP, "{headers: [{name: Mcp-Name, value: c}]}", "sets this header itself"),
        (HTTP, "{forwardHeaders: [authorization]}", "never reaches the server"),
    ];
    let gateways = [
        ("members: [{prefix: a}]", "either name"),
        ("members: [{name: a, selector: {}}]", "either name"),
        ("members: [{name: shop/a}]", "its namespace in namespace"),
        ("members: [{name: a, namespace: '*'}]", "is for a selector"),
        ("members: [{name: a, prefix: my_tools}]", "letters, digits and dashes"),
        ("members: [{selector: {}, prefix: ''}]", "only a named server"),
        ("image: i", "unknown field"),
        ("rollout: {toolDrift: Hide}", "unknown field"),
        ("auth: {oidc: [{name: a, issuer: 'https://a.test', audiences: [a]}]}", "oidc needs spec.access"),
    ];
    let long = "a".repeat(51);
    let names = ["1st", "a.b", &long].map(|name| (manifest(name, STDIO), "start with a letter"));
    specs
        .into_iter()
        .map(|(base, fields, help)| (manifest("a", &format!("{base} {fields}")), help))
        .chain(names)
        .chain(
            gateways.map(|(fields, help)| (manifest("a", fields).replace("MCPServer", "MCPGateway"), help)),
        )
        .collect()
}
