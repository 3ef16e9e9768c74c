//! Child processes, and what they log.

use std::io::{BufRead, BufReader, PipeWriter};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::eventually;

pub const ADAPTER: &str = env!("CARGO_BIN_EXE_mcp-adapter");

/// The JSON lines that the programs of one test write.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<Value>>>);

impl Log {
    pub fn lines(&self, wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        self.0.lock().iter().filter(|line| wanted(line)).cloned().collect()
    }

    /// The URL in one of the adapter's first lines.
    pub async fn url(&self, message: &str) -> String {
        self.line(|line| line["message"] == message).await["url"].as_str().unwrap().to_owned()
    }

    pub async fn line(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(async || {
            self.lines(&wanted).pop().ok_or_else(|| format!("no such line in {:#}", json!(*self.0.lock())))
        })
        .await
    }
}

/// A child process, which is killed when this is dropped.
pub struct Program(Child);

impl Program {
    pub fn start(command: &mut Command, log: &Log) -> Self {
        Self::with_stdout(command, None, log)
    }

    pub fn with_stdout(command: &mut Command, stdout: Option<PipeWriter>, log: &Log) -> Self {
        let (output, input) = std::io::pipe().unwrap();
        let stdout = stdout.unwrap_or_else(|| input.try_clone().unwrap());
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(input).spawn().unwrap();
        let (lines, log) = (BufReader::new(output).lines(), log.clone());
        std::thread::spawn(move || {
            let fatal = |line: String| line.starts_with("error: ").then(|| json!({"message": line}));
            lines
                .filter_map(|line| {
                    line.ok().and_then(|line| serde_json::from_str(&line).ok().or_else(|| fatal(line)))
                })
                .for_each(|line| log.0.lock().push(line))
        });
        Self(child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually(async || self.0.try_wait().unwrap().ok_or("it still runs".into())).await
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
