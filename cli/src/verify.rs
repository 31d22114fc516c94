//! `vsockv verify`: checks a saved document.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, bail};
use vsockv_attestation::{CertificateFault, VerifyError, read_document, unverified_timestamp_ms};

use crate::trust::Trust;
use crate::{files, report};

/// The end of the year 9999, and of X.509's calendar. It also catches milliseconds.
const AT_MAX_SECONDS: u64 = 253_402_300_799;

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The document, in binary, base64 or hex; - reads standard input
    file: PathBuf,
    /// Check the certificates as of this time instead of now
    #[arg(long, value_name = "UNIX_SECONDS", value_parser = clap::value_parser!(u64).range(..=AT_MAX_SECONDS))]
    at: Option<u64>,
    #[command(flatten)]
    trust: Trust,
}

pub(crate) fn run(flags: &Flags) -> anyhow::Result<()> {
    let verifier = flags.trust.verifier()?;
    let file = if flags.file.as_os_str() == "-" {
        files::read_from(io::stdin()).context("cannot read standard input")?
    } else {
        files::read(&flags.file)?
    };
    let document = read_document(&file).with_context(|| flags.file.display().to_string())?;
    let at = flags
        .at
        .map_or_else(SystemTime::now, |at| UNIX_EPOCH + Duration::from_secs(at));
    let verified = match verifier.verify(&document, at) {
        Ok(verified) => verified,
        Err(
            cause @ VerifyError::Certificate {
                fault: CertificateFault::Expired { .. },
                ..
            },
        ) => {
            bail!(
                "refused: {cause} (--at {})",
                unverified_timestamp_ms(&document)? / 1000
            )
        }
        Err(cause) => bail!("refused: {cause}"),
    };
    let claim = "the document's signature, chain and policy, but not that it is fresh";
    Ok(report::print(claim, &verified, &flags.trust)?)
}
