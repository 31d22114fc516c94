//! `vsockv unlock` and `vsockv rotate`: what only the owner of sealed storage may do.
//!
//! Secrets are written only to a stream that the dialer has proved, and each request has its own.

use std::mem;
use std::path::{Path, PathBuf};
use std::pin::{Pin, pin};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use tokio::time::{Instant, sleep};
use tracing::info;
use vsockv_client::dial::{DialError, Stream};
use zeroize::Zeroizing;

use crate::exchange::{self, Answer};
use crate::upstream::{OLDER_DATA, Upstream, proof_of, with_remedy};
use crate::{files, report};

pub(crate) const UNLOCK_HELP: &str = "\
Examples:
  vsockv unlock --upstream tcp:parent:6379 --pcr0 HEX --key-file seal.key --owner-file owner.secret
  vsockv unlock --upstream tcp:parent:6379 --pcr0 HEX --key-file seal.key --owner-file owner.secret \\
      --min-position \"$(cat position)\"

The first unlock makes a new store. Give each later one a position that this command or
`vsockv attest` has printed: without one, the parent may offer older data, or none.";

pub(crate) const ROTATE_HELP: &str = "\
Examples:
  vsockv rotate --upstream tcp:parent:6379 --pcr0 HEX --owner-file owner.secret --new-key-file next.key
  vsockv rotate --upstream tcp:parent:6379 --pcr0 HEX --owner-file owner.secret

The first is for `seal-key owner`. The second is for `kms:`, which makes a new data key, and for
`file:`, which the server reads again. Keep both keys until it has succeeded.";

/// How long an answer may take before the user is told why.
const QUIET_TIME: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const EITHER_KEY: &str =
    "either key may be in force now, so keep both, and rotate again until that succeeds";

#[derive(clap::Args)]
pub(crate) struct Unlock {
    /// The key of the data: 32 bytes, raw or in hex
    #[arg(long, value_name = "FILE")]
    key_file: PathBuf,
    #[command(flatten)]
    owner: Owner,
}

#[derive(clap::Args)]
pub(crate) struct Rotate {
    /// The key that replaces the present one, under `seal-key owner`: 32 bytes, raw or in hex
    #[arg(long, value_name = "FILE")]
    new_key_file: Option<PathBuf>,
    #[command(flatten)]
    owner: Owner,
}

#[derive(clap::Args)]
struct Owner {
    /// A file whose only line is the credential, of which `seal-owner` is the SHA-256
    #[arg(long, value_name = "FILE")]
    owner_file: PathBuf,
    /// How long to wait for the server to read or write all its data
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = clap::value_parser!(u32).range(1..))]
    wait: u32,
    #[command(flatten)]
    upstream: Upstream,
}

pub(crate) async fn unlock(flags: &Unlock, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let (owner, upstream, mut stop) = (&flags.owner, &flags.owner.upstream, pin!(stop));
    let (key, credential) = (
        read_key("--key-file", &flags.key_file)?,
        owner.credential()?,
    );
    let mut request = vec!["SEAL", "UNLOCK", &credential, &key];
    // A locked server has no position yet, so it makes that check itself, as it loads.
    request.extend(upstream.min_position.as_deref());
    let dialer = upstream.dialer_of_any_history()?;
    let (deadline, mut has_retried) = (Instant::now() + upstream.timeout(), false);
    loop {
        let mut stream = unless_stopped(dialer.dial(), &mut stop).await?;
        let answer = owner.ask(&mut stream, &request, "load its data", &mut stop);
        let answer = answer.await.map_err(|cause| {
            anyhow!("{cause:#}; it may still become unlocked, which `vsockv attest` shows")
        })?;
        let error = match answer {
            Ok(position) => return unlocked(upstream, &stream, &position),
            Err(error) => error,
        };
        if exchange::code(&error) != "TRYAGAIN" || Instant::now() + RETRY_PAUSE >= deadline {
            bail!("{}", refusal(&error));
        }
        if !mem::replace(&mut has_retried, true) {
            info!("trying again until --timeout, since the server said: {error}");
        }
        sleep(RETRY_PAUSE).await;
    }
}

