//! The flags of the commands that log in, and the connection that they give.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use tokio::time::timeout;
use vsockv_client::dial::{Dialer, Stream};
use zeroize::Zeroizing;

use crate::upstream::{Upstream, with_remedy};
use crate::{exchange, files};

#[derive(clap::Args)]
pub(crate) struct Login {
    #[command(flatten)]
    user: User,
    #[command(flatten)]
    pub(crate) upstream: Upstream,
}

#[derive(clap::Args)]
pub(crate) struct User {
    /// The user to log in as [default: default]
    #[arg(long, value_name = "NAME", requires = "password_file")]
    user: Option<String>,
    /// A file with that user's password as its only line
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
}

/// A user whose file has been read.
pub(crate) struct Credentials<'a> {
    name: &'a str,
    password: Option<Zeroizing<String>>,
}

/// A login whose files have been read. All its connections end in one boot.
pub(crate) struct Account<'a> {
    credentials: Credentials<'a>,
    dialer: Dialer,
    patience: Duration,
}

impl Login {
    /// Reads each file once, since it may be a pipe.
    pub(crate) fn account(&self) -> anyhow::Result<Account<'_>> {
        Ok(Account {
            credentials: self.user.credentials()?,
            dialer: self.upstream.dialer()?,
            patience: self.upstream.timeout(),
        })
    }
}

impl User {
    pub(crate) fn credentials(&self) -> anyhow::Result<Credentials<'_>> {
        let file = self.password_file.as_ref();
        let password = file.map(|path| files::read_password("--password-file", path));
        Ok(Credentials {
            name: self.user.as_deref().unwrap_or("default"),
            password: password.transpose()?,
        })
    }
}

impl Account<'_> {
    /// A proved stream that is logged in, and on which the server owes nothing.
    pub(crate) async fn connect(&self) -> anyhow::Result<Stream> {
        let mut stream = self.dialer.dial().await.map_err(with_remedy)?;
        self.credentials.log_in(&mut stream, self.patience).await?;
        Ok(stream)
    }
}

impl Credentials<'_> {
    /// `stream` has been proved.
    pub(crate) async fn log_in(
        &self,
        stream: &mut Stream,
        patience: Duration,
    ) -> anyhow::Result<()> {
        let request: &[&str] = match &self.password {
            Some(password) => &["AUTH", self.name, password],
            None => &["PING"],
        };
        let answer = timeout(patience, exchange::ask(stream, request)).await;
        let Err(error) = answer.context("no answer to the login; raise --timeout")?? else {
            return Ok(());
        };
        let remedy = match exchange::code(&error) {
            // PING only shows whether a password is needed.
            "NOPERM" | "BUSY" | "MISCONF" if self.password.is_none() => return Ok(()),
            "NOAUTH" => "; give --password-file, and --user unless it is `default`",
            "WRONGPASS" => "; check --user and --password-file",
            "LOADING" => "; try again later, or run `vsockv unlock` if it waits for its key",
            _ => "",
        };
        let error = error.trim_end_matches('.');
        Err(anyhow!("cannot log in: {error}{remedy}"))
    }
}
