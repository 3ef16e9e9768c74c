//! The proxies that are compared, each in front of the echo server.

use std::collections::BTreeSet;
use std::fs::File;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::fs::{Advice, fadvise};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::clients::{Balancer, Session};
use crate::support::issuer::Issuer;
use crate::support::process::Process;
use crate::support::program::ADAPTER;
use crate::support::{Request, connections, eventually};

/// In a command, `PORT` is the proxy's, `ECHO` is the server and `BEHIND` the address that it serves HTTP on.
#[derive(Clone, Copy)]
pub struct Contender {
    pub name: &'static str,
    pub command: &'static str,
    pub is_legacy: bool,
}

const NGINX: &str = "daemon off; pid nginx.pid; error_log stderr; user root; worker_processes auto; events {}
    http { access_log off; keepalive_requests 100000000;
        client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
        upstream echo { server BEHIND; keepalive 32; keepalive_requests 100000000; }
        server { listen 127.0.0.1:PORT;
            location / { proxy_pass http://echo; proxy_http_version 1.1; proxy_set_header Connection ''; } } }";

pub struct Running {
    pub address: String,
    pub token: Option<String>,
    pub session: Option<Session>,
    /// The proxy, and then an HTTP server.
    children: Vec<Child>,
    _folder: TempDir,
}

impl Contender {
    /// What it writes, the audit lines included, goes to a file.
    pub async fn start(&self) -> Running {
        let (folder, issuer) = (tempfile::tempdir().unwrap(), Issuer::start("127.0.0.1").await);
        let [port, behind] =
            [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|it| it.local_addr().unwrap());
        let filled = |text: &str| {
            text.replace("PORT", &port.port().to_string())
                .replace("BEHIND", &behind.to_string())
                .replace("ECHO", Path::new(ADAPTER).with_file_name("examples/echo").to_str().unwrap())
                .replace("ADAPTER", ADAPTER)
        };
        let rule = |tools: Value| json!({"provider": "corp", "groups": ["sales"], "scopes": ["read"], "tools": tools});
        // All are the caller's, and only the last one grants anything.
        let idle = (1..128).map(|number| rule((0..20).map(|it| format!("*team{number}x{it}*")).collect()));
        for (name, access) in [
            ("closed.yaml", json!([rule(json!(["echo"]))])),
            ("ruled.yaml", idle.chain([rule(json!(["*o*"]))]).collect()),
        ] {
            let spec =
                format!("{{image: unused, auth: {{oidc: [{}]}}, access: {access}}}", issuer.provider(""));
            let manifest = format!(
                "{{apiVersion: mcp-operator.dev/v1alpha1, kind: MCPServer, metadata: {{name: echo}}, spec: {spec}}}"
            );
            std::fs::write(folder.path().join(name), manifest).unwrap();
        }
        std::fs::write(folder.path().join("nginx.conf"), filled(NGINX)).unwrap();
        let mut token = self
            .command
            .contains("--file=")
            .then(|| issuer.token(json!({"groups": ["sales", "staff"], "scope": "read write"})));
        if let Some(delivery) = self.command.split(' ').find_map(|word| word.strip_prefix("--mounted=")) {
            std::fs::create_dir(folder.path().join(delivery)).unwrap();
            token = crate::person::mount(&folder.path().join(delivery), delivery).await;
        }
        let log = File::create(folder.path().join("log")).unwrap();
        let spawn = |line: &str| {
            let words = Vec::from_iter(line.split(' ').map(filled));
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]).current_dir(&folder).process_group(0).stdin(Stdio::piped());
            command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap()).spawn().expect(line)
        };
        let mut running = Running {
            address: port.to_string(),
            token,
            session: None,
            children: self.command.split(" & ").map(spawn).collect(),
            _folder: folder,
        };
        eventually(async || {
            Request::bare(http::Method::OPTIONS).send_on(&connections(), &format!("http://{port}/mcp")).await
        })
        .await;
        if self.command.contains("BEHIND") {
            eventually(async || std::net::TcpStream::connect(behind).map_err(|error| error.to_string()))
                .await;
        }
        if self.is_legacy {
            running.session = Some(running.open_session().await);
        }
        running
    }
}

impl Running {
    pub async fn open_session(&self) -> Session {
        let balancer = Balancer::one(&format!("http://{}/mcp", self.address));
        Session::open(&self.token.iter().fold(balancer, |it, token| it.with_token(token))).await
    }

    pub fn proxy(&self) -> Process {
        Process(self.children[0].id())
    }

    /// Stops it, and has the kernel forget the files that it mapped. How much of a program counts as resident
    /// depends on how it came into the page cache, so each contender is to read its own from the disk.
    pub fn forget_files(self) {
        let maps = String::from_iter(self.proxy().family().into_iter().map(|process| process.read("maps")));
        drop(self);
        let paths = BTreeSet::from_iter(maps.lines().filter_map(|line| Some(&line[line.find('/')?..])));
        for file in
            paths.into_iter().filter(|path| Path::new(path).is_file()).map(|path| File::open(path).unwrap())
        {
            file.sync_all().unwrap();
            fadvise(&file, 0, None, Advice::DontNeed).unwrap();
        }
    }

    /// The proxy and its helpers, without the server.
    fn own(&self) -> impl Iterator<Item = Process> {
        self.proxy().family().into_iter().filter(|process| process.name() != "echo")
    }

    /// Their proportional set size.
    pub fn kibibytes(&self) -> f64 {
        self.own().map(|process| process.kibibytes("smaps_rollup", "Pss")).sum::<u64>() as f64
    }

    pub fn seconds(&self) -> f64 {
        self.own().map(Process::seconds).sum()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        for child in &mut self.children {
            for process in Process(child.id()).family() {
                _ = kill_process_group(Pid::from_raw(process.0.cast_signed()).unwrap(), Signal::KILL);
            }
            _ = child.wait();
        }
    }
}
