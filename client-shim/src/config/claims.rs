//! What only one route may have.

use std::path::{Path, PathBuf};

use vsockv_link::Address;

use super::Mistake;
use super::section::Section;
use crate::Options;

#[derive(PartialEq)]
enum Claim {
    /// An address that the shim listens on or connects to. A route that led to another's listener,
    /// or to another's server, would put its clients' data where they do not expect it.
    Address(Address),
    Directory(PathBuf),
}

/// Each with the line that has made it. A listener that repeats in another spelling fails later,
/// when it is bound.
#[derive(Default)]
pub(super) struct Claims(Vec<(Claim, Option<usize>)>);

impl Claims {
    pub(super) fn route(
        &mut self,
        options: &Options,
        section: &Section<'_>,
        resolve: fn(&Path) -> PathBuf,
    ) -> Result<(), Mistake> {
        self.listener(Some(&options.listen), section.line_of("listen"))?;
        let upstream = Claim::Address(options.upstream.clone());
        self.add(upstream, section.line_of("upstream"))?;
        let directory = options
            .directory
            .as_deref()
            .map(resolve)
            .map(Claim::Directory);
        directory.map_or(Ok(()), |it| self.add(it, section.line_of("dir")))
    }

    pub(super) fn listener(
        &mut self,
        address: Option<&Address>,
        line: Option<usize>,
    ) -> Result<(), Mistake> {
        match address {
            None | Some(Address::Tcp { port: 0, .. }) => Ok(()),
            Some(address) => self.add(Claim::Address(address.clone()), line),
        }
    }

    fn add(&mut self, claim: Claim, line: Option<usize>) -> Result<(), Mistake> {
        let Some(&(_, other)) = self.0.iter().find(|(known, _)| *known == claim) else {
            self.0.push((claim, line));
            return Ok(());
        };
        let other = other.unwrap_or_default();
        let cause = match claim {
            Claim::Address(address) => format!(
                "line {other} has the address {address} too; give each listener and each server its own"
            ),
            Claim::Directory(path) => format!(
                "line {other} has the directory {} too; give each route its own",
                path.display()
            ),
        };
        Err(Mistake { line, cause })
    }
}

/// Follows the symbolic links in as much of a path as exists. Otherwise two routes could race for
/// one directory's lock, and either server get its files.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let real = |start: &Path| {
        Some(
            start
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(start).ok()?),
        )
    };
    path.ancestors()
        .find_map(real)
        .unwrap_or_else(|| path.clone())
}
