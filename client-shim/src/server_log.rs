//! Passes the server's log on into the shim's, since a production enclave has no console.

use tracing::info;
use vsockv_link::{StreamId, printable};

const LINE_MAX_BYTES: usize = 4096;

pub(crate) struct ServerLog {
    pub(crate) stream: StreamId,
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
}

impl ServerLog {
    pub(crate) fn new(stream: StreamId) -> Self {
        let line = Vec::new();
        Self { stream, line }
    }

    pub(crate) fn take(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if byte == b'\n' {
                info!("server: {}", printable(&self.line, LINE_MAX_BYTES));
                self.line.clear();
            } else if self.line.len() < LINE_MAX_BYTES {
                self.line.push(byte);
            }
        }
    }
}
