//! Sign-in as a company would have it: the chart, a real provider, Gitea, Chromium and real clients, each behind TLS.

use std::path::Path;

use futures::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use super::Release;
use crate::cluster::{NODE, Namespace, STDIO, Server, run, tool};
use crate::support::clients::Balancer;
use crate::support::program::{Log, Program};
use crate::support::tls::Front;
use crate::support::{Request, eventually, issuer, metrics, require};

/// Nothing else listens on these ports of the node.
const PROVIDER: u16 = 8611;
const GITEA: u16 = 8612;
const HOSTED: u16 = 8613;
/// Each of Gitea's refresh tokens works once, and its access tokens last this many seconds.
const GITEA_TOKEN: u64 = 40;
const MEMBERS: [&str; 3] = ["hosted", "http", "stdio"];

fn node(script: &str) -> Command {
    let mut node = Command::new(tool("node/usr/local/bin/node"));
    node.arg(tool("node/sdk").join(script));
    node
}

/// Also gives the id and the secret of its OAuth application.
async fn gitea(folder: &Path, url: &str, redirect: &str) -> (Program, Value) {
    let settings = format!(
        "RUN_USER = root\nI_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n[server]\nHTTP_ADDR = {NODE}\nHTTP_PORT = {GITEA}\nROOT_URL = {url}\nDISABLE_SSH = true\n\
         [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[log]\nLEVEL = Error\n[oauth2]\nJWT_SIGNING_ALGORITHM = ES256\n\
         ACCESS_TOKEN_EXPIRATION_TIME = {GITEA_TOKEN}\nINVALIDATE_REFRESH_TOKENS = true\n"
    );
    std::fs::write(folder.join("app.ini"), settings).unwrap();
    let gitea = |arguments: &str| {
        let mut gitea = Command::new(tool("parties/bin/gitea"));
        gitea
            .arg("--config")
            .arg(folder.join("app.ini"))
            .arg("--work-path")
            .arg(folder)
            .args(arguments.split(' '))
            .current_dir(folder);
        gitea.env("PATH", tool("parties/bin")).env("USER", "root");
        gitea
    };
    run(&mut gitea("migrate"), "").await.unwrap();
    for user in ["ada", "bob"] {
        let create = format!(
            "admin user create --username {user} --email {user}@example.com --password a-password --must-change-password=false"
        );
        run(&mut gitea(&create), "").await.unwrap();
    }
    let program = Program::start(gitea("web").as_std_mut(), &Log::default());
    let application = json!({"name": "mcp", "redirect_uris": [redirect], "confidential_client": true});
    let create = reqwest::Client::builder()
        .no_proxy()
        .build()
        .unwrap()
        .post(format!("http://{NODE}:{GITEA}/api/v1/user/applications/oauth2"));
    let create = create.basic_auth("ada", Some("a-password")).json(&application);
    let created =
        eventually(async || create.try_clone().unwrap().send().await.map_err(|it| it.to_string())).await;
    (program, created.json().await.unwrap())
}

struct Company {
    release: Release,
    provider: Front,
    gateway: Front,
    /// The provider's, which has every token that it issued.
    log: Log,
    folder: TempDir,
    _parties: ([Program; 3], [Front; 2]),
}

