//! A listener on loopback that takes one HTTP request on each connection.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread;

use anyhow::{Context, Result};

use crate::wait::PATIENCE;

const REQUEST_MAX_BYTES: u64 = 256 * 1024;

pub(super) struct Listener {
    pub(super) address: SocketAddr,
    alive: Option<Arc<()>>,
}

impl Listener {
    /// A failed connection is the other side's to report.
    pub(super) fn start(
        serve: impl Fn(TcpStream) -> Result<()> + Clone + Send + 'static,
    ) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (address, alive) = (listener.local_addr()?, Arc::new(()));
        let watched = Arc::downgrade(&alive);
        thread::spawn(move || {
            let is_alive = |_: &_| Weak::strong_count(&watched) > 0;
            for socket in listener.incoming().take_while(is_alive).flatten() {
                let serve = serve.clone();
                thread::spawn(move || {
                    socket.set_read_timeout(Some(PATIENCE))?;
                    socket.set_write_timeout(Some(PATIENCE))?;
                    serve(socket)
                });
            }
        });
        let alive = Some(alive);
        Ok(Self { address, alive })
    }
}

/// The connection wakes the thread, which then ends.
impl Drop for Listener {
    fn drop(&mut self) {
        self.alive = None;
        let _ = TcpStream::connect(self.address);
    }
}

pub(super) struct Request {
    pub(super) line: String,
    headers: BTreeMap<String, String>,
    pub(super) body: Vec<u8>,
}

impl Request {
    pub(super) fn read(stream: &mut impl Read) -> Result<Self> {
        let mut reader = BufReader::new(stream.take(REQUEST_MAX_BYTES));
        let mut lines = (&mut reader).lines();
        let line = lines.next().context("there is no request")??;
        let mut headers = BTreeMap::new();
        for header in lines {
            let header = header?;
            let Some((name, value)) = header.split_once(':') else {
                break;
            };
            headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
        }
        let length = headers.get("content-length").map_or(Ok(0), |it| it.parse());
        let mut body = Vec::new();
        reader.take(length?).read_to_end(&mut body)?;
        Ok(Self {
            line,
            headers,
            body,
        })
    }

    /// By its name in lower case. A missing one is empty.
    pub(super) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

pub(super) struct Response(String);

impl Response {
    pub(super) fn new(status: u16, kind: &str, body: &str) -> Self {
        let length = body.len();
        Self(format!(
            "HTTP/1.1 {status} \r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\
             Connection: close\r\n\r\n{body}"
        ))
    }

    pub(super) fn write(&self, stream: &mut impl Write) -> Result<()> {
        stream.write_all(self.0.as_bytes())?;
        Ok(stream.flush()?)
    }
}
