//! The enclave's only way out: a TCP connection to an allowed host, or AWS credentials.
//!
//! The server sends one line on a fresh pipe, and the shim answers with one. After a CONNECT the
//! pipe carries TLS that the shim cannot read. docs/kms.md specifies the lines.

mod destination;
mod formats;
mod source;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use tracing::{debug, warn};
use vsockv_link::printable;

pub use self::destination::Destination;
pub use self::source::CredentialSource;

const REQUEST_MAX_BYTES: u64 = 512;
const CAUSE_MAX_BYTES: usize = 400;
/// A call to KMS moves about 20 kB.
const RELAYED_MAX_BYTES: u64 = 1024 * 1024;
const SILENCE_MAX: Duration = Duration::from_secs(30);

/// What the server may ask for. By default that is nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Policy {
    /// Where it may connect.
    pub allowed: Vec<Destination>,
    /// Where its AWS credentials come from.
    pub credentials: Option<CredentialSource>,
}

enum Granted {
    Connection(TcpStream),
    Credentials(formats::Credentials),
}

/// Serves one pipe to its end. It blocks.
pub fn serve(pipe: UnixStream, policy: &Policy) {
    if let Err(cause) = converse(&pipe, policy) {
        debug!("an egress pipe has failed: {cause}");
    }
}

fn converse(mut pipe: &UnixStream, policy: &Policy) -> io::Result<()> {
    pipe.set_read_timeout(Some(SILENCE_MAX))?;
    pipe.set_write_timeout(Some(SILENCE_MAX))?;
    // Nothing follows the request until it is answered, so the buffer swallows nothing.
    let mut request = Vec::new();
    BufReader::new(pipe.take(REQUEST_MAX_BYTES)).read_until(b'\n', &mut request)?;
    if request.is_empty() {
        return Ok(());
    }
    match grant(&request, policy) {
        Ok(Granted::Connection(remote)) => {
            pipe.write_all(b"OK\n")?;
            relay(pipe, &remote)
        }
        Ok(Granted::Credentials(credentials)) => {
            pipe.write_all(format!("OK {}\n", credentials.words()).as_bytes())
        }
        Err(cause) => {
            let cause = printable(cause.as_bytes(), CAUSE_MAX_BYTES);
            warn!("cannot serve the server's request for egress: {cause}");
            pipe.write_all(format!("ERR {cause}\n").as_bytes())
        }
    }
}

fn grant(request: &[u8], policy: &Policy) -> Result<Granted, String> {
    let line = str::from_utf8(request).ok();
    let line = line.and_then(|line| line.strip_suffix('\n'));
    if let Some(wanted) = line.and_then(|line| line.strip_prefix("CONNECT ")) {
        let wanted: Destination = wanted.parse()?;
        if !policy.allowed.contains(&wanted) {
            return Err(format!(
                "{wanted} is not on the allow-list; give the shim --allow-egress {wanted}"
            ));
        }
        let remote = wanted.connect(SILENCE_MAX);
        let remote = remote.map_err(|cause| format!("cannot connect to {wanted}: {cause}"))?;
        return Ok(Granted::Connection(remote));
    }
    match (line, &policy.credentials) {
        (Some("CREDENTIALS"), Some(source)) => source.fetch().map(Granted::Credentials),
        (Some("CREDENTIALS"), None) => {
            Err("there are no AWS credentials; give the shim --aws-credentials SOURCE".into())
        }
        _ => Err("the shim does not know this request; upgrade it".into()),
    }
}

/// Copies both ways. The remote host's end, a failure or a limit ends both.
fn relay(mut pipe: &UnixStream, mut remote: &TcpStream) -> io::Result<()> {
    thread::scope(|scope| {
        let outward = thread::Builder::new().name("egress".into());
        outward.spawn_scoped(scope, move || {
            let _ = io::copy(&mut pipe.take(RELAYED_MAX_BYTES), &mut remote);
            let _ = remote.shutdown(Shutdown::Write);
        })?;
        let copied = io::copy(&mut remote.take(RELAYED_MAX_BYTES), &mut pipe);
        let _ = (
            pipe.shutdown(Shutdown::Both),
            remote.shutdown(Shutdown::Both),
        );
        copied.map(drop)
    })
}
