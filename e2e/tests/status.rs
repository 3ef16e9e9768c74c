//! Each way to be broken has its own message, and none holds up a good server.

use serde_json::json;

use crate::cluster::{HTTP, Namespace, OPEN, STDIO};

const SHELL: &str = "image: 'localhost/node-servers:1', command: [sh, -c]";

/// Each case is its spec fields, the reason, and words of the message.
async fn each_says_why(name: &str, cases: &[(String, &str, &str)]) {
    let namespace = Namespace::new(name).await;
    let mut servers = Vec::new();
    for (index, (fields, ..)) in cases.iter().enumerate() {
        servers.push(namespace.server(&format!("case-{index}"), &format!("{OPEN} {fields}")).await);
    }
    namespace.server("good", &format!("{STDIO} {OPEN}")).await.serving().await;

    for (server, (_, reason, words)) in servers.iter().zip(cases) {
        let status = server.until(reason).await;
        assert!(status.message().contains(words), "{reason}: {}", status.message());
        assert!(status.holds("Stalled") && !status.holds("Ready"));
        server.until_event("Warning", reason, "").await;
    }
}

#[tokio::test]
async fn a_stdio_server_that_does_not_work_says_why() {
    let impatient = "startupTimeout: 2s";
    each_says_why(
        "broken-stdio",
        &[
            (format!("{SHELL}, args: ['exit 7']"), "ServerCrashing", "exited with code 7: see `kubectl -n"),
            (format!("{SHELL}, args: ['echo hello']"), "NotAnMCPServer", "exited with code 0"),
            (
                format!("{SHELL}, args: ['busybox cat']"),
                "NotAnMCPServer",
                "neither server/discover nor initialize",
            ),
            (
                format!("{SHELL}, args: ['busybox sleep 999'], {impatient}"),
                "NotAnMCPServer",
                "no MCP answer within startupTimeout",
            ),
            (format!("{SHELL}, args: ['busybox mkdir /usr/cache']"), "ReadOnlyPath", "/usr/cache"),
            (
                format!("{STDIO} args: [--listen, '127.0.0.1:3000'], {impatient}"),
                "WrongTransport",
                "http.port: 3000",
            ),
            ("image: 'localhost/fixture:1', command: [absent]".into(), "CannotStart", "No such file"),
        ],
    )
    .await;
}

#[tokio::test]
async fn an_http_server_that_does_not_work_says_why() {
    let http = "transport: streamable-http";
    each_says_why(
        "broken-http",
        &[
            (format!("{SHELL}, args: ['exit 7'], {http}"), "ServerCrashing", "exited with code 7"),
            (format!("{STDIO} {http}"), "NotAnMCPServer", "set transport: stdio"),
            (
                format!("{HTTP} http: {{port: 3000}}, startupTimeout: 2s"),
                "NotListening",
                "set spec.http.port: 8080",
            ),
            (format!("{HTTP} http: {{path: /other}}"), "NotAnMCPServer", "HTTP 404"),
            (
                format!("{HTTP} command: [fixture, --require-authorization, x]"),
                "CredentialRefused",
                "spec.http.headers",
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_pod_that_cannot_run_says_why() {
    each_says_why("broken-pod", &[
        ("image: 'localhost/absent:1', command: [x]".into(), "ImagePullFailed", "localhost/absent:1"),
        (format!("{STDIO} pod: {{nodeSelector: {{disk: none}}}}"), "Unschedulable", "node affinity/selector"),
        (format!("{STDIO} pod: {{securityContext: {{runAsUser: 0}}}}"), "PodRefused", "violates PodSecurity"),
        (format!("{STDIO} volumeMounts: [{{name: absent, mountPath: /a}}]"), "Rejected", "absent"),
        (format!("{STDIO} env: [{{name: A}}, {{name: A}}]"), "Rejected", "duplicate"),
        (format!("{STDIO} envFrom: [{{configMapRef: {{name: absent}}}}]"), "ConfigMapMissing", "absent"),
        (format!("{STDIO} resources: {{limits: {{memory: 512m}}}}"), "OutOfMemory", "write 512Mi"),
        // The schema allows this port, but it does not fit the operator's types.
        (format!("{STDIO} pod: {{initContainers: [{{name: a, livenessProbe: {{tcpSocket: {{port: 3000000000}}}}}}]}}"), "InvalidSpec", "spec.pod.initContainers[0]"),
    ])
    .await;
}

#[tokio::test]
async fn a_server_starts_by_itself_once_its_secret_and_key_exist() {
    let namespace = Namespace::new("secret").await;
    let server = namespace
        .server("server", &format!("{STDIO} {OPEN} secrets: [{{name: api, env: {{TOKEN: token}}}}]"))
        .await;
    assert!(server.until("SecretMissing").await.message().starts_with(r#"Secret "api" does not exist"#));
    namespace.kubectl("create secret generic api --from-literal tokn=x").await;
    assert_eq!(
        server.until("SecretKeyMissing").await.message(),
        r#"Secret "api" has no key "token": add it, or use one of ["tokn"]"#
    );
    namespace.kubectl(r#"patch secret api -p {"stringData":{"token":"x"}}"#).await;
    server.serving().await;
}

#[tokio::test]
async fn stray_output_and_an_exposed_port_are_warnings() {
    let namespace = Namespace::new("warnings").await;
    let noisy = namespace.server("noisy", &format!("{STDIO} {OPEN} args: [--banner, hello]")).await;
    let exposed = namespace
        .server(
            "exposed",
            &format!("{STDIO} {OPEN} args: [--listen, '0.0.0.0:8080'], transport: streamable-http"),
        )
        .await;
    for (server, words) in [(noisy, "log to stderr"), (exposed, "only the NetworkPolicy")] {
        let status = server.serving().await.0;
        assert!(status["warnings"][0].as_str().unwrap().contains(words), "{status}");
        assert_eq!(
            (&status["tools"]["names"], &status["server"]["version"]),
            (&json!(["echo", "locate"]), &json!("1.0"))
        );
    }
}

#[tokio::test]
async fn a_name_that_matches_nothing_is_a_warning() {
    let namespace = Namespace::new("typos").await;
    let server = namespace
        .server(
            "server",
            &format!("{STDIO} disabledTools: [locat], access: [{{provider: peple, tools: [echo]}}]"),
        )
        .await;
    let warnings = server.until("Serving").await.0["warnings"].take();
    let expected = [r#"turns off nothing: is it "locate"?"#, "spec.access[0] matches no caller"];
    for (warning, words) in warnings.as_array().unwrap().iter().zip(expected) {
        assert!(warning.as_str().unwrap().contains(words), "{warnings}");
        server.until_event("Warning", "NeedsAttention", words).await;
    }
    assert_eq!(warnings.as_array().unwrap().len(), expected.len());
}
