//! Reads the snapshot and the logs after it. No file is changed until all have been found sound.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use tracing::warn;
use vsockv_store::{LoadError, Loader, Position, StoreId};
use zeroize::Zeroizing;

use super::chunks::{Opener, is_all_zeros};
use super::custody::Custody;
use super::header::{Header, Kind, SNAPSHOT, Salt, log_name, log_numbers};
use super::keys::{Key, Secret, Source, random};
use super::secrets::Secrets;
use super::{Context, Fault};
use crate::parent::{Lane, Volume};

/// The number of a new store's first log.
const FIRST_LOG: u64 = 1;

/// What is needed to go on from the loaded data.
pub(super) struct Loaded {
    pub(super) custody: Custody,
    pub(super) tls_identity: Option<Zeroizing<Vec<u8>>>,
    /// There were no files.
    pub(super) is_new: bool,
}

struct Reading<'a> {
    context: &'a Context,
    loader: Loader<'a>,
    id: StoreId,
    key: Arc<Key>,
    secrets: Secrets,
    /// That of the snapshot, unless the store is new.
    salt: Option<Salt>,
    /// The logs that have been applied.
    logs: std::ops::Range<u64>,
    /// Of the snapshot, and of those logs.
    sizes: [u64; 2],
}

/// `given` is the owner's key.
pub(super) fn load(
    context: &Context,
    source: &Source,
    given: Option<&Secret>,
    minimum: Option<Position>,
) -> Result<Loaded, Fault> {
    // Having both lanes means that nothing which an earlier run has asked for is still to happen.
    let _other_lane = context.parent.volume(Lane::Snapshot)?;
    let mut volume = context.parent.volume(Lane::Log)?;
    let files = volume.list()?;
    let logs = log_numbers(&files);
    let mut reading = if files.iter().any(|(name, _)| name == SNAPSHOT) {
        let read = Reading::of_snapshot(context, &mut volume, source, given);
        read.map_err(|fault| fault.in_file(SNAPSHOT))?
    } else if logs.is_empty() {
        Reading::new(context, random(), source.key(None, given)?, FIRST_LOG)
    } else {
        return Err(Fault::Missing.in_file(SNAPSHOT));
    };
    let first = reading.logs.start;
    for &number in logs.iter().filter(|&&number| number >= first) {
        reading.follow(&mut volume, number, &logs)?;
    }
    (minimum.map_or(Ok(()), |it| reading.loader.check(it))).map_err(Fault::Rollback)?;

    // From the last on, so that a crash here leaves no gap.
    for &number in logs.iter().rev().filter(|it| !reading.logs.contains(it)) {
        volume.remove(&log_name(number))?;
    }
    // A crash may have left it unsynced, and the next log will rely on all of it.
    let latest = reading.logs.clone().next_back().map(log_name);
    if let Some((name, size)) = files.iter().find(|(name, _)| Some(name) == latest.as_ref()) {
        volume.open(name, *size).and_then(|()| volume.sync())?;
    }
    let custody = Custody::new(reading.id, reading.key, reading.salt, reading.logs.end);
    (reading.loader).finish(&random::<32>(), reading.logs, reading.sizes)?;
    Ok(Loaded {
        custody,
        tls_identity: reading.secrets.tls_identity,
        is_new: reading.salt.is_none(),
    })
}

impl<'a> Reading<'a> {
    fn new(context: &'a Context, id: StoreId, key: Arc<Key>, first_log: u64) -> Self {
        Self {
            context,
            loader: Loader::new(&context.store, id, context.clock.now()),
            id,
            key,
            secrets: Secrets::default(),
            salt: None,
            logs: first_log..first_log,
            sizes: [0; 2],
        }
    }