impl Company {
    async fn start() -> Self {
        let (release, folder, log) = (
            Release::prepare("people", "cluster/bin/helm").await,
            tempfile::tempdir().unwrap(),
            Log::default(),
        );
        let [provider, forge] = [
            Front::start(NODE, &format!("http://{NODE}:{PROVIDER}")).await,
            Front::start(NODE, &format!("http://{NODE}:{GITEA}")).await,
        ];
        let sign_in =
            Front::start("127.0.0.1", &format!("http://mcp-operator-sign-in.{}.svc:80", release.home.0))
                .await;
        let gateway =
            Front::start("127.0.0.1", &format!("http://tools.{}.svc:80/mcp", release.watched.0)).await;
        std::fs::write(
            folder.path().join("ca.pem"),
            [&provider, &sign_in, &gateway].map(|it| it.ca.clone()).concat(),
        )
        .unwrap();
        let [issuer, url] = [&provider, &sign_in].map(|it| it.url.trim_end_matches('/'));

        let identity = Program::start(
            node("identity_provider.mjs").args([NODE, &PROVIDER.to_string(), issuer, url]).as_std_mut(),
            &log,
        );
        let (gitea, application) = gitea(folder.path(), &forge.url, &format!("{url}/callback/gitea")).await;
        let hosted = Program::start(
            node("whoami_server.mjs").arg(HOSTED.to_string()).env("WHOAMI", whoami()).as_std_mut(),
            &Log::default(),
        );
        for (name, secret) in
            [("login", "client-secret"), ("gitea", application["client_secret"].as_str().unwrap())]
        {
            release
                .home
                .kubectl(&format!("create secret generic {name} --from-literal clientSecret={secret}"))
                .await;
        }
        release.home.install_people().await;
        let oauth = json!({
            "authorizeUrl": format!("{}login/oauth/authorize", forge.url), "tokenUrl": format!("{}login/oauth/access_token", forge.url),
            "clientId": application["client_id"], "secretName": "gitea", "scopes": ["read:user"],
        });
        let values = json!({
            "url": url,
            "provider": {"issuer": issuer, "clientId": "mcp", "secretName": "login", "parameters": {"prompt": "consent"}},
            "clients": {"metadataHosts": [issuer.trim_start_matches("https://")]},
            "services": {"gitea": {"title": "Gitea", "servers": [format!("{}/*", release.watched.0)], "ca": forge.ca, "oauth": oauth}},
        });
        release.deploy("install", json!({"signIn": values, "ca": provider.ca, "remotes": {"internal": [NODE]}, "logLevel": "debug", "adapter": {"logLevel": "debug"}})).await;
        Self {
            release,
            provider,
            gateway,
            log,
            folder,
            _parties: ([identity, gitea, hosted], [sign_in, forge]),
        }
    }

    async fn serve(&self) -> Server<'_> {
        let (namespace, own) = (
            &self.release.watched,
            format!("image: 'localhost/node-servers:1', env: [{{name: WHOAMI, value: '{}'}}],", whoami()),
        );
        let by = |delivery| {
            format!(
                "personalCredential: {{service: gitea, {delivery}}}, gateways: [tools], rollout: {{soak: 1s}}"
            )
        };
        let kinds = [
            format!(
                "remote: {{url: 'http://{NODE}:{HOSTED}/mcp'}}, replicas: 2, {}",
                by("header: Authorization")
            ),
            format!(
                "{own} command: [node, /sdk/whoami_server.mjs, '8080'], transport: streamable-http, {}",
                by("header: Authorization")
            ),
            format!(
                "{own} command: [node, /sdk/whoami_server.mjs], stdio: {{mode: PerCaller}}, replicas: 2, {}",
                by("env: TOKEN")
            ),
        ];
        let members =
            join_all(MEMBERS.iter().zip(&kinds).map(|(name, fields)| namespace.server(name, fields))).await;
        namespace.server("plain", &format!("{STDIO} gateways: [tools]")).await;
        let auth = format!("auth: {{resource: '{}', signIn: {{groups: [staff]}}}}", self.gateway.url);
        let gateway = namespace.gateway("tools", &format!("{auth}, members: [{{selector: {{}}}}]")).await;
        join_all(members.iter().map(Server::serving)).await;
        gateway.whole().await;
        gateway
    }

    /// What a client prints.
    async fn client(&self, command: &mut Command) -> String {
        let browser = format!(
            "{} {}",
            tool("node/usr/local/bin/node").display(),
            tool("node/sdk/browser.mjs").display()
        );
        command.envs(
            ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"].map(|name| (name, self.folder.path().join("ca.pem"))),
        );
        run(command.env("BROWSER", browser).env("HOME", self.folder.path()), "").await.unwrap()
    }

    async fn assert_nothing_leaked(&self, namespace: &Namespace) {
        let mut texts = vec![
            namespace
                .get("mcppeople,mcpservers,mcpgateways,configmaps,controllerrevisions,pods,events")
                .await
                .to_string(),
        ];
        for pod in namespace.read("api/v1", "pods").await["items"]
            .as_array()
            .unwrap()
            .iter()
            .cloned()
            .map(crate::cluster::Pod)
            .filter(|it| it.is_ready())
        {
            texts.push(
                namespace
                    .try_kubectl(&format!("logs {} --all-containers", pod.name()), "")
                    .await
                    .unwrap_or_default(),
            );
            texts.push(metrics::try_text(&pod.admin()).await.unwrap_or_default());
        }
        // Gitea's tokens are JWTs, as the sign-in service's own are.
        let issued = Vec::from_iter(
            self.log
                .lines(|line| line["issued"].is_string())
                .into_iter()
                .map(|line| line["issued"].as_str().unwrap().to_owned()),
        );
        let secrets =
            regex::Regex::new(&format!("eyJ[-_0-9A-Za-z]+[.]eyJ|client-secret|gto_|{}", issued.join("|")))
                .unwrap();
        assert!(issued.len() > 2 && texts.concat().contains("signIn:ada"));
        assert_eq!(texts.iter().find_map(|text| text.lines().find(|line| secrets.is_match(line))), None);
    }
}

