//! Debian's docker-registry, twice over one store: with a password and no TLS, and with TLS and tokens,
//! as the public registries are.

use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;

use crate::cluster::{NODE, run, tool};
use crate::support::issuer::{now, self_signed};
use crate::support::program::{ADAPTER, Log, Program};
use crate::support::{eventually, web};

pub const USER: &str = "puller";
pub const PASSWORD: &str = "open-sesame";
const BCRYPT: &str = "$2b$04$abcdefghijklmnopqrstuuXcjcm5avyCiJoD2uS24xa2lb6fjMB3G";
const OCI: &str = "application/vnd.oci.image";

pub struct Registry {
    pub plain: String,
    pub secure: String,
    /// For the secure one and its token service.
    pub ca: String,
    layer: Vec<u8>,
    _running: ([Program; 2], TempDir),
}

impl Registry {
    /// It takes this port and the next, and the node is told how to reach both.
    pub async fn start(port: u16) -> Self {
        let (folder, identity) =
            (tempfile::tempdir().unwrap(), rcgen::generate_simple_self_signed([NODE.into()]).unwrap());
        let file = |name: &str, text: &str| {
            std::fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name)
        };
        let (realm, realm_ca) = token_service(&identity).await;
        let ca = identity.cert.pem() + &realm_ca;
        let (certificate, key) =
            (file("tls.crt", &identity.cert.pem()), file("tls.key", &identity.signing_key.serialize_pem()));
        let [plain, secure] = [port, port + 1].map(|port| format!("{NODE}:{port}"));
        let start = |host: &str, tls: Value, auth: Value, for_node: String| {
            let hosts = Path::new("/run/registries").join(host);
            std::fs::create_dir_all(&hosts).unwrap();
            std::fs::write(hosts.join("hosts.toml"), for_node).unwrap();
            let storage = json!({"filesystem": {"rootdirectory": folder.path().join("store")}});
            let settings = json!({"version": "0.1", "storage": storage, "http": {"addr": host, "tls": tls}, "auth": auth});
            let mut registry = std::process::Command::new(tool("debian/usr/bin/docker-registry"));
            Program::start(registry.arg("serve").arg(file(host, &settings.to_string())), &Log::default())
        };
        let password =
            json!({"htpasswd": {"realm": "test", "path": file("users", &format!("{USER}:{BCRYPT}"))}});
        let token = json!({"token": {"realm": realm, "service": "test", "issuer": "test", "rootcertbundle": certificate}});
        let trust = format!("[host.'https://{secure}']\nca = {:?}", file("ca.pem", &ca));
        let programs = [
            start(&plain, json!({}), password, format!("[host.'http://{plain}']")),
            start(&secure, json!({"certificate": certificate, "key": key}), token, trust),
        ];
        for host in [&plain, &secure] {
            eventually(async || TcpStream::connect(host).await.map_err(|error| error.to_string())).await;
        }
        let archive = folder.path().join("layer.tar");
        let mut tar = Command::new("tar");
        tar.arg("-cf").arg(&archive).arg("-C").arg(Path::new(ADAPTER).with_file_name("examples"));
        run(tar.args(["--mode=755", "fixture"]), "").await.unwrap();
        Self { plain, secure, ca, layer: std::fs::read(archive).unwrap(), _running: (programs, folder) }
    }

    /// Makes `fixture:TAG` an index whose image for this machine is not the first. Returns its digest.
    pub async fn push(&self, tag: &str, process: Value) -> String {
        let (layer, mut manifests) = (self.blob("layer.v1.tar", self.layer.clone()).await, Vec::new());
        let own = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        for (architecture, process) in [("s390x", json!({"Entrypoint": ["/elsewhere"]})), (own, process)] {
            let root = json!({"type": "layers", "diff_ids": [layer["digest"]]});
            let config =
                json!({"os": "linux", "architecture": architecture, "config": process, "rootfs": root});
            let config = self.blob("config.v1+json", config.to_string().into()).await;
            let mut image =
                self.manifest(architecture, "manifest", json!({"config": config, "layers": [layer]})).await;
            image["platform"] = json!({"os": "linux", "architecture": architecture});
            manifests.push(image);
        }
        self.manifest(tag, "index", json!({"manifests": manifests})).await["digest"].as_str().unwrap().into()
    }

    async fn blob(&self, kind: &str, content: Vec<u8>) -> Value {
        let (client, described) = (reqwest::Client::new(), descriptor(&format!("{OCI}.{kind}"), &content));
        let upload = send(client.post(format!("http://{}/v2/fixture/blobs/uploads/", self.plain))).await;
        let location = upload.headers()["location"].to_str().unwrap();
        send(
            client.put(format!("{location}&digest={}", described["digest"].as_str().unwrap())).body(content),
        )
        .await;
        described
    }

    async fn manifest(&self, tag: &str, kind: &str, mut document: Value) -> Value {
        let kind = format!("{OCI}.{kind}.v1+json");
        (document["schemaVersion"], document["mediaType"]) = (2.into(), kind.as_str().into());
        let request = reqwest::Client::new().put(format!("http://{}/v2/fixture/manifests/{tag}", self.plain));
        send(request.header("content-type", &kind).body(document.to_string())).await;
        descriptor(&kind, document.to_string().as_bytes())
    }
}

async fn send(request: reqwest::RequestBuilder) -> reqwest::Response {
    request.basic_auth(USER, Some(PASSWORD)).send().await.unwrap().error_for_status().unwrap()
}

fn descriptor(kind: &str, content: &[u8]) -> Value {
    let hex = String::from_iter(digest(&SHA256, content).as_ref().iter().map(|byte| format!("{byte:02x}")));
    json!({"mediaType": kind, "size": content.len(), "digest": format!("sha256:{hex}")})
}

/// Grants whoever has the password a pull of `fixture`. Returns its URL and its certificate.
async fn token_service(signer: &rcgen::CertifiedKey<rcgen::KeyPair>) -> (String, String) {
    let mut header = Header::new(Algorithm::ES384);
    header.x5c = Some(vec![BASE64_STANDARD.encode(signer.cert.der())]);
    let access = json!([{"type": "repository", "name": "fixture", "actions": ["pull"]}]);
    let claims = json!({"iss": "test", "aud": "test", "sub": USER, "exp": now() + 3600, "access": access});
    let token = jsonwebtoken::encode(
        &header,
        &claims,
        &EncodingKey::from_ec_der(&signer.signing_key.serialize_der()),
    );
    let grant = json!({"token": token.unwrap()}).to_string();
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")));

    let ((tls, ca), listener) = (self_signed(NODE), TcpListener::bind((NODE, 0)).await.unwrap());
    let url = format!("https://{}/token", listener.local_addr().unwrap());
    web::serve(listener, Some(tls), move |request| {
        let is_known = request.headers().get("authorization").is_some_and(|given| given == &login);
        match request.uri().query().filter(|query| query.contains("fixture%3Apull")) {
            Some(_) if is_known => (200, grant.clone().into()),
            Some(_) => (401, "{}".into()),
            None => (404, "{}".into()),
        }
    });
    (url, ca)
}