    fn of_snapshot(
        context: &'a Context,
        volume: &mut Volume,
        source: &Source,
        given: Option<&Secret>,
    ) -> Result<Self, Fault> {
        // KMS may take longer than a reader is waited for.
        let header = Header::read(&mut volume.read(SNAPSHOT)?)?;
        if header.kind != Kind::Snapshot {
            return Err(Fault::Misnamed);
        }
        let key = source.key(Some(&header.wrapped_key), given)?;
        let mut file = volume.read(SNAPSHOT)?;
        // If this one differs, no chunk opens.
        Header::read(&mut file)?;
        let mut opener = Opener::new(file, &header, &[&key])?;
        let mut reading = Self::new(context, header.store, key, header.number);
        let offset = opener.offset();
        let secrets = Secrets::decode(opener.next()?.ok_or(Fault::Cut(offset))?);
        (reading.secrets, reading.salt) = (secrets.ok_or(LoadError::Misfit)?, Some(header.salt));
        if !reading.feed(&mut opener)? {
            return Err(Fault::Cut(opener.offset()));
        }
        if reading.loader.end_file() {
            return Err(LoadError::Misfit.into());
        }
        reading.sizes[0] = opener.offset();
        match opener.next() {
            Ok(None) => Ok(reading),
            Err(Fault::Io(cause)) => Err(cause.into()),
            _ => Err(Fault::Overlong),
        }
    }

    /// Returns whether it came to an empty chunk, rather than to the end of the file.
    fn feed(&mut self, opener: &mut Opener<impl Read>) -> Result<bool, Fault> {
        while let Some(text) = opener.next()? {
            if text.is_empty() {
                return Ok(true);
            }
            if self.context.store.has_storage_ended() {
                return Err(
                    io::Error::new(ErrorKind::ConnectionAborted, "the server is stopping").into(),
                );
            }
            self.loader.feed(text)?;
        }
        Ok(false)
    }

    /// Applies a log, unless it has never counted as stored. Any later one that has then shows a gap.
    fn follow(&mut self, volume: &mut Volume, number: u64, all: &[u64]) -> Result<(), Fault> {
        let name = log_name(number);
        let outcome = self.read_log(&mut volume.read(&name)?, number);
        let flaw = match outcome {
            Ok(true) => return Ok(()),
            Ok(false) => "goes on from a snapshot that is not there",
            Err(Fault::Cut(_)) => "is torn before its first record",
            Err(Fault::NotOurs) if is_all_zeros(&mut volume.read(&name)?)? => "holds only zeros",
            Err(Fault::Load(LoadError::Gap { .. })) if !all.contains(&self.logs.end) => {
                return Err(Fault::Missing.in_file(&log_name(self.logs.end)));
            }
            Err(fault) => return Err(fault.in_file(&name)),
        };
        warn!("{name} {flaw}, as after a crash; it is left out");
        Ok(())
    }

    /// It is [`Fault::Cut`] only before its first record.
    fn read_log(&mut self, file: &mut impl Read, number: u64) -> Result<bool, Fault> {
        let header = Header::read(file)?;
        if header.store != self.id {
            return Err(Fault::Foreign);
        }
        if (header.kind, header.number) != (Kind::Log, number) {
            return Err(Fault::Misnamed);
        }
        let earlier_key = self.secrets.earlier_key.iter();
        let keys = Vec::from_iter(earlier_key.chain([&*self.key]));
        let mut opener = Opener::new(file, &header, &keys)?;
        let offset = opener.offset();
        if !self
            .loader
            .begin_log(opener.next()?.ok_or(Fault::Cut(offset))?)?
        {
            return Ok(false);
        }
        let is_torn = match self.feed(&mut opener) {
            Ok(false) => false,
            Ok(true) => return Err(LoadError::Misfit.into()),
            Err(Fault::Cut(_)) => true,
            Err(fault) => return Err(fault),
        };
        if self.loader.end_file() || is_torn {
            warn!(
                "{} has a torn tail, as after a crash; it is read up to its last whole record",
                log_name(number)
            );
        }
        self.logs.end = number + 1;
        self.sizes[1] += opener.offset();
        Ok(true)
    }
}
