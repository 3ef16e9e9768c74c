//! `tools`, `call` and completion.

use serde_json::{Value, json};

use super::{PLUGIN, kubectl};
use crate::cluster::{HTTP, Namespace, STDIO, run};

#[tokio::test]
async fn a_closed_server_is_listed_and_called_with_no_token_given() {
    let namespace = Namespace::new("call").await;
    namespace.server("shop", HTTP).await.until("Serving").await;

    namespace.mcp(0, "tools shop").await.says("TOOL ARGUMENTS DESCRIPTION echo locate [zone]");
    assert_eq!(namespace.mcp(0, "tools shop -o json").await.json()[1]["name"], "locate");
    let echoed = namespace.mcp(0, r#"call shop locate zone=007 n=7 --json '{"more": [true]}'"#).await;
    assert_eq!(echoed.json(), json!({"value": {"zone": "007", "n": 7, "more": [true]}}));
    let worked = namespace.mcp(0, "call shop work steps=2 tag=héllo -o yaml").await;
    assert_eq!(worked.stderr, "progress 1 héllo\nprogress 2 héllo\n");
    assert_eq!(serde_yaml::from_str::<Value>(&worked.stdout).unwrap()["structuredContent"]["value"], "héllo");

    namespace.mcp(1, "call shop ecko").await.says(r#"does not list that tool: is it "echo"?"#);
    assert_eq!(namespace.mcp(1, "call shop fail code=7 -o json").await.json()["error"]["code"], 7);
    namespace.mcp(2, "call shop echo loose").await.says("write KEY=VALUE");
    namespace.mcp(3, "call shed echo").await.says(r#"has no MCPServer "shed", only shop"#);
    namespace.mcp(3, "call shop echo --context other").await.says("kubectl config get-contexts");
    namespace.mcp(3, "call shop echo --kubeconfig /none").await.says("cannot read a kubeconfig");

    namespace.kubectl("create rolebinding viewer --clusterrole view --user viewer").await;
    namespace.mcp(0, "status shop --as viewer").await.says("Health: Ready");
    namespace.mcp(3, "call shop echo --as viewer").await.says("cannot make a token");
    namespace.kubectl("create rolebinding editor --clusterrole edit --user editor").await;
    namespace.mcp(0, "call shop echo --as editor").await;

    let folder = tempfile::tempdir().unwrap();
    for name in ["kubectl-mcp", "kubectl_complete-mcp"] {
        std::os::unix::fs::symlink(PLUGIN, folder.path().join(name)).unwrap();
    }
    for (words, expected) in [("hi", "history"), ("call -n NS sh", "shop"), ("call -n NS shop lo", "locate")]
    {
        let words = format!("__complete mcp {words}").replace("NS", &namespace.0);
        let offered = run(kubectl(folder.path()).args(words.split(' ')), "").await.unwrap();
        assert_eq!(offered, format!("{expected}\n:4\n"));
    }
}

#[tokio::test]
async fn the_caller_can_be_chosen_and_tls_is_no_obstacle() {
    let (namespace, folder) = (Namespace::new("who").await, tempfile::tempdir().unwrap());
    let (identity, key) = (rcgen::generate_simple_self_signed(["a".into()]).unwrap(), "k".repeat(40));
    let secret = |name, data| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
    let pair = json!({"tls.crt": identity.cert.pem(), "tls.key": identity.signing_key.serialize_pem()});
    namespace.apply(&format!("{}{}", secret("tls", pair), secret("keys", json!({"laptop": key})))).await;
    namespace.kubectl("create serviceaccount reader").await;
    let fields = format!(
        "{STDIO} tls: {{secretName: tls}}, auth: {{serviceAccounts: ['{0}/*'], apiKeys: [{{secretName: keys, scopes: [find]}}]}},
        access: [{{serviceAccounts: [{0}/reader], tools: [echo]}}, {{scopes: [find], tools: [locate]}}]",
        namespace.0
    );
    namespace.server("shop", &fields).await.until("Serving").await;

    namespace.mcp(0, "call shop echo").await;
    namespace.mcp(3, "call shop echo --service-account default").await.says("/default. Choose who calls");
    let file = folder.path().join("key");
    std::fs::write(&file, key + "\r\n").unwrap();
    let listed = namespace.mcp(0, &format!("tools shop --token-file {}", file.display())).await;
    listed.says("DESCRIPTION locate");
}

#[tokio::test]
async fn a_list_ends_at_a_cursor_that_repeats_and_names_each_tool_once() {
    let namespace = Namespace::new("endless").await;
    namespace.server("shop", &format!("{STDIO} args: [--tools, endless]")).await.until("Serving").await;
    let listed = namespace.mcp(0, "tools shop -o json").await.json();
    assert_eq!(
        Vec::from_iter(listed.as_array().unwrap().iter().map(|tool| &tool["name"])),
        ["echo", "locate"]
    );
}
