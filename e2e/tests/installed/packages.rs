//! Servers that are only a package, from a laptop's configuration and from the examples.

use serde_json::json;

use super::Release;
use super::index::{self, TOKEN};
use crate::cluster::{NODE, OPEN};

/// A release whose packages come from a private index, and the manifest of the Secret for that.
async fn with_index(name: &str) -> (Release, String) {
    let url = index::start().await;
    let packages = json!({
        "installMemory": "768Mi",
        "npm": {"image": "localhost/node-servers:1", "index": format!("{url}/npm"), "secret": "index"},
        "pypi": {"image": "localhost/python-servers:1", "index": format!("{url}/simple"), "secret": "index"},
    });
    let files = json!({
        ".npmrc": format!("{}/:_authToken={TOKEN}", url.trim_start_matches("http:")),
        ".netrc": format!("machine {NODE} login user password {TOKEN}"),
    });
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "index"}, "stringData": files});
    (Release::install(name, json!({"replicas": 1, "packages": packages})).await, secret.to_string())
}

#[tokio::test]
async fn a_laptops_three_servers_are_imported_and_answer() {
    let (release, secret) = with_index("import").await;
    let namespace = &release.watched;
    namespace.apply(&secret).await;
    let imported = namespace.mcp(0, "import e2e/tests/installed/laptop.json").await;
    namespace.apply(&imported.stdout).await;
    let create = imported.stderr.lines().find_map(|line| line.trim().strip_prefix("kubectl ")).unwrap();
    namespace.kubectl(&create.replace("VALUE", "typed-again")).await;

    for (name, call, answer) in [
        ("everything", "get-env", r#""API_TOKEN": "typed-again""#),
        ("team-memory", "read_graph", r#""entities": []"#),
        ("time", "get_current_time timezone=Asia/Tokyo", "+09:00"),
    ] {
        namespace.mcp(0, &format!("status {name} --watch")).await;
        assert!(!namespace.mcp(0, &format!("call {name} {call}")).await.says(answer).stdout.contains(TOKEN));
    }

    let pod = namespace.existing("everything").pods().await.remove(0).0;
    let installer =
        pod["spec"]["initContainers"].as_array().unwrap().iter().find(|it| it["name"] == "install-package");
    assert_eq!(installer.unwrap()["resources"]["limits"]["memory"], "768Mi");
    assert!(!installer.unwrap().to_string().contains("credentials"));
    assert!(!pod["spec"]["containers"].to_string().contains("mcp-operator-index"));
}

#[tokio::test]
async fn a_failed_install_says_why() {
    let (release, secret) = with_index("uninstallable").await;
    let namespace = &release.watched;
    let npm = namespace.server("npm", "package: {npm: '@modelcontextprotocol/server-memory@1.0.0'}").await;
    let message = npm.until("InstallFailed").await.message();
    assert!(
        message.contains("the index refuses access") && message.contains("-c install-package"),
        "{message}"
    );
    namespace.kubectl("delete mcpsrv npm").await;

    namespace.apply(&secret).await;
    let npm = namespace.server("npm2", "package: {npm: '@modelcontextprotocol/server-memory@1.0.0'}").await;
    let pypi = namespace.server("pypi", "package: {pypi: mcp-server-time==1.0}").await;
    for server in [npm, pypi] {
        let message = server.until("InstallFailed").await.message();
        assert!(message.contains("does not offer that version"), "{message}");
    }
}

#[tokio::test]
async fn extra_requirements_are_installed_with_the_package() {
    let (release, secret) = with_index("with").await;
    let namespace = &release.watched;
    namespace.apply(&secret).await;
    let package = "package: {npm: '@modelcontextprotocol/server-memory@2026.8.31', with: ['@modelcontextprotocol/server-everything']}";
    let npm = namespace.server("npm", &format!("{OPEN} {package}, command: [mcp-server-everything]")).await;
    let pypi = namespace
        .server("pypi", "package: {pypi: mcp-server-time==2026.10.19, with: ['mcp-server-time<1']}")
        .await;
    npm.serving().await;
    namespace.mcp(0, "call npm echo message=extra").await.says("Echo: extra");
    let message = pypi.until("InstallFailed").await.message();
    assert!(message.contains("package.with"), "{message}");
}

#[tokio::test]
async fn the_examples_that_need_no_outside_service_work() {
    let (release, secret) = with_index("examples").await;
    let (namespace, folder) = (&release.watched, tempfile::tempdir().unwrap());
    let volume = json!({
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": folder.path()},
        "claimRef": {"namespace": namespace.0, "name": "shared-files"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]}]}},
    });
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": namespace.0}, "spec": volume});
    namespace.apply(&format!("{secret}{volume}")).await;
    namespace.kubectl("apply -f examples/filesystem.yaml -f examples/kubernetes.yaml").await;

    namespace.mcp(0, "status filesystem --watch").await;
    namespace.mcp(0, "call filesystem write_file path=/data/note content=kept").await;
    assert_eq!(std::fs::read_to_string(folder.path().join("note")).unwrap(), "kept");
    namespace.mcp(0, "status cluster --watch").await;
    let list = "call cluster pods_list_in_namespace namespace=";
    namespace.mcp(0, &format!("{list}{}", namespace.0)).await.says("filesystem-");
    namespace.mcp(1, &format!("{list}kube-system")).await.says("forbidden");
}
