//! The flags of the commands that log in, and the connection that they give.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use tokio::time::timeout;
use vsockv_client::dial::{Dialer, Stream};
use zeroize::Zeroizing;

use crate::upstream::{Upstream, with_remedy};
use crate::{exchange, files};

#[derive(clap::Args)]
pub(crate) struct Login {
    /// The user to log in as [default: default]
    #[arg(long, value_name = "NAME", requires = "password_file")]
    user: Option<String>,
    /// A file with that user's password as its only line
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) upstream: Upstream,
}

/// A login whose files have been read. All its connections end in one boot.
pub(crate) struct Account<'a> {
    flags: &'a Login,
    dialer: Dialer,
    password: Option<Zeroizing<String>>,
}

impl Login {
    /// Reads each file once, since it may be a pipe.
    pub(crate) fn account(&self) -> anyhow::Result<Account<'_>> {
        let file = self.password_file.as_ref();
        let password = file.map(|path| files::read_password("--password-file", path));
        Ok(Account {
            flags: self,
            password: password.transpose()?,
            dialer: self.upstream.dialer()?,
        })
    }
}

impl Account<'_> {
    /// A proved stream that is logged in, and on which the server owes nothing.
    pub(crate) async fn connect(&self) -> anyhow::Result<Stream> {
        let mut stream = self.dialer.dial().await.map_err(with_remedy)?;
        let user = self.flags.user.as_deref().unwrap_or("default");
        let request: &[&str] = match &self.password {
            Some(password) => &["AUTH", user, password],
            None => &["PING"],
        };
        let asking = exchange::ask(&mut stream, request);
        let answer = timeout(self.flags.upstream.timeout(), asking).await;
        let Err(error) = answer.context("no answer to the login; raise --timeout")?? else {
            return Ok(stream);
        };
        let remedy = match exchange::code(&error) {
            // PING only shows whether a password is needed.
            "NOPERM" | "BUSY" | "MISCONF" if self.password.is_none() => return Ok(stream),
            "NOAUTH" => "; give --password-file, and --user unless it is `default`",
            "WRONGPASS" => "; check --user and --password-file",
            "LOADING" => "; try again later, or run `vsockv unlock` if it waits for its key",
            _ => "",
        };
        let error = error.trim_end_matches('.');
        Err(anyhow!("cannot log in: {error}{remedy}"))
    }
}
