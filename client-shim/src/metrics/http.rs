//! Just enough of HTTP/1.1 for a scraper and a probe: one request for each connection.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::{JoinHandle, spawn_local, yield_now};
use tokio::time::timeout;
use tracing::{debug, info};
use vsockv_link::{Accepted, Address, Listener, Socket, spawn_runtime};

use super::{Boards, page, survey};

const CONNECTIONS_MAX: usize = 64;
const HEAD_MAX_BYTES: usize = 8 * 1024;
/// For the request, the server's answers and the response together.
const CONNECTION_MAX_TIME: Duration = Duration::from_secs(5);

const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The thread that serves HTTP. It ends when this is dropped.
pub(crate) struct Endpoint {
    running: Option<oneshot::Sender<()>>,
    /// Disconnects once the listener is closed.
    closed: mpsc::Receiver<io::Result<Address>>,
}

impl Endpoint {
    pub(crate) fn start(address: &Address, boards: Boards) -> io::Result<Self> {
        let (running, dropped) = oneshot::channel();
        let (outcome, closed) = mpsc::channel();
        let address = address.clone();
        spawn_runtime("metrics".into(), || async move {
            match Listener::bind(&address, None) {
                Err(cause) => drop(outcome.send(Err(cause))),
                Ok(listener) => {
                    let _ = outcome.send(Ok(listener.address().clone()));
                    tokio::select! {
                        _ = dropped => {}
                        () = serve(&listener, boards.into()) => {}
                    }
                }
            }
        })?;
        let address = closed.recv().map_err(io::Error::other)??;
        info!("serving /metrics, /ready and /live on {address}");
        let running = Some(running);
        Ok(Self { running, closed })
    }
}

/// Waits for the listener to close, which removes a Unix socket's file.
impl Drop for Endpoint {
    fn drop(&mut self) {
        self.running = None;
        let _ = self.closed.recv();
    }
}

async fn serve(listener: &Listener, boards: Arc<Boards>) {
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    loop {
        let accepted = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                debug!("{error}");
                continue;
            }
        };
        connections.retain(|connection| !connection.is_finished());
        // The oldest makes way, so that idle connections cannot keep a probe out.
        if connections.len() >= CONNECTIONS_MAX
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        let conversation = converse(accepted, Arc::clone(&boards));
        connections.push_back(spawn_local(timeout(CONNECTION_MAX_TIME, conversation)));
        yield_now().await;
    }
}

async fn converse(accepted: Accepted, boards: Arc<Boards>) -> io::Result<()> {
    let mut socket = Socket::new(accepted.socket)?;
    let response = match read_head(&mut socket).await? {
        Some(head) => respond(&head, &boards).await,
        None => Response::plain("431 Request Header Fields Too Large", "too long").whole(),
    };
    socket.write_all(response.as_bytes()).await?;
    socket.close_gently().await;
    Ok(())
}

/// Reads to the first empty line, or gives `None` if that is too far.
async fn read_head(socket: &mut Socket) -> io::Result<Option<Vec<u8>>> {
    let (mut head, mut length) = (vec![0; HEAD_MAX_BYTES], 0);
    while length < HEAD_MAX_BYTES {
        let count = socket.read(&mut head[length..]).await?;
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let fresh = &head[length.saturating_sub(2)..length + count];
        length += count;
        let holds = |end: &[u8]| fresh.windows(end.len()).any(|bytes| bytes == end);
        if holds(b"\n\r\n") || holds(b"\n\n") {
            head.truncate(length);
            return Ok(Some(head));
        }
    }
    Ok(None)
}

/// No response repeats anything of its request.
async fn respond(head: &[u8], boards: &Boards) -> String {
    let head = String::from_utf8_lossy(head);
    let words: Vec<_> = head.lines().next().unwrap_or("").split(' ').collect();
    match words[..] {
        ["GET", target, "HTTP/1.0" | "HTTP/1.1"] => answer(target, boards).await.whole(),
        ["HEAD", target, "HTTP/1.0" | "HTTP/1.1"] => answer(target, boards).await.head(),
        [_, _, "HTTP/1.0" | "HTTP/1.1"] => {
            Response::plain("405 Method Not Allowed", "use GET").whole()
        }
        _ => Response::plain("400 Bad Request", "this port speaks HTTP/1.1").whole(),
    }
}

async fn answer(target: &str, boards: &Boards) -> Response {
    let path = target.split_once('?').map_or(target, |(path, _)| path);
    let route = path.strip_prefix("/ready/");
    let named = (boards.iter()).find(|(name, _)| route.is_some() && name.as_deref() == route);
    let readiness = match (path, named) {
        ("/live", _) => return Response::plain("200 OK", "live"),
        ("/metrics", _) => {
            return Response {
                status: "200 OK",
                kind: PROMETHEUS_TEXT,
                body: page::render(&survey::all(boards).await),
            };
        }
        ("/ready", _) => survey::any_ready(boards).await,
        (_, Some((_, board))) => board.examine().await.0.map_err(String::from),
        _ => return Response::plain("404 Not Found", "try /metrics, /ready or /live"),
    };
    match readiness {
        Ok(()) => Response::plain("200 OK", "ready"),
        Err(causes) => Response::plain("503 Service Unavailable", &causes),
    }
}

struct Response {
    status: &'static str,
    kind: &'static str,
    body: String,
}

impl Response {
    fn plain(status: &'static str, line: &str) -> Self {
        let (kind, body) = (PLAIN_TEXT, format!("{line}\n"));
        Self { status, kind, body }
    }

    fn head(&self) -> String {
        let (status, kind, length) = (self.status, self.kind, self.body.len());
        format!(
            "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\
             Allow: GET, HEAD\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n"
        )
    }

    fn whole(&self) -> String {
        self.head() + &self.body
    }
}
