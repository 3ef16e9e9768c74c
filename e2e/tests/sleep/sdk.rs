//! The official clients stay connected while official servers sleep. Each call asks a question.

use std::process::Stdio;

use futures::future::join_all;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use super::SLEEP;
use crate::cluster::{Namespace, OPEN, tool};
use crate::support::DEADLINE;

const CLIENTS: [[&str; 2]; 2] = [
    ["node/usr/local/bin/node", "node/sdk/idle_client.mjs"],
    ["python/usr/local/bin/python", "python/sdk/idle_client.py"],
];

struct Client(Child, Lines<BufReader<ChildStdout>>);

impl Client {
    fn connect([runtime, script]: [&str; 2], url: &str) -> Self {
        let mut command = Command::new(tool(runtime));
        let command = command.arg(tool(script)).arg(url).kill_on_drop(true);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    async fn says(&mut self, order: &str, expected: &str) {
        self.0.stdin.as_mut().unwrap().write_all(format!("{order}\n").as_bytes()).await.unwrap();
        let line =
            tokio::time::timeout(DEADLINE, self.1.next_line()).await.unwrap().unwrap().expect("it has ended");
        assert!(line.contains(expected), "{line}");
    }
}

#[tokio::test]
async fn connected_clients_let_a_server_sleep_list_its_tools_and_wake_it() {
    let namespace = Namespace::new("idle").await;
    let http = "args: [http], transport: streamable-http, http: {port: 8000}";
    let kinds = [
        ("own", "legacy", "stdio: {mode: PerCaller}"),
        ("sessions", "legacy", http),
        ("modern", "modern", http),
    ];
    let cycle = async |(name, era, fields)| {
        let image = format!("image: 'localhost/node-servers:1', command: [node, /sdk/{era}_server.mjs]");
        let server = namespace.server(name, &format!("{image}, {OPEN} {fields}")).await;
        server.serving().await;
        let mut clients = CLIENTS.map(|client| Client::connect(client, &server.url));
        join_all(clients.iter_mut().map(|client| client.says("call", "hello again"))).await;
        namespace.server(name, &format!("{image}, {OPEN} {SLEEP} {fields}")).await;
        server.asleep().await;
        namespace
            .kubectl(&format!("wait pods -l mcp-operator.dev/server={name} --for delete --timeout 3m"))
            .await;
        let sleep = server.status().await.0["sleep"].take();
        join_all(clients.iter_mut().map(|client| client.says("list", "ask"))).await;
        assert_eq!(server.status().await.0["sleep"], sleep);
        // Through the stand-in, and then directly.
        for _ in 0..2 {
            join_all(clients.iter_mut().map(|client| client.says("call", "hello again"))).await;
            server.until_sleep("Awake").await;
        }
        for Client(mut child, _) in clients {
            assert!(child.wait().await.unwrap().success(), "{name}");
        }
    };
    join_all(kinds.map(cycle)).await;
}
