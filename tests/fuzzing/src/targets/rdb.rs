//! RDB: a value for RESTORE, whose checksum is put right, and a file for `vsockv import`.

use std::iter;

use vsockv_store::rdb::{Input, Version, seal};

use super::check_message;
use crate::Verdict;
use crate::choices::reads;
use crate::local_reply::Reply;
use crate::records::{Flaw, Record, Records, Rules};
use crate::rig::Rig;

const RULES: Rules = Rules {
    record_max_bytes: 1 << 20,
    checks_values: true,
    skips_module_data: true,
};

/// The first byte is the version. What is taken in must come out as a payload that is taken too.
pub(super) fn value(input: &[u8]) -> Verdict {
    let [number, body @ ..] = input else {
        return Verdict::Refused;
    };
    let Ok(version) = Version::new((*number).into()) else {
        return Verdict::Refused;
    };
    let (mut rig, mut payload) = (Rig::new(), body.to_vec());
    let mut owner = rig.connect_owner();
    let mut ask = |words: &[&[u8]]| rig.ask(&mut owner, words);
    seal(&mut payload, version);
    ask(&[b"FUNCTION", b"RESTORE", &payload]);
    if let None | Some(Reply::Error(_)) = ask(&[b"RESTORE", b"k", b"0", &payload]) {
        return Verdict::Refused;
    }
    let mut skipped = Input::new(&body[1..]);
    assert!(skipped.skip_value(body[0], version).is_ok() && skipped.rest().is_empty());
    ask(&[b"XINFO", b"STREAM", b"k", b"FULL"]);
    if let Some(Reply::Bytes(dumped)) = ask(&[b"DUMP", b"k"]) {
        let again = ask(&[b"RESTORE", b"k", b"0", &dumped, b"REPLACE"]);
        assert!(!matches!(again, Some(Reply::Error(text)) if !text.starts_with("OOM")));
    }
    Verdict::Accepted
}

/// The first byte says how to cut it into reads, which must change nothing.
pub(super) fn file(input: &[u8]) -> Verdict {
    let [pattern, bytes @ ..] = input else {
        return Verdict::Refused;
    };
    let whole = records_of([bytes]);
    assert_eq!(whole, records_of(reads(bytes, *pattern)));
    whole.inspect_err(check_message).is_ok().into()
}

fn records_of<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Record>, Flaw> {
    let (mut records, mut all) = (Records::new(RULES), Vec::new());
    for piece in pieces.into_iter().map(Some).chain(iter::once(None)) {
        records.feed(piece.unwrap_or_default());
        while let Some(record) = records.next(piece.is_none())? {
            all.push(record);
        }
    }
    Ok(all)
}

pub(super) fn value_seeds() -> Vec<Vec<u8>> {
    const PAIR: &[u8] = b"\x0c\x0c\0\0\0\x02\0\x81a\x02\x07\x01\xff";
    const OLD_PAIR: &[u8] = b"\x10\x10\0\0\0\x0d\0\0\0\x02\0\0\x01a\x03\xf8\xff";
    const MOMENT: &[u8] = b"\0\x40\x94\x52\xa3\x03\0\0";
    const ID: &[u8] = b"\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x01";
    const NODE: &[u8] = b"\x1d\x1d\0\0\0\x0a\0\x01\x01\0\x01\x01\x01\x81a\x02\0\x01\
        \x02\x01\0\x01\0\x01\x81b\x02\x04\x01\xff";
    #[rustfmt::skip]
    let parts: [&[&[u8]]; _] = [
        &[b"\x09\0\xc3\x05\x10\0a\xe0\x06\0"],
        &[b"\x09\x01\x02\xc0\x07\x01a"],
        &[b"\x09\x03\x02\x01a\x031.5\x01b\xfe"],
        &[b"\x09\x05\x01\x01a", MOMENT],
        &[b"\x09\x09\x07\x01\x01a\x01\0b\xff"],
        &[b"\x09\x0b\x0c\x02\0\0\0\x02\0\0\0\x01\0\x02\0"],
        &[b"\x09\x0c", OLD_PAIR],
        &[b"\x09\x0e\x01", OLD_PAIR],
        &[b"\x0b\x10", PAIR],
        &[b"\x0b\x11", PAIR],
        &[b"\x0b\x12\x02\x01\x01a\x02", PAIR],
        &[b"\x0b\x14", PAIR],
        &[b"\x0c\x18", MOMENT, b"\x02\x01\x01a\x01b\0\x01c\x01d"],
        &[b"\x0c\x19", MOMENT, b"\x16\x16\0\0\0\x03\0\x81a\x02\x07\x01\xf4", MOMENT, b"\x09\xff"],
        &[b"\x50\x16\x01\x01a\x01b", MOMENT],
        &[b"\x09\x0f\x01\x10", ID, NODE, b"\x01\x01\x01\x01\x01g\0\0\0\0"],
        &[
            b"\x0e\x1b\x01\x10", ID, NODE, b"\x01\x01\x01\x01\x01\0\0\x01\x01\x01g\x01\x01\x01\x01",
            ID, MOMENT, b"\x01\x01\x01c", MOMENT, MOMENT, b"\x01", ID, b"\0\x09\x09\0\0\0",
        ],
        &[b"\x0a\xf5\x38#!lua name=l\nredis.register_function('f',function() end)"],
    ];
    parts.map(<[_]>::concat).into()
}

pub(super) fn file_seeds() -> Vec<Vec<u8>> {
    const START: &[u8] = b"\xfa\x01a\xc0\x01\xf7\x09\x02\x01\x05\x01x\0\xfe\x01\xfb\x01\x01\
        \xfd\0\0\0\x7f\xf8\x05";
    let file = |seed: Vec<u8>| {
        let header = format!("\x21REDIS{:04}", seed[0]);
        let name: &[u8] = if seed[1] == 0xf5 { b"" } else { b"\x01k" };
        let end = b"\xff\0\0\0\0\0\0\0\0";
        [header.as_bytes(), START, &seed[1..2], name, &seed[2..], end].concat()
    };
    value_seeds().into_iter().map(file).collect()
}