fn whoami() -> String {
    format!("http://{NODE}:{GITEA}/api/v1/user")
}

#[tokio::test]
async fn real_clients_sign_in_from_the_url_and_each_person_acts_as_themselves() {
    let company = Company::start().await;
    let (gateway, Release { home, watched, .. }, url) =
        (company.serve().await, &company.release, &company.gateway.url);
    let document = format!("{}client.json", company.provider.url);
    let python = || {
        let mut python = Command::new(tool("python/usr/local/bin/python"));
        python.arg(tool("python/sdk/sign_in_client.py"));
        python
    };
    let mut people = Vec::new();
    for (mut command, user, metadata) in [
        (node("sign_in_client.mjs"), "ada", None),
        (python(), "bob", Some(&document)),
        (node("sign_in_client.mjs"), "bob", Some(&document)),
        (python(), "ada", None),
    ] {
        let printed: Value =
            serde_json::from_str(&company.client(command.args([url, user]).args(metadata)).await).unwrap();
        assert_eq!(printed["said"], Value::from_iter(MEMBERS.map(|it| (format!("{it}_whoami"), user))));
        assert!(printed.get("era").is_none_or(|it| it == "2026-07-28"));
        people.push((user, gateway.balancer().await.with_token(printed["token"].as_str().unwrap())));
    }
    let cli = tool("parties/claude");
    assert_eq!(
        company.client(node("claude_code.mjs").arg(cli).args([url, "bob", "stdio_whoami"])).await.trim(),
        "bob"
    );
    home.mcp(0, "people")
        .await
        .says("Described, Claude Code gitea")
        .says("TypeScript client, Python client gitea");

    // Until Gitea's tokens have been renewed, with one replica of the service lost on the way.
    let end = issuer::now() + GITEA_TOKEN;
    let pod = home.kubectl("get pods -l app.kubernetes.io/component=sign-in -o name").await;
    home.kubectl(&format!("delete --wait=false {}", pod.lines().next().unwrap())).await;
    let call_all = async |(user, client): &(&str, Balancer)| {
        for member in MEMBERS {
            let result =
                client.send(Request::tool(&format!("{member}_whoami"), json!({}))).await.result().await;
            assert_eq!(result["content"][0]["text"], *user, "{member}");
        }
    };
    eventually(async || {
        join_all(people.iter().map(call_all)).await;
        require(issuer::now() > end, "the tokens are young")
    })
    .await;
    company.assert_nothing_leaked(home).await;
    company.assert_nothing_leaked(watched).await;

    for (deployment, left) in [("mcp-operator", 2), ("mcp-operator-sign-in", 0)] {
        home.kubectl(&format!("scale deployment {deployment} --replicas 0")).await;
        eventually(async || require(company.release.pods().await.len() == left, deployment)).await;
        for (_, client) in people.iter().chain(&people) {
            client.send(Request::tool("plain_echo", json!({}))).await.result().await;
        }
    }
}
