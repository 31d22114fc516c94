//! A vsockv server that somebody else started, behind a shim of our own.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use vsockv_tests::client::info_field;
use vsockv_tests::tls::Pinned;
use vsockv_tests::{Address, Client, Process, Shim, wait_until};

use super::{Contender, CpuTimes, Deployment, Site, check_no_link_was_lost};
use crate::options::{Access, Plan};

/// The server decides how many links there are, so they count as complete after this long
/// without a new one.
const LINKS_SETTLE_TIME: Duration = Duration::from_millis(500);

pub(crate) struct Enclave {
    upstream: String,
    shim: Shim,
    ca: Option<Pinned>,
    password: Option<String>,
    access: Access,
}

impl Enclave {
    pub(crate) fn new(plan: &Plan, upstream: String, access: Access) -> Result<Self> {
        eprintln!(
            "warning: this writes keys named memtier-N to database 0 of {upstream}, replaces \
             any of those names, and leaves them there"
        );
        let shim = Shim::start(&upstream, &plan.shim_flags())?;
        shim.wait_for_links(1).with_context(|| {
            format!("no link came up; does a vsockv server listen on {upstream}?")
        })?;
        wait_until("the shim to open all its links", || {
            let opened = shim.links_opened()?;
            sleep(LINKS_SETTLE_TIME);
            Ok(shim.links_opened()? == opened)
        })?;
        let attest = |flags: &str| {
            Pinned::attested(shim.address(), &Vec::from_iter(flags.split_whitespace()))
        };
        let read = |file| fs::read_to_string(file).context("cannot read --password-file");
        let password = access.password_file.as_ref().map(read).transpose()?;
        let password = password.map(|text| text.trim_end().to_owned());
        ensure!(
            !password.as_ref().is_some_and(|text| text.contains(' ')),
            "a password with a space is not supported: give the benchmark a user of its own"
        );
        let enclave = Self {
            ca: access.attest.as_deref().map(attest).transpose()?,
            upstream,
            shim,
            password,
            access,
        };
        ((&enclave)
            .client()
            .and_then(|mut client| client.check(&["PING"], "+PONG\r\n")))
        .context("cannot get in; a production image needs --attest and --password-file")?;
        Ok(enclave)
    }
}

impl Site for Enclave {
    const NAME: &'static str = "enclave";
    const TITLE: &'static str = "Speed of a running vsockv server";
    const CONTENDERS: &'static [Contender] = &[Contender::Vsockv];

    fn method(&self) -> String {
        format!(
            "The server was already running at `{}`, and kept its keys from turn to turn. Nothing \
             is pinned. Server CPU is what `INFO cpu` reports. The machine and the build named \
             here are those of memtier and the shim.",
            self.upstream
        )
    }

    fn deploy(&self, _: Contender) -> Result<Box<dyn Deployment + '_>> {
        Ok(Box::new(self))
    }
}

impl Deployment for &Enclave {
    fn address(&self) -> &Address {
        self.shim.address()
    }

    fn ca(&self) -> Option<&Pinned> {
        self.ca.as_ref()
    }

    fn login(&self) -> Option<String> {
        Some(format!("{}:{}", self.access.user, self.password.as_ref()?))
    }

    fn client(&self) -> Result<Client> {
        let mut client = match &self.ca {
            Some(ca) => {
                Client::connect_tls(self.address(), ca.config(None)?, &self.access.tls_name)?
            }
            None => self.shim.client()?,
        };
        if let Some(password) = &self.password {
            // Not `check`, whose error would show the password.
            let reply = client.call(&["AUTH", &self.access.user, password])?;
            ensure!(
                reply == b"+OK\r\n",
                "the login got {}",
                reply.escape_ascii()
            );
        }
        Ok(client)
    }

    fn shim(&self) -> Option<&Process> {
        Some(&self.shim.process)
    }

    fn cpu_times(&self) -> Result<CpuTimes> {
        let info = self.client()?.query(&["INFO", "cpu"])?;
        let system: f64 = info_field(info.text()?, "used_cpu_sys")?;
        let user: f64 = info_field(info.text()?, "used_cpu_user")?;
        let inside = Duration::try_from_secs_f64(system + user)?;
        Ok(CpuTimes {
            inside,
            outside: Some(self.shim.process.cpu_time()?),
        })
    }

    fn finish(&self) -> Result<()> {
        check_no_link_was_lost(&self.shim.process)
    }
}
