//! One deployment: an image, a key under the policy of `deploy/kms`, and a parent with a disk.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use vsockv_tests::kms::{Credentials, StandIn};
use vsockv_tests::programs::output_of;
use vsockv_tests::server::flag_value;
use vsockv_tests::storage::{ALWAYS, Disk, is_loaded};
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Client, PATIENCE, Server, Shim, wait_until};

pub(crate) const ADMINISTRATOR: &str = "arn:stand-in:iam::111122223333:role/administrator";
pub(crate) const PARENT: &str = "arn:stand-in:iam::111122223333:role/parent";
pub(crate) const CONTEXT: &str = "orders";

/// The PCR0 of an image, by a hex digit.
pub(crate) fn pcr0(image: char) -> String {
    image.to_string().repeat(96)
}

pub(crate) fn script(arguments: &[&str]) -> Result<String> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy/kms/vsockv-kms");
    output_of(Command::new(script).args(arguments))
}

/// What the script prints for these images.
pub(crate) fn policy(context: &str, images: &[char]) -> Result<Value> {
    let release = |&image: &char| {
        let folder = TempDir::new()?;
        let measurements = json!({ "Measurements": { "PCR0": pcr0(image) } });
        fs::write(
            folder.path().join("measurements.json"),
            format!("{measurements:#}"),
        )?;
        Ok(folder)
    };
    let releases = images.iter().map(release).collect::<Result<Vec<_>>>()?;
    let mut arguments = vec!["policy", ADMINISTRATOR, PARENT, context];
    arguments.extend(releases.iter().filter_map(|folder| folder.path().to_str()));
    Ok(serde_json::from_str(&script(&arguments)?)?)
}

/// A statement that lets anyone do anything.
pub(crate) fn open_door() -> Value {
    json!({ "Effect": "Allow", "Principal": "*", "Action": "kms:*", "Resource": "*" })
}

pub(crate) fn open_policy() -> Value {
    json!({ "Version": "2012-10-17", "Statement": [open_door()] })
}

pub(crate) struct Site {
    pub(crate) kms: StandIn,
    pub(crate) arn: String,
    pub(crate) attester: Simulation,
    pub(crate) disk: Disk,
    folder: TempDir,
}

/// A server and its shim. Dropping it kills both.
pub(crate) struct Boot {
    pub(crate) server: Server,
    pub(crate) shim: Shim,
}

impl Site {
    /// The image is `a`, and the policy lists it.
    pub(crate) fn new() -> Result<Self> {
        let attester = Simulation::new()?;
        let kms = StandIn::start(attester.path("root.pem"))?;
        let policy = policy(CONTEXT, &['a'])?;
        let arn = kms.state().service.create_key(policy);
        let site = Self {
            kms,
            arn,
            attester,
            disk: Disk::new()?,
            folder: TempDir::new()?,
        };
        site.install_image('a')?;
        site.give_shim(&site.kms.issue(PARENT))?;
        Ok(site)
    }

    pub(crate) fn install_image(&self, image: char) -> Result<()> {
        Ok(fs::write(self.attester.path("pcr0"), pcr0(image))?)
    }

    pub(crate) fn put_policy(&self, policy: Value) -> Result<()> {
        let keys = &mut self.kms.state().service.keys;
        keys.get_mut(&self.arn).context("no such key")?.policy = policy;
        Ok(())
    }

    pub(crate) fn credentials_file(&self) -> PathBuf {
        self.folder.path().join("credentials")
    }

    /// The file changes at once, since a running shim may be reading it.
    pub(crate) fn give_shim(&self, credentials: &Credentials) -> Result<()> {
        let draft = self.folder.path().join("draft");
        fs::write(&draft, credentials.to_json())?;
        Ok(fs::rename(draft, self.credentials_file())?)
    }

    /// The calls that KMS has had since this was last asked.
    pub(crate) fn calls(&self) -> Vec<String> {
        std::mem::take(&mut self.kms.state().calls)
    }

