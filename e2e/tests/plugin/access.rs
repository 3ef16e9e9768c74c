//! `can-i`, `create-key`, and the entries with a URL.

use serde_json::json;

use crate::cluster::{Namespace, STDIO};
use crate::support::Request;

#[tokio::test]
async fn a_new_key_works_at_once_and_can_i_says_what_the_adapter_does() {
    let namespace = Namespace::new("can-i").await;
    let access = "access: [{everyone: true, tools: ['*'], readOnly: true}, {provider: shop-api-keys, subjects: [ada], tools: [echo]}]";
    let fields = format!("{STDIO} args: [--tools, marked], {access}, disabledTools: [crash]");
    let server = namespace.server("shop", &fields).await;
    server.serving().await;
    for (caller, expected) in [("ada", [true, true, false]), ("bob", [true, false, false])] {
        let key = namespace.mcp(0, &format!("create-key shop {caller}")).await.stdout;
        for (tool, may) in ["locate", "echo", "crash"].into_iter().zip(expected) {
            let status = Request::tool(tool, json!({})).bearer(&key).send(&server.url).await.status;
            assert_eq!(status, if may { 200 } else { 403 }, "{caller} {tool}");
            namespace
                .mcp((!may).into(), &format!("can-i shop {tool} --caller apiKey:shop-api-keys:{caller}"))
                .await;
        }
    }
    namespace.mcp(0, "call shop locate").await.says("Calling as the service account");
    namespace
        .mcp(0, "can-i shop locate")
        .await
        .says("spec.access[0] grants it, since the server marks it read-only");
    assert_eq!(
        namespace.mcp(0, "can-i shop echo --caller apiKey:shop-api-keys:ada -o json").await.json()["answers"]
            [0]["rule"],
        1
    );
    namespace
        .mcp(1, "can-i shop locate --caller serviceAccount:other/job")
        .await
        .says("spec.auth does not admit");
    namespace
        .mcp(1, "can-i shop ecko --caller apiKey:shop-api-keys:ada")
        .await
        .says(r#"no such tool: is it "echo"?"#);
    namespace.mcp(3, "can-i shop locate --caller ada").await.says("apiKey:SECRET:NAME");
    namespace.mcp(3, "create-key shop ada").await.says("--replace");

    let entry = namespace.mcp(0, "create-key shop ada --replace --print-config=vscode").await.json()["servers"]["shop"].take();
    let call = Request::tool("echo", json!({}))
        .header("authorization", entry["headers"]["Authorization"].as_str().unwrap());
    call.send(entry["url"].as_str().unwrap()).await.result().await;

    // What each client is given reads back as that URL, with a key.
    server.patch(json!({"auth": {"resource": "https://mcp.example.com/mcp"}})).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    for client in ["claude", "claude-desktop", "codex", "cursor", "gemini", "vscode"] {
        std::fs::write(
            &file,
            namespace.mcp(0, &format!("connect shop --url --print-config={client}")).await.stdout,
        )
        .unwrap();
        let remote = namespace.mcp(0, &format!("import {} -o json", file.path().display())).await.json()["items"][0]["spec"]["remote"].take();
        assert_eq!(
            [&remote["url"], &remote["headers"][0]["name"]],
            ["https://mcp.example.com/mcp", "Authorization"],
            "{client}"
        );
    }
    namespace.mcp(0, "connect shop --print-config").await.says(r#""url": "https://mcp.example.com/mcp""#);
}
