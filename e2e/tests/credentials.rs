//! Credentials reach the server and nothing else.

use base64::Engine;
use serde_json::{Value, json};

use crate::cluster::{Namespace, OPEN, STDIO};

const SECRET: &str = "c0rrect-h0rse-battery";

#[tokio::test]
async fn a_credential_is_a_file_a_variable_and_a_header_and_appears_nowhere_else() {
    let namespace = Namespace::new("credentials").await;
    namespace.kubectl(&format!("create secret generic api --from-literal token={SECRET}")).await;
    let stdio = namespace
        .server(
            "stdio",
            &format!("{STDIO} {OPEN} secrets: [{{name: api}}, {{name: api, env: {{API_TOKEN: token}}}}]"),
        )
        .await;
    let fields = "image: 'localhost/fixture:1', transport: streamable-http, secrets: [{name: api, mountPath: /api, env: {WANTED: token}}],
        args: [--listen, '127.0.0.1:8080', --require-authorization, '$(WANTED)'], pod: {mountServiceAccountToken: true},
        http: {headers: [{name: Authorization, valueFrom: {secretKeyRef: {name: api, key: token}}}, {name: X-Text, value: '$(MCP_HEADER_AUTHORIZATION) $$'}]}";
    let http = namespace.server("http", &format!("{OPEN} {fields}")).await;
    tokio::join!(stdio.serving(), http.serving());

    assert_eq!(stdio.tool("file", json!({"path": "/run/secrets/api/token"})).await, SECRET);
    assert_eq!(stdio.tool("variable", json!({"name": "API_TOKEN"})).await, SECRET);
    assert_eq!(http.tool("file", json!({"path": "/api/token"})).await, SECRET);
    assert_eq!(http.tool("inspect", json!({})).await["headers"]["x-text"], "$(MCP_HEADER_AUTHORIZATION) $$");

    let token = json!({"path": "/var/run/secrets/kubernetes.io/serviceaccount/token"});
    assert!(http.tool("file", token.clone()).await.is_string());
    assert_eq!(stdio.tool("file", token).await, Value::Null);
    assert_eq!(stdio.tool("file", json!({"path": "/mcp-operator/settings/tls.key"})).await, Value::Null);
    let home = stdio.tool("variable", json!({"name": "HOME"})).await;
    for (folder, writable) in
        [("/tmp", true), (home.as_str().unwrap(), true), ("/run/secrets/api", false), ("/usr", false)]
    {
        assert_eq!(stdio.tool("write", json!({"path": format!("{folder}/new")})).await, writable, "{folder}");
    }

    let everything = [
        "get all,mcpsrv,configmaps,serviceaccounts,networkpolicies,events,endpointslices,controllerrevisions -o yaml",
        "get secrets --field-selector metadata.name!=api -o yaml",
        "logs -l mcp-operator.dev/server --all-containers --tail=-1",
        "logs --namespace mcp-operator -l app.kubernetes.io/name=mcp-operator --tail=-1",
    ];
    for arguments in everything {
        let text = namespace.kubectl(arguments).await;
        assert!(text.contains("mcp-operator.dev") || text.contains(r#""level":"INFO""#), "{arguments}");
        assert!(
            !text.contains(SECRET) && !text.contains(&base64::prelude::BASE64_STANDARD.encode(SECRET)),
            "{arguments}"
        );
    }
}
