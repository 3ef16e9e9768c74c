//! The folder with a policy and keys that the operator would mount.

use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::Setup;

/// As the first release wrote it. Running pods must go on reading it.
pub const POLICY: &str = r#"{"allowedOrigins": [], "anonymous": true, "requestSize": 8388608, "responseSize": 67108864, "timeoutMs": 300000}"#;

pub struct Mounted(TempDir);

impl Mounted {
    /// With new keys, and the first policy with these fields.
    pub fn new(fields: Value) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let (key, names) = (KeyPair::generate().unwrap(), ["peer.mcp-operator.dev".to_owned()]);
        let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap();
        let mounted = Self(tempfile::tempdir().unwrap());
        for (name, text) in
            [("ca.crt", authority.pem()), ("tls.crt", certificate.pem()), ("tls.key", key.serialize_pem())]
        {
            std::fs::write(mounted.path().join(name), text).unwrap();
        }
        mounted.set(fields);
        mounted
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn fingerprint(&self) -> String {
        let certificate = CertificateDer::from_pem_file(self.path().join("tls.crt")).unwrap();
        data_encoding::HEXLOWER.encode(digest(&SHA256, &certificate).as_ref())
    }

    /// Replaces the policy with the first one and these fields.
    pub fn set(&self, fields: Value) {
        let mut policy: Value = serde_json::from_str(POLICY).unwrap();
        policy.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.write(&policy.to_string());
    }

    pub fn write(&self, policy: &str) {
        let new = self.path().join("new");
        std::fs::write(&new, policy).unwrap();
        std::fs::rename(new, self.path().join("policy.json")).unwrap();
    }

    /// A client that has these keys, as the operator and sibling pods do.
    pub fn client(&self) -> reqwest::Client {
        let pem = ["tls.crt", "tls.key"].map(|name| std::fs::read(self.path().join(name)).unwrap()).concat();
        let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
        client.identity(reqwest::Identity::from_pem(&pem).unwrap()).build().unwrap()
    }

    /// What a peer port answers at this path.
    pub async fn ask(&self, address: &str, path: &str, body: Value) -> Value {
        self.client()
            .post(format!("https://{address}{path}"))
            .json(&body)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    }

    /// Gives the folder to an adapter, with these fields in its workload.
    pub fn mount(&self, mut setup: Setup, fields: Value) -> Setup {
        let mut workload = json!({"startupTimeout": "2m", "http": {}, "stdio": {}});
        workload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        setup.command.arg("--mounted").arg(self.path()).arg(format!("--workload={workload}"));
        setup
    }
}
