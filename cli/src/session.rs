//! Asks a peer that is not yet trusted for a document. The caller bounds the time.

use std::io::{ErrorKind, Read, Write};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use rustls::{AlertDescription, ClientConfig, ClientConnection};
use vsockv_attestation::{DOCUMENT_MAX_BYTES, Nonce};
use vsockv_link::{Address, Socket};

const RETRIES_MAX: u32 = 5;
/// It doubles with each retry.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LINE_MAX_BYTES: usize = 512;
const READ_BYTES: usize = 4096;
/// The first byte of a TLS alert and of a TLS handshake record.
const RECORD_STARTS: [u8; 2] = [21, 22];

pub(crate) struct Session {
    socket: Socket,
    tls: ClientConnection,
    heard_peer: bool,
}

impl Session {
    pub(crate) async fn connect(address: &Address, config: ClientConfig) -> anyhow::Result<Self> {
        let socket = Socket::connect(address)
            .await
            .with_context(|| format!("cannot connect to {address}"))?;
        // Attestation identifies the server, so the name is unused. An IP address sends no SNI.
        let tls = ClientConnection::new(Arc::new(config), Ipv4Addr::LOCALHOST.into())?;
        let mut session = Self {
            socket,
            tls,
            heard_peer: false,
        };
        while session.tls.is_handshaking() {
            session.exchange().await?;
        }
        Ok(session)
    }

    pub(crate) fn tls(&self) -> &ClientConnection {
        &self.tls
    }

    pub(crate) async fn request_document(&mut self, nonce: &Nonce) -> anyhow::Result<Vec<u8>> {
        let nonce = nonce.as_bytes();
        let header = format!("*2\r\n$6\r\nATTEST\r\n${}\r\n", nonce.len());
        let request = [header.as_bytes(), nonce, b"\r\n"].concat();
        let mut retries = 0;
        loop {
            self.tls.writer().write_all(&request)?;
            let line = self.read_line().await?;
            match &line[..] {
                [b'$', length @ ..] => return self.read_bulk(length).await,
                busy if busy.starts_with(b"-TRYAGAIN") && retries < RETRIES_MAX => {
                    tokio::time::sleep(FIRST_PAUSE * (1 << retries)).await;
                    retries += 1;
                }
                [b'-', error @ ..] => {
                    bail!("the peer gave no document, and said: {}", printable(error))
                }
                other => bail!(
                    "expected a document, and the peer sent: {}",
                    printable(other)
                ),
            }
        }
    }

    async fn read_bulk(&mut self, length: &[u8]) -> anyhow::Result<Vec<u8>> {
        let count = str::from_utf8(length)
            .ok()
            .and_then(|text| text.parse::<usize>().ok());
        let count = count.filter(|&count| count <= DOCUMENT_MAX_BYTES).with_context(|| {
            format!("expected a document of at most {DOCUMENT_MAX_BYTES} bytes, and the peer announced {}", printable(length))
        })?;
        let mut document = vec![0; count + 2];
        self.read_exact(&mut document).await?;
        ensure!(
            document.ends_with(b"\r\n"),
            "the peer's reply is longer than it announced"
        );
        document.truncate(count);
        Ok(document)
    }

    async fn read_line(&mut self) -> anyhow::Result<Vec<u8>> {
        let mut line = Vec::new();
        while !line.ends_with(b"\r\n") {
            ensure!(
                line.len() < LINE_MAX_BYTES,
                "the peer's reply has no line end in {LINE_MAX_BYTES} bytes"
            );
            let mut byte = [0];
            self.read_exact(&mut byte).await?;
            line.extend(byte);
        }
        line.truncate(line.len() - 2);
        Ok(line)
    }

    async fn read_exact(&mut self, mut buffer: &mut [u8]) -> anyhow::Result<()> {
        while !buffer.is_empty() {
            match self.tls.reader().read(buffer) {
                Ok(0) => bail!("the peer ended TLS before it sent a document"),
                Ok(count) => buffer = &mut buffer[count..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.exchange().await?,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Sends what is waiting, and takes in one read.
    async fn exchange(&mut self) -> anyhow::Result<()> {
        let mut output = Vec::new();
        while self.tls.wants_write() {
            self.tls.write_tls(&mut output)?;
        }
        // A peer that has closed may have said why first, so the read goes ahead regardless.
        let sent = self.socket.write_all(&output).await;
        let mut buffer = [0; READ_BYTES];
        let count = self
            .socket
            .read(&mut buffer)
            .await
            .context("the connection failed")?;
        let mut input = &buffer[..count];
        let first = input.first().context("the peer closed the connection before it sent a document; is it a vsockv server with TLS?")?;
        ensure!(
            self.heard_peer || RECORD_STARTS.contains(first),
            "refused: the peer answered in plain text, not TLS: {}",
            printable(input)
        );
        self.heard_peer = true;
        // rustls takes nothing after the peer's close_notify.
        while !input.is_empty() && self.tls.read_tls(&mut input)? > 0 {
            self.tls
                .process_new_packets()
                .map_err(|cause| match cause {
                    rustls::Error::AlertReceived(AlertDescription::CertificateRequired) => {
                        anyhow!("the peer demands a client certificate; give --cert and --key")
                    }
                    other => anyhow!("TLS failed: {other}"),
                })?;
        }
        sent.context("the connection failed")
    }
}

/// Shortens a peer's words, and keeps them from steering the terminal.
fn printable(bytes: &[u8]) -> String {
    bytes[..bytes.len().min(200)]
        .trim_ascii_end()
        .escape_ascii()
        .to_string()
}