pub(crate) async fn rotate(flags: &Rotate, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let (owner, upstream, mut stop) = (&flags.owner, &flags.owner.upstream, pin!(stop));
    let key = (flags.new_key_file.as_ref()).map(|path| read_key("--new-key-file", path));
    let (key, credential) = (key.transpose()?, owner.credential()?);
    let mut request = vec!["SEAL", "ROTATE", &credential];
    request.extend(key.as_ref().map(|key| key.as_str()));
    let mut stream = unless_stopped(upstream.dialer()?.dial(), &mut stop).await?;
    let answer = owner.ask(&mut stream, &request, "store its data anew", &mut stop);
    match answer.await {
        Ok(Ok(position)) => {
            describe(upstream, &stream, &position)?;
            let kept = "the data is stored under the new key; earlier copies stay under the old";
            Ok(report::line("rotated", kept)?)
        }
        Ok(Err(error)) if exchange::code(&error) == "UNBLOCKED" => bail!("{error}; {EITHER_KEY}"),
        Ok(Err(error)) => bail!("{}", refusal(&error)),
        Err(cause) => bail!("{cause:#}; {EITHER_KEY}"),
    }
}

impl Owner {
    fn credential(&self) -> anyhow::Result<Zeroizing<String>> {
        files::read_password("--owner-file", &self.owner_file)
    }

    /// After a failure, the request may or may not take effect.
    async fn ask(
        &self,
        stream: &mut Stream,
        request: &[&str],
        work: &str,
        stop: &mut Pin<&mut impl Future<Output = ()>>,
    ) -> anyhow::Result<Answer> {
        let patience = async {
            let limit = Duration::from_secs(self.wait.into());
            sleep(QUIET_TIME.min(limit)).await;
            info!("waiting for the server to {work}");
            sleep(limit.saturating_sub(QUIET_TIME)).await;
        };
        tokio::select! {
            biased;
            answer = exchange::ask(stream, request) => answer,
            () = patience => bail!("no answer within the {} s of --wait", self.wait),
            () = stop => bail!("stopped before the server's answer"),
        }
    }
}

async fn unless_stopped(
    dialing: impl Future<Output = Result<Stream, DialError>>,
    stop: &mut Pin<&mut impl Future<Output = ()>>,
) -> anyhow::Result<Stream> {
    tokio::select! {
        dialed = dialing => dialed.map_err(with_remedy),
        () = stop => bail!("stopped before the server's proof"),
    }
}

/// The key, in hex.
fn read_key(flag: &str, path: &Path) -> anyhow::Result<Zeroizing<String>> {
    let key = vsockv_server::read_seal_key(path);
    let key = key.with_context(|| format!("{flag} {}", path.display()))?;
    let mut digits = Zeroizing::new([0; 64]);
    hex::encode_to_slice(key.as_slice(), digits.as_mut_slice())?;
    Ok(Zeroizing::new(str::from_utf8(digits.as_slice())?.into()))
}

fn describe(upstream: &Upstream, stream: &Stream, position: &str) -> anyhow::Result<()> {
    upstream.report(proof_of(stream)?)?;
    Ok(report::line("position", position)?)
}

fn unlocked(upstream: &Upstream, stream: &Stream, position: &str) -> anyhow::Result<()> {
    describe(upstream, stream, position)?;
    report::line("unlocked", "keep the position, for --min-position")?;
    if upstream.min_position.is_none() {
        let warning = "without --min-position, the parent may have offered older data, or none";
        report::line("warning", warning)?;
    }
    Ok(())
}

pub(crate) fn refusal(error: &str) -> String {
    let remedy = match exchange::code(error) {
        "WRONGPASS" => {
            "; check --owner-file, and that `seal-owner` is the SHA-256 of its line without the \
             line end"
        }
        "WRONGKEY" => "; after a rotation that failed, try the other key in --key-file",
        "ROLLBACK" => &format!("; {OLDER_DATA}"),
        "TRYAGAIN" => "; try again later",
        "LOADING" => "; wait until it has loaded its data, or run `vsockv unlock`",
        _ if error.ends_with("the new key must be given") => "; name it with --new-key-file",
        // That error quotes the request, and so its secrets.
        _ if error.starts_with("ERR unknown command") => {
            return "the server refused: its release has no sealed storage".into();
        }
        _ => "",
    };
    format!("the server refused: {error}{remedy}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_that_an_older_server_quotes_are_not_shown() {
        let quoting = "ERR unknown command 'SEAL', with args beginning with: 'UNLOCK' 'hidden' ";
        assert!(!refusal(quoting).contains("hidden"));
    }
}
