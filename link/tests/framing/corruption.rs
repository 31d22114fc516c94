//! Damage on the way is detected before any of it is delivered, and garbage never panics.

use std::collections::HashSet;
use std::mem::discriminant;

use fastrand::Rng;
use vsockv_link::{LinkError, Role};

use crate::seeds::{for_each_seed, size_up_to};
use crate::subject::{Seen, Subject, windows};
use crate::wire::*;

/// Four batches of one event each. The last three have the same body, so only their place in the
/// chain tells them apart.
fn batches() -> Vec<Vec<u8>> {
    let mut writer = Writer::default();
    let frames = [open(0), data(0, 20), data(0, 20), data(0, 20)];
    (frames.iter().map(|frame| writer.batch(&frame.encode()))).collect()
}

/// The verdict, and the number of events before it.
fn deliver(bytes: &[u8]) -> (Result<(), LinkError>, usize) {
    let mut acceptor = Subject::new(Role::Acceptor);
    (acceptor.receive_bytes(bytes), acceptor.seen.len())
}

fn error_for_flip_at(offset: usize) -> Result<(), LinkError> {
    Err(if offset < 4 {
        LinkError::BadBatchLength
    } else {
        LinkError::BadChecksum
    })
}

#[test]
fn every_flipped_bit_is_detected() {
    assert_eq!(deliver(&batches().concat()), (Ok(()), 4));
    for (index, batch) in batches().iter().enumerate() {
        for bit in 0..batch.len() * 8 {
            let mut damaged = batches();
            damaged[index][bit / 8] ^= 1 << (bit % 8);
            assert_eq!(
                deliver(&damaged.concat()),
                (error_for_flip_at(bit / 8), index)
            );
        }
    }
}

#[test]
fn flips_throughout_a_full_batch_are_detected() {
    let mut body = [open(0).encode(), data(0, 32_728).encode()].concat();
    body.resize(FULL_BYTES - 8, PADDING);
    let mut batch = Writer::default().batch(&body);
    assert_eq!(deliver(&batch), (Ok(()), 2));
    // The stride is odd, so it reaches every alignment.
    for offset in (0..FULL_BYTES)
        .step_by(37)
        .chain(FULL_BYTES - 16..FULL_BYTES)
    {
        batch[offset] ^= 1 << (offset % 8);
        assert_eq!(deliver(&batch), (error_for_flip_at(offset), 0));
        batch[offset] ^= 1 << (offset % 8);
    }
}

#[test]
fn a_lost_repeated_or_swapped_batch_is_detected() {
    for index in 0..3 {
        let (mut lost, mut repeated, mut swapped) = (batches(), batches(), batches());
        lost.remove(index);
        repeated.insert(index, batches().remove(index));
        swapped.swap(index, index + 1);
        for (damaged, events) in [(lost, index), (repeated, index + 1), (swapped, index)] {
            assert_eq!(
                deliver(&damaged.concat()),
                (Err(LinkError::BadChecksum), events)
            );
        }
    }
}

#[test]
fn a_lost_byte_is_detected() {
    let bytes = batches().concat();
    // A loss in the last batch shows only once more bytes follow.
    for offset in 0..batches()[..3].concat().len() {
        let damaged = [&bytes[..offset], &bytes[offset + 1..]].concat();
        let (verdict, _) = deliver(&damaged);
        let detected = matches!(
            verdict,
            Err(LinkError::BadBatchLength | LinkError::BadChecksum)
        );
        assert!(detected, "{verdict:?} at {offset}");
    }
}

#[test]
fn a_batch_that_failed_its_checksum_keeps_failing() {
    // This one would be right if its body had come twice.
    let (mut writer, body) = (Writer::default(), open(0).encode());
    writer.batch(&body);
    let mut acceptor = Subject::new(Role::Acceptor);
    assert_eq!(
        acceptor.receive_bytes(&writer.batch(&body)),
        Err(LinkError::BadChecksum)
    );
    assert_eq!(acceptor.receive_bytes(&[0]), Err(LinkError::BadChecksum));
}

/// Mostly plausible frames, since pure noise would never get past the first header.
fn garbage(rng: &mut Rng) -> Vec<u8> {
    let stream = if rng.u8(..) == 0 {
        rng.u32(..)
    } else {
        rng.u32(..3)
    };
    let mut bytes = match rng.u8(..16) {
        0 => (0..size_up_to(rng, 2000)).map(|_| rng.u8(..)).collect(),
        1 => open(stream).encode(),
        2 | 3 => bare(rng.u8(..=FAREWELL + 1), stream).encode(),
        4..=6 => credit(rng.u8(STREAM_CREDIT..=LINK_CREDIT), stream, rng.u32(..200)).encode(),
        7 => [bare(CLOSE, stream).encode(), open(stream).encode()].concat(),
        _ => data(stream, size_up_to(rng, 700)).encode(),
    };
    if rng.u8(..16) == 0 {
        let offset = size_up_to(rng, bytes.len()) - 1;
        bytes[offset] = rng.u8(..);
    }
    bytes
}

/// Feeds garbage to a side that uses its streams meanwhile, until it gives up.
fn first_error(rng: &mut Rng) -> Option<LinkError> {
    let role = if rng.bool() {
        Role::Dialer
    } else {
        Role::Acceptor
    };
    let mut subject = Subject::with(role, windows(1024, 1024), windows(1024, 1024));
    match role {
        Role::Dialer => (0..3).for_each(|_| _ = subject.open()),
        Role::Acceptor => drop(subject.accept(&[open(0), open(1), open(2)])),
    }
    for _ in 0..100 {
        if let Err(error) = subject.receive_body(&garbage(rng)) {
            subject.link.say_farewell(&error.to_string());
            assert_eq!(
                subject.flush().pop().map(|frame| frame.kind),
                Some(FAREWELL)
            );
            return Some(error);
        }
        if let [Seen::Data(id, bytes)] = &std::mem::take(&mut subject.seen)[..] {
            subject.link.release(*id, rng.usize(..=bytes.len()));
            let count = bytes.len().min(subject.link.sendable(*id));
            subject.link.send(*id, &bytes[..count]);
            if rng.u8(..16) == 0 {
                subject.link.close(*id);
            }
        }
        subject.flush();
    }
    None
}

#[test]
fn garbage_under_a_valid_checksum_never_panics() {
    let mut errors = HashSet::new();
    let usual = for_each_seed(10_000, |mut rng| {
        errors.extend(first_error(&mut rng).as_ref().map(discriminant));
    });
    // All that a few frames can cause, or the garbage does not reach far enough.
    assert!(
        !usual || errors.len() == 9,
        "{} kinds of error",
        errors.len()
    );
}
