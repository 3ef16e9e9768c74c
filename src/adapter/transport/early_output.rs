//! What a process prints on stdout before its first answer, such as why it will not start. It goes to the server's own
//! log, where it should have gone. Later lines could be about a caller.

use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use crate::adapter::core::limits::{EARLY_LINE, EARLY_LINES};

pub struct EarlyOutput {
    /// None once nothing more may be written.
    log: Option<File>,
    written: usize,
}

impl EarlyOutput {
    pub fn to(log: Option<File>) -> Self {
        Self { log, written: 0 }
    }

    pub fn close(&mut self) {
        self.log = None;
    }

    pub async fn write(&mut self, line: &[u8]) {
        let line = line.trim_ascii_end();
        let Some(log) = self.log.as_mut().filter(|_| self.written < EARLY_LINES && !line.is_empty()) else {
            return;
        };
        self.written += 1;
        _ = log.write_all(&[b"stdout: ", &line[..line.len().min(EARLY_LINE)], b"\n"].concat()).await;
    }
}
