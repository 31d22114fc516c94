//! Tells a shim why the server will not run, since a production enclave has no console.

use std::io;
use std::time::Duration;

use tokio::task::JoinSet;
use vsockv_link::{Listener, Preface, Socket, Transport};
use vsockv_store::Settings;

use crate::addresses;

/// Long enough for a shim that is started after its enclave.
const PATIENCE: Duration = Duration::from_secs(60);
/// A stranger that connects and says nothing holds up the shim for this long.
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(2);

/// Listens where the server would have, serves no client, and returns once a shim has been given
/// `reason` or a minute has passed. The parent reads it, so it must hold no secret.
pub async fn report_refusal(settings: &Settings, reason: &str) {
    let mut telling = JoinSet::new();
    for address in addresses::to_report_on(settings) {
        if let Ok(listener) = Listener::bind(&address, None) {
            let reason = reason.to_owned();
            telling.spawn(async move { while tell(&listener, &reason).await.is_err() {} });
        }
    }
    let _ = tokio::time::timeout(PATIENCE, telling.join_next()).await;
}

async fn tell(listener: &Listener, reason: &str) -> io::Result<()> {
    let socket = Socket::new(listener.accept().await?.socket)?;
    let accepting = Transport::accept(socket, Vec::new(), Preface::new(0), PATIENCE);
    let accepted = tokio::time::timeout(HANDSHAKE_PATIENCE, accepting).await?;
    let (transport, mut link) = accepted.map_err(io::Error::other)?;
    transport.leave(&mut link, reason).await;
    Ok(())
}
