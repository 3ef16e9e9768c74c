//! Servers that are only a package, from a laptop's configuration and from the examples.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::Release;
use super::index::{self, TOKEN};
use crate::cluster::{NODE, OPEN, Server};
use crate::rollouts::version;
use crate::support::{Request, eventually, require};

/// A release whose packages come from a private index, and the manifest of the Secret for that.
async fn with_index(name: &str) -> (Release, String) {
    let (packages, secret) = from_index(&index::start(None).await.url);
    (Release::install(name, json!({"replicas": 1, "packages": packages})).await, secret)
}

/// The chart's `packages`, and that manifest.
pub fn from_index(url: &str) -> (Value, String) {
    let packages = json!({
        "installMemory": "768Mi",
        "npm": {"image": "localhost/node-servers:1", "index": format!("{url}/npm"), "secret": "index"},
        "pypi": {"image": "localhost/python-servers:1", "index": format!("{url}/simple"), "secret": "index"},
    });
    let files = json!({
        ".npmrc": format!("{}/:_authToken={TOKEN}", url.split_once(':').unwrap().1),
        ".netrc": format!("machine {NODE} login user password {TOKEN}"),
    });
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "index"}, "stringData": files});
    (packages, secret.to_string())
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

async fn until_all_depend_on(server: &Server<'_>, reason: &str, wanted: &str) {
    server.until(reason).await;
    for pod in server.pods().await {
        assert_eq!(
            Request::tool("any", json!({})).send(&pod.url()).await.value().await,
            wanted,
            "{}",
            server.name
        );
    }
}

#[tokio::test]
async fn a_revision_installs_the_same_versions_every_time_also_under_a_quota() {
    let index = index::start(None).await;
    let (packages, secret) = from_index(&index.url);
    let resources = json!({"resources": {"limits": {"cpu": 1}}});
    let release =
        Release::install("locked", json!({"replicas": 1, "packages": packages, "adapter": resources})).await;
    let namespace = &release.watched;
    namespace.apply(&secret).await;
    namespace.kubectl("create quota cpu --hard limits.cpu=100,limits.memory=100Gi").await;
    eventually(async || {
        require(namespace.get("quota cpu").await["status"]["used"].is_object(), "not in force")
    })
    .await;
    let common = format!(
        "{OPEN} resources: {{requests: {{cpu: 10m, memory: 32Mi}}, limits: {{cpu: 2, memory: 128Mi}}}}, rollout: {{soak: 1s}}"
    );
    let npm = namespace.server("npm", &format!("{common}, package: {{npm: drifting@1.0.0}}")).await;
    let pypi = namespace
        .server(
            "pypi",
            &format!("{common}, package: {{pypi: drifting==1.0.0}}, command: [python, -m, drifting]"),
        )
        .await;
    for server in [&npm, &pypi] {
        until_all_depend_on(server, "Serving", "1.0.0").await;
    }

    index.releases.store(2, Ordering::Relaxed);
    let changes = async |server: &Server<'_>| {
        server.patch(json!({"replicas": 2})).await;
        until_all_depend_on(server, "Serving", "1.0.0").await;
        server.patch(json!({"replicas": 1, "env": version("2")["env"]})).await;
        until_all_depend_on(server, "Serving", "1.1.0").await;
        server.patch(json!({"rollout": {"pinRevision": 1}})).await;
        until_all_depend_on(server, "Pinned", "1.0.0").await;
        assert_eq!(server.status().await.0["warnings"], Value::Null);
    };
    tokio::join!(changes(&npm), changes(&pypi));
    let stored = namespace.kubectl("get configmaps -o yaml").await;
    assert!(stored.contains("dependency==1.1.0") && !stored.contains(TOKEN) && !stored.contains(&index.url));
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

#[tokio::test]
async fn an_images_own_npmrc_is_honoured() {
    let (index, root) = (index::start(None).await, tempfile::tempdir().unwrap());
    let npmrc =
        format!("registry={}/npm\n{}/:_authToken={TOKEN}", index.url, index.url.split_once(':').unwrap().1);
    std::fs::create_dir(root.path().join("etc")).unwrap();
    std::fs::write(root.path().join("etc/npmrc"), npmrc).unwrap();
    // PREFIX stands for the folder in which an image has Node.
    let mut install = tokio::process::Command::new(crate::support::program::ADAPTER);
    install
        .env_clear()
        .env("PATH", std::env::var("PATH").unwrap())
        .env("HOME", root.path())
        .env("PREFIX", root.path());
    install.arg("install-package").arg(root.path().join("package")).args(["npm", "drifting@1.0.0"]);
    crate::cluster::run(&mut install, "").await.unwrap();
}
