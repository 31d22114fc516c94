//! The `#!` line that a script may start with and a library must, and the flags of both.

use super::{Message, message};
use crate::resp::Words;

const FLAG_NAMES: [&str; 5] = [
    "no-writes",
    "allow-oom",
    "allow-stale",
    "no-cluster",
    "allow-cross-slot-keys",
];

/// What a script or a function declares about itself.
#[derive(Clone, Copy, Default)]
pub(crate) struct ScriptFlags([bool; FLAG_NAMES.len()]);

impl ScriptFlags {
    /// Returns false if there is no such flag.
    pub(super) fn add(&mut self, name: &[u8]) -> bool {
        let index = FLAG_NAMES.iter().position(|known| known.as_bytes() == name);
        index.map(|index| self.0[index] = true).is_some()
    }

    pub(crate) fn forbids_writes(self) -> bool {
        self.0[0]
    }

    /// Whether it is refused while memory is full.
    pub(crate) fn needs_room(self) -> bool {
        !self.forbids_writes() && !self.0[1]
    }

    pub(crate) fn forbids_cluster(self) -> bool {
        self.0[3]
    }

    pub(crate) fn may_cross_slots(self) -> bool {
        self.0[4]
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        let flags = FLAG_NAMES.into_iter().zip(self.0);
        flags.filter_map(|(name, is_set)| is_set.then_some(name))
    }
}

/// The Lua of `source`. The end of a `#!` line stays, so that lines keep their numbers.
pub(super) fn body(source: &[u8]) -> &[u8] {
    &source[first_line(source).map_or(0, <[u8]>::len)..]
}

fn first_line(source: &[u8]) -> Option<&[u8]> {
    let mut bytes = source.strip_prefix(b"#!")?.iter();
    let length = bytes.position(|&byte| byte == b'\n')? + "#!".len();
    Some(&source[..length]).filter(|line| !line.contains(&0))
}

/// The flags of a script, if it has a `#!` line.
pub(super) fn script_flags(source: &[u8]) -> Result<Option<ScriptFlags>, Message> {
    if !source.starts_with(b"#!") {
        return Ok(None);
    }
    let line = first_line(source).ok_or("ERR Invalid script shebang")?;
    let mut words = Words::default();
    let words = (words.split(line)).map_err(|_| "ERR Invalid engine in script shebang")?;
    let engine = words.get(0).unwrap_or_default();
    if engine != b"#!lua" {
        return Err(message(&[
            b"ERR Unexpected engine in script shebang: ",
            engine,
        ]));
    }
    let mut flags = ScriptFlags::default();
    for option in words.skip(1).iter() {
        let Some(names) = option.strip_prefix(b"flags=") else {
            return Err(message(&[b"ERR Unknown lua shebang option: ", option]));
        };
        let mut each = names.split(|&byte| byte == b',');
        if let Some(unknown) = each.find(|name| !names.is_empty() && !flags.add(name)) {
            return Err(message(&[
                b"ERR Unexpected flag in script shebang: ",
                unknown,
            ]));
        }
    }
    Ok(Some(flags))
}

pub(super) fn library_name(source: &[u8]) -> Result<Vec<u8>, Message> {
    const INVALID: &str = "ERR Invalid library metadata";
    const REPEATED: &str = "ERR Invalid metadata value, name argument was given multiple times";
    if !source.starts_with(b"#!") {
        return Err("ERR Missing library metadata".into());
    }
    let mut words = Words::default();
    let words = (words.split(first_line(source).ok_or(INVALID)?)).map_err(|_| INVALID)?;
    let mut name = None;
    for word in words.skip(1).iter() {
        match word.split_at_checked("name=".len()) {
            Some((key, value)) if key.eq_ignore_ascii_case(b"name=") => {
                name.replace(value).map_or(Ok(()), |_| Err(REPEATED))?;
            }
            _ => return Err(message(&[b"ERR Invalid metadata value given: ", word])),
        }
    }
    let name = name.ok_or("ERR Library name was not given")?;
    check_name(name)?;
    let engine = words.get(0).and_then(|word| word.strip_prefix(b"#!"));
    match engine.unwrap_or_default() {
        engine if engine.eq_ignore_ascii_case(b"lua") => Ok(name.into()),
        engine => Err(message(&[b"ERR Engine '", engine, b"' not found"])),
    }
}

/// For the name of a library or of a function. Redis has the one text for both.
pub(super) fn check_name(name: &[u8]) -> Result<(), &'static str> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    if name.is_empty() || !name.iter().all(is_plain) {
        return Err(
            "ERR Library names can only contain letters, numbers, or underscores(_) and \
            must be at least one character long",
        );
    }
    Ok(())
}
