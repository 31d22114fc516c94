//! Turns clients away at `--max-clients`, as the server does at `maxclients`: a plain client is
//! told why, and a TLS client is closed without a word.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;
use vsockv_link::{Accepted, Socket};

const FULL: &[u8] = b"-ERR max number of clients reached\r\n";
const TLS_FIRST_BYTE: u8 = 0x16;
/// How long a refusal waits for the first byte.
const GRACE: Duration = Duration::from_millis(250);

pub(crate) struct Refusals(Arc<Semaphore>);

impl Refusals {
    /// While `waiting_max` clients are being refused, any further one is closed at once.
    pub(crate) fn new(waiting_max: usize) -> Self {
        Self(Arc::new(Semaphore::new(waiting_max)))
    }

    pub(crate) fn refuse(&self, client: Accepted) {
        if let Ok(place) = Arc::clone(&self.0).try_acquire_owned() {
            tokio::spawn(async move {
                // A client that has gone needs no reason.
                let _ = tell(client).await;
                drop(place);
            });
        }
    }
}

async fn tell(client: Accepted) -> io::Result<()> {
    let (mut socket, mut first) = (Socket::new(client.socket)?, [0]);
    let _ = timeout(GRACE, socket.read(&mut first)).await;
    if first != [TLS_FIRST_BYTE] {
        timeout(GRACE, socket.write_all(FULL)).await??;
    }
    socket.close_gently().await;
    Ok(())
}
