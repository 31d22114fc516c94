//! The flags that say which enclaves to trust.

use std::path::PathBuf;

use anyhow::Context;
use vsockv_attestation::{Policy, Verifier};

use crate::files;

#[derive(clap::Args)]
#[command(next_help_heading = "What to trust")]
pub(crate) struct Trust {
    /// Allow the image with this PCR0 (repeatable)
    #[arg(long, value_name = "HEX")]
    pcr0: Vec<String>,
    /// Allow the images in a file of PCR0 values or of nitro-cli's JSON (repeatable)
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// Also require this PCR; repeat an index to allow several values
    #[arg(long, value_name = "N=HEX")]
    pcr: Vec<String>,
    /// Trust this root certificate instead of AWS's, such as a simulated attester's root.pem
    #[arg(long, value_name = "FILE")]
    root: Option<PathBuf>,
    /// Accept an enclave in debug mode, whose PCR0 is zeros
    #[arg(long)]
    allow_debug: bool,
    /// Accept an image that says `insecure-enclave yes`
    #[arg(long)]
    allow_insecure: bool,
    /// Accept any image if no PCR is named
    #[arg(long)]
    allow_empty_policy: bool,
}

impl Trust {
    pub(crate) fn verifier(&self) -> anyhow::Result<Verifier> {
        let mut policy = Policy::default();
        policy.allow_debug = self.allow_debug;
        policy.allow_insecure = self.allow_insecure;
        policy.allow_empty = self.allow_empty_policy;
        for value in &self.pcr0 {
            policy.allow_image(value).context("--pcr0")?;
        }
        for path in &self.policy {
            policy
                .allow_images_in(&files::read(path)?)
                .with_context(|| format!("--policy {}", path.display()))?;
        }
        for pair in &self.pcr {
            let (index, value) = pair
                .split_once('=')
                .and_then(|(index, value)| Some((index.parse().ok()?, value)))
                .with_context(|| {
                    format!("--pcr: expected N=HEX, with N from 0 to 31, found {pair:?}")
                })?;
            policy.require_pcr(index, value).context("--pcr")?;
        }
        let verifier =
            Verifier::new(policy).context("give --pcr0, --policy or --allow-empty-policy")?;
        let Some(path) = &self.root else {
            return Ok(verifier);
        };
        verifier
            .with_root(&files::read(path)?)
            .with_context(|| format!("--root {}", path.display()))
    }

    pub(crate) fn names_no_pcr(&self) -> bool {
        self.pcr0.is_empty() && self.policy.is_empty() && self.pcr.is_empty()
    }
}
