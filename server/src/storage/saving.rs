//! Writes a snapshot beside the last one, and then puts it in that one's place.

use std::io::{self, ErrorKind};

use tracing::warn;
use vsockv_store::Snapshot;

use super::Context;
use super::chunks::{Sealer, TEXT_MAX_BYTES};
use super::custody::Custody;
use super::error::is_out_of_reach;
use super::header::{Kind, NEW_SNAPSHOT, log_name, log_numbers};
use super::keys::Key;
use crate::parent::{Lane, Volume};

/// What goes into a snapshot's file, beside the data.
pub(super) struct Envelope<'a> {
    pub(super) custody: &'a Custody,
    pub(super) key: &'a Key,
    pub(super) secrets: &'a [u8],
}

/// Returns the size of the file. It fails with [`ErrorKind::Interrupted`] once `must_yield` says so.
pub(super) fn save(
    context: &Context,
    snapshot: &mut Snapshot,
    envelope: &Envelope<'_>,
    must_yield: impl Fn() -> bool,
) -> io::Result<u64> {
    let mut volume = context.parent.volume(Lane::Snapshot)?;
    (envelope.custody).inspect(&mut volume, context.store.first_needed_log())?;
    let written = write(context, &mut volume, snapshot, envelope, must_yield);
    match &written {
        Ok(_) => {
            if let Err(cause) = remove_logs_before(&mut volume, snapshot.first_log()) {
                warn!("cannot remove the logs that the snapshot replaces: {cause}");
            }
        }
        Err(cause) if is_out_of_reach(cause) => {}
        Err(_) => {
            // The log may need the room.
            drop(volume);
            let _ =
                (context.parent.volume(Lane::Snapshot)).and_then(|mut it| it.remove(NEW_SNAPSHOT));
        }
    }
    written
}

fn write(
    context: &Context,
    volume: &mut Volume,
    snapshot: &mut Snapshot,
    envelope: &Envelope<'_>,
    must_yield: impl Fn() -> bool,
) -> io::Result<u64> {
    volume.open(NEW_SNAPSHOT, 0)?;
    let (mut text, mut sealed, mut file_bytes) = (Vec::new(), Vec::new(), 0);
    let (kind, number) = (Kind::Snapshot, snapshot.first_log());
    let mut sealer = Sealer::begin(envelope.key, kind, envelope.custody.id, number, &mut sealed);
    sealer.seal(envelope.secrets, &mut sealed);
    let mut send = |sealed: &mut Vec<u8>| {
        file_bytes += sealed.len() as u64;
        volume.append(sealed).map(|()| sealed.clear())
    };
    snapshot.write(&context.store, |mut bytes| {
        while let Some(part) = bytes.split_off(..TEXT_MAX_BYTES - text.len()) {
            text.extend_from_slice(part);
            sealer.seal(&text, &mut sealed);
            text.clear();
            send(&mut sealed)?;
            if must_yield() {
                return Err(ErrorKind::Interrupted.into());
            }
        }
        text.extend_from_slice(bytes);
        Ok(())
    })?;
    sealer.seal(&text, &mut sealed);
    sealer.end(&mut sealed);
    send(&mut sealed)?;
    envelope.custody.publish(volume, sealer.salt)?;
    Ok(file_bytes)
}

fn remove_logs_before(volume: &mut Volume, first: u64) -> io::Result<()> {
    let mut replaced = log_numbers(&volume.list()?)
        .into_iter()
        .take_while(|&number| number < first);
    replaced.try_for_each(|number| volume.remove(&log_name(number)))
}
