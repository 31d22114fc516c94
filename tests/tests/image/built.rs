//! The image as `.ci/image` built and unpacked it.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

pub(crate) struct Image(PathBuf);

impl Image {
    pub(crate) fn locate() -> Result<Self> {
        let remedy = "run `.ci/image FOLDER`, and set VSOCKV_IMAGE to that folder";
        let folder = env::var_os("VSOCKV_IMAGE").context(remedy)?;
        Ok(Self(fs::canonicalize(folder).context(remedy)?))
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.0.join("root")
    }

    pub(crate) fn files(&self) -> Result<Vec<PathBuf>> {
        fs::read_dir(self.root())?
            .map(|file| Ok(file?.path()))
            .collect()
    }

    /// The image's CMD. It listens on VSOCK, so only a guest may run it.
    pub(crate) fn command(&self) -> Result<Vec<String>> {
        let lines = fs::read_to_string(self.0.join("cmd"))?;
        Ok(lines.trim_end().lines().map(str::to_owned).collect())
    }

    pub(crate) fn password(&self, user: &str) -> Result<String> {
        Ok(fs::read_to_string(self.0.join(format!("{user}.password")))?)
    }
}
