//! Asks a peer that is not yet trusted for its proof, and then for its history. The caller bounds the time.

use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};

use redis::{Cmd, cmd};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use vsockv_attestation::{DOCUMENT_MAX_BYTES, Nonce, Proof, SessionError, Verifier};

use super::error::escaped;
use super::{DialError, Stream};

const RETRIES_MAX: u32 = 5;
/// It doubles with each retry.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LINE_MAX_BYTES: usize = 512;

/// Gives the proof and its document.
pub(super) async fn prove(
    stream: &mut Stream,
    verifier: &Verifier,
) -> Result<(Proof, Vec<u8>), DialError> {
    stream.shake_hands().await.map_err(failure)?;
    let nonce = Nonce::fresh()?;
    let document = request_document(stream, &nonce).await?;
    let tls = stream.tls().ok_or(SessionError::Handshake)?;
    let proof = verifier.verify_session(tls, &nonce, &document, SystemTime::now())?;
    Ok((proof, document))
}

/// Fails unless the history of the server, which has been proved, contains `minimum`.
pub(super) async fn check_position(
    stream: &mut Stream,
    minimum: &str,
    time_left: Duration,
) -> Result<(), DialError> {
    let request = cmd("SEAL").arg("POSITION").arg(minimum).take();
    // The other half is for the answers, so that a slow load is not reported as silence.
    let line = ask(stream, &request, b"-LOADING", time_left / 2).await?;
    if let Some(why) = line.strip_prefix(b"-ROLLBACK ") {
        return Err(DialError::Rollback(escaped(why)));
    }
    match &line[..] {
        [b'$', length @ ..] => read_bulk(stream, length).await.map(drop),
        loading if loading.starts_with(b"-LOADING") => Err(DialError::Loading),
        [b'-', said @ ..] | said => Err(DialError::NoPosition(escaped(said))),
    }
}

async fn request_document(stream: &mut Stream, nonce: &Nonce) -> Result<Vec<u8>, DialError> {
    let request = cmd("ATTEST").arg(nonce.as_bytes()).take();
    match &ask(stream, &request, b"-TRYAGAIN", Duration::MAX).await?[..] {
        [b'$', length @ ..] => read_bulk(stream, length).await,
        [b'-', error @ ..] => Err(DialError::NoDocument(escaped(error))),
        other => Err(DialError::BadReply(escaped(other))),
    }
}

/// The first line of the reply. While that starts with `not_yet`, it asks a few times more, after
/// pauses that add up to `patience` at most.
async fn ask(
    stream: &mut Stream,
    request: &Cmd,
    not_yet: &[u8],
    mut patience: Duration,
) -> Result<Vec<u8>, DialError> {
    let (request, mut retries) = (request.get_packed_command(), 0);
    loop {
        stream.write_all(&request).await.map_err(failure)?;
        // A peer that has closed may have said why first, so the read goes ahead regardless.
        let sent = stream.flush().await;
        let line = read_line(stream).await?;
        sent.map_err(failure)?;
        let pause = FIRST_PAUSE * (1 << retries);
        if !line.starts_with(not_yet) || retries == RETRIES_MAX || pause > patience {
            return Ok(line);
        }
        tokio::time::sleep(pause).await;
        (patience, retries) = (patience - pause, retries + 1);
    }
}

async fn read_bulk(stream: &mut Stream, length: &[u8]) -> Result<Vec<u8>, DialError> {
    let count = str::from_utf8(length)
        .ok()
        .and_then(|text| text.parse::<usize>().ok());
    let Some(count @ ..=DOCUMENT_MAX_BYTES) = count else {
        return Err(DialError::BadReply(format!(
            "the length {}, where at most {DOCUMENT_MAX_BYTES} bytes are allowed",
            escaped(length)
        )));
    };
    let mut document = vec![0; count + 2];
    stream.read_exact(&mut document).await.map_err(failure)?;
    if !document.ends_with(b"\r\n") {
        let found = "a reply that is longer than it announced";
        return Err(DialError::BadReply(found.into()));
    }
    document.truncate(count);
    Ok(document)
}

async fn read_line(stream: &mut Stream) -> Result<Vec<u8>, DialError> {
    let mut line = Vec::new();
    while !line.ends_with(b"\r\n") {
        if line.len() == LINE_MAX_BYTES {
            let found = format!("no line end in {LINE_MAX_BYTES} bytes");
            return Err(DialError::BadReply(found));
        }
        line.push(stream.read_u8().await.map_err(failure)?);
    }
    line.truncate(line.len() - 2);
    Ok(line)
}

fn failure(error: io::Error) -> DialError {
    match error.downcast() {
        Ok(cause) => cause,
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => DialError::Closed,
        Err(error) => DialError::Io(error),
    }
}