    /// The server's flags. Those in `own` replace the site's.
    pub(crate) fn server_flags(&self, own: &[&str]) -> Vec<String> {
        let mut flags = Vec::from_iter(ALWAYS.iter().chain(own).map(|&flag| flag.to_owned()));
        let attestation = format!("simulated:{}", self.attester.path("").display());
        for (name, value) in [
            ("--workers", "1".into()),
            ("--attestation", attestation),
            ("--seal-key", format!("kms:{}", self.arn)),
            ("--kms-endpoint", self.kms.endpoint()),
            (
                "--kms-ca-cert-file",
                self.kms.ca_file().display().to_string(),
            ),
            ("--kms-context", CONTEXT.into()),
        ] {
            if flag_value(own, name).is_none() {
                flags.extend([name.to_owned(), value]);
            }
        }
        flags
    }

    pub(crate) fn start_server(&self, own: &[&str]) -> Result<Server> {
        let flags = self.server_flags(own);
        Server::start_with(&Vec::from_iter(flags.iter().map(String::as_str)))
    }

    /// A shim with the disk, and no way out but what `egress` gives it.
    pub(crate) fn start_shim(&self, server: &Server, egress: &[&str]) -> Result<Shim> {
        let directory = format!("--dir={}", self.disk.directory().display());
        Shim::start(server.address(), &[&[&directory[..]], egress].concat())
    }

    pub(crate) fn allowing_kms(&self) -> String {
        format!("--allow-egress={}", self.kms.endpoint())
    }

    pub(crate) fn reading_credentials(&self) -> String {
        format!(
            "--aws-credentials=file:{}",
            self.credentials_file().display()
        )
    }

    /// Starts both programs, and does not wait for the data.
    pub(crate) fn boot(&self, server_flags: &[&str]) -> Result<Boot> {
        let server = self.start_server(server_flags)?;
        let egress = [self.allowing_kms(), self.reading_credentials()];
        let shim = self.start_shim(&server, &[&egress[0], &egress[1]])?;
        Ok(Boot { server, shim })
    }

    /// Boots, writes one key durably, and crashes.
    pub(crate) fn store_data(&self, server_flags: &[&str]) -> Result<()> {
        let boot = self.boot(server_flags)?;
        loaded(&boot.server)?.check(&["SET", "colour", "teal"], "+OK\r\n")
    }

    /// Boots, and fails unless that key is there.
    pub(crate) fn check_data(&self, server_flags: &[&str]) -> Result<Boot> {
        let boot = self.boot(server_flags)?;
        loaded(&boot.server)?.check(&["GET", "colour"], "$4\r\nteal\r\n")?;
        Ok(boot)
    }

    /// Boots, and fails unless the server exits, gives `cause`, and has changed no file.
    pub(crate) fn check_refusal(&self, server_flags: &[&str], cause: &str) -> Result<()> {
        let files = self.disk.files()?;
        let Boot {
            server,
            shim: _shim,
        } = self.boot(server_flags)?;
        ensure!(server.process.wait_for_exit(PATIENCE)?.code() == Some(1));
        server.process.wait_for_log(cause)?;
        ensure!(self.disk.files()? == files, "the files have changed");
        Ok(())
    }
}

/// A client, once the data is loaded.
pub(crate) fn loaded(server: &Server) -> Result<Client> {
    let mut client = server.client()?;
    wait_until("the data to be loaded", || is_loaded(&mut client))
        .with_context(|| server.process.log_tail())?;
    Ok(client)
}

/// Fails unless the server gives `cause`, and goes on waiting.
pub(crate) fn check_waiting(server: &Server, cause: &str) -> Result<()> {
    server.process.wait_for_log(cause)?;
    if is_loaded(&mut server.client()?)? {
        bail!("it serves, although {cause}");
    }
    Ok(())
}
