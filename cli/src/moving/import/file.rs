//! Imports a file, which it reads twice.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::records::{Flaw, Record, Records, Rules};
use super::target::Target;
use crate::moving::progress::Progress;
use crate::moving::sum::Sum;
use crate::moving::wire::BUFFER_BYTES;

pub(super) struct Opened<'a> {
    file: File,
    path: &'a Path,
    bytes: u64,
}

pub(super) fn open(path: &Path) -> Result<Opened<'_>> {
    let open = || {
        let facts = path.metadata()?;
        ensure!(facts.is_file(), "it is read twice, so it must be a file");
        let (file, bytes) = (File::open(path)?, facts.len());
        Ok(Opened { file, path, bytes })
    };
    open().with_context(|| format!("cannot read {}", path.display()))
}

pub(super) async fn import(mut file: Opened<'_>, rules: Rules, target: &mut Target) -> Result<()> {
    let checking = Rules {
        checks_values: true,
        ..rules
    };
    let check = async |record| match record {
        Record::Key(key) => target.check(&key).await,
        _ => Ok(()),
    };
    let had_checksum = file.pass("checking", checking, check).await?;
    target.settle().await?;
    let load = async |record| target.load(record).await;
    file.pass("importing", rules, load).await?;
    if !had_checksum {
        target.warn("the file has no checksum, so damage may have gone unnoticed".into());
    }
    Ok(())
}

impl Opened<'_> {
    /// Shows `visit` every record, and returns whether the file has a checksum.
    async fn pass(
        &mut self,
        verb: &'static str,
        rules: Rules,
        mut visit: impl AsyncFnMut(Record) -> Result<()>,
    ) -> Result<bool> {
        let (path, mut progress) = (self.path, Progress::start(verb, Some(self.bytes)));
        let cannot_read = || format!("cannot read {}", path.display());
        let (mut records, mut buffer) = (Records::new(rules), vec![0; BUFFER_BYTES]);
        self.file.rewind().with_context(cannot_read)?;
        loop {
            let count = self.file.read(&mut buffer).with_context(cannot_read)?;
            records.feed(&buffer[..count]);
            while let Some(record) = records.next(count == 0).map_err(|it| self.explain(it))? {
                visit(record).await?;
            }
            progress.add_bytes(count);
            if count == 0 {
                return Ok(records.had_checksum());
            }
        }
    }

    /// One changed byte can look like any flaw.
    fn explain(&mut self, flaw: Flaw) -> anyhow::Error {
        let may_mislead = matches!(
            flaw,
            Flaw::Record(..) | Flaw::ModuleData(_) | Flaw::TooLarge(_)
        );
        let is_damaged =
            may_mislead && self.sum().is_ok_and(|it| !it.is_right() && !it.is_absent());
        let path = self.path.display();
        match is_damaged {
            true => anyhow!("{path} is damaged or cut short, since its checksum is wrong: {flaw}"),
            false => anyhow!("{path}: {flaw}"),
        }
    }

    fn sum(&mut self) -> io::Result<Sum> {
        let (mut sum, mut buffer) = (Sum::default(), vec![0; BUFFER_BYTES]);
        self.file.rewind()?;
        while let count @ 1.. = self.file.read(&mut buffer)? {
            sum.update(&buffer[..count]);
        }
        Ok(sum)
    }
}
