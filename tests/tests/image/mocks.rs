//! A folder in which the deployment scripts find stand-ins for the programs that they run.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use vsockv_tests::{PATIENCE, Process};

use crate::source;

pub(crate) struct Mocks(TempDir);

impl Mocks {
    pub(crate) fn new() -> Result<Self> {
        let mocks = Self(TempDir::new()?);
        fs::create_dir(mocks.path("bin"))?;
        for tool in ["bin/docker", "bin/nitro-cli", "bin/vsockv-shim"] {
            symlink(source("tests/tests/image/mock.sh"), mocks.path(tool))?;
        }
        Ok(mocks)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.path(name))?)
    }

    /// Starts a script of `deploy/`. Bash traces it, so its log shows every command's arguments.
    pub(crate) fn spawn(&self, script: &str, arguments: &[&str]) -> Result<Process> {
        self.spawn_with(&[], script, arguments)
    }

    /// The same, with these variables.
    pub(crate) fn spawn_with(
        &self,
        variables: &[(&str, &str)],
        script: &str,
        arguments: &[&str],
    ) -> Result<Process> {
        let path = format!("{}:{}", self.path("bin").display(), env::var("PATH")?);
        let mut bash = Command::new("bash");
        bash.current_dir(&self.0).env_clear().env("PATH", path);
        bash.envs(variables.iter().copied());
        Process::spawn(
            bash.arg("-x")
                .arg(source("deploy").join(script))
                .args(arguments),
        )
    }

    pub(crate) fn deploy(&self, arguments: &[&str]) -> Result<String> {
        self.spawn("vsockv-deploy", arguments)?
            .wait_for_success(PATIENCE)
    }

    /// Fails unless `vsockv-deploy` fails and gives `reason`.
    pub(crate) fn refuses(&self, arguments: &[&str], reason: &str) -> Result<()> {
        let script = self.spawn("vsockv-deploy", arguments)?;
        ensure!(
            !script.wait_for_exit(PATIENCE)?.success(),
            "{arguments:?} worked"
        );
        let said = script.log_lines(reason)?;
        ensure!(
            said.iter().any(|line| !line.starts_with('+')),
            "no {reason:?} for {arguments:?}"
        );
        Ok(())
    }
}
