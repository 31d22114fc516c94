//! Takes an RDB file apart as its bytes arrive, without I/O. It holds one record at a time.

use vsockv_store::rdb::{self, Checksum, Input, Version, opcode};

const HEADER_BYTES: usize = 9;
const FIRST_VERSION_WITH_CHECKSUM: u16 = 5;
/// A payload's tag, version and checksum.
const ENVELOPE_BYTES: usize = 11;
const SHOWN_NAME_MAX_BYTES: usize = 100;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Record {
    Key(Key),
    /// With its opcode, as FUNCTION RESTORE takes it.
    Library(Vec<u8>),
    /// The module type whose own data was passed over.
    Skipped(String),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Key {
    pub(crate) database: u64,
    pub(crate) name: Vec<u8>,
    /// In Unix milliseconds.
    pub(crate) deadline: Option<i64>,
    /// An option of RESTORE.
    pub(crate) usage: Option<(&'static str, u64)>,
    pub(crate) payload: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    /// The most that a request can carry, and so the most that is worth holding.
    pub(crate) record_max_bytes: usize,
    /// Each value is built, as the server would.
    pub(crate) checks_values: bool,
    pub(crate) skips_module_data: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Flaw {
    #[error("it is no RDB file")]
    NotRdb,
    #[error(transparent)]
    Version(rdb::Error),
    #[error("{0}: {1}")]
    Record(String, rdb::Error),
    #[error("{0}; this data belongs to no key, and --skip-module-data leaves it out")]
    ModuleData(rdb::Error),
    #[error("{0}: {TOO_LARGE}")]
    TooLarge(String),
    #[error("its checksum is wrong, so it is damaged")]
    Checksum,
    #[error("bytes follow its end, as in an append-only file; import from a running Redis instead")]
    Surplus,
}

pub(crate) const TOO_LARGE: &str = "it is larger than a request to the server may be; raise \
    proto-max-bulk-len and client-query-buffer-limit there";

pub(crate) struct Records {
    rules: Rules,
    bytes: Vec<u8>,
    /// How many of those have been read, and how many of the whole file.
    read_bytes: usize,
    offset: u64,
    /// A record that was not whole is tried again once it has doubled.
    awaited_bytes: usize,
    checksum: Checksum,
    /// `None` until the header has been read.
    version: Option<Version>,
    /// What is known of the next key.
    next: Key,
    /// Once the end has been read, whether it had a checksum.
    had_checksum: Option<bool>,
}

impl Records {
    pub(crate) fn new(rules: Rules) -> Self {
        Self {
            rules,
            bytes: Vec::new(),
            read_bytes: 0,
            offset: 0,
            awaited_bytes: 0,
            checksum: Checksum::default(),
            version: None,
            next: Key::default(),
            had_checksum: None,
        }
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.read_bytes));
        self.bytes.extend_from_slice(bytes);
    }

    /// `None` means that more bytes are needed, or with `is_all` that the file is whole and sound.
    pub(crate) fn next(&mut self, is_all: bool) -> Result<Option<Record>, Flaw> {
        let bytes = std::mem::take(&mut self.bytes);
        let outcome = self.next_in(&bytes, is_all);
        self.bytes = bytes;
        outcome
    }

    pub(crate) fn had_checksum(&self) -> bool {
        self.had_checksum == Some(true)
    }

    fn next_in(&mut self, bytes: &[u8], is_all: bool) -> Result<Option<Record>, Flaw> {
        loop {
            let unread = &bytes[self.read_bytes..];
            if self.had_checksum.is_some() {
                return unread.is_empty().then_some(None).ok_or(Flaw::Surplus);
            } else if !is_all && unread.len() < self.awaited_bytes {
                return Ok(None);
            }
            let mut input = Input::new(unread);
            match self.read_one(&mut input) {
                Ok(record) => {
                    let length = unread.len() - input.rest().len();
                    self.checksum.update(&unread[..length]);
                    (self.read_bytes, self.awaited_bytes) = (self.read_bytes + length, 0);
                    self.offset += length as u64;
                    if record.is_some() {
                        return Ok(record);
                    }
                }
                Err(Flaw::Record(place, rdb::Error::Truncated))
                    if unread.len() > self.rules.record_max_bytes =>
                {
                    return Err(Flaw::TooLarge(place));
                }
                Err(Flaw::Record(_, rdb::Error::Truncated)) if !is_all => {
                    self.awaited_bytes = (2 * unread.len()).min(self.rules.record_max_bytes) + 1;
                    return Ok(None);
                }
                Err(flaw) => return Err(flaw),
            }
        }
    }

    /// Changes nothing unless the record is whole.
    fn read_one(&mut self, input: &mut Input<'_>) -> Result<Option<Record>, Flaw> {
        let (start, offset) = (input.rest(), self.offset);
        let here = |cause| Flaw::Record(format!("at byte {offset}"), cause);
        let Some(version) = self.version else {
            self.version = Some(version_in(input.array().map_err(here)?)?);
            return Ok(None);
        };
        match input.byte().map_err(here)? {
            opcode::END if version.number() < FIRST_VERSION_WITH_CHECKSUM => {
                self.had_checksum = Some(false);
            }
            opcode::END => self.end(input.array().map_err(here)?)?,
            opcode::LIBRARY => {
                input.string().map_err(here)?;
                let length = start.len() - input.rest().len();
                return Ok(Some(Record::Library(start[..length].into())));
            }
            opcode::MODULE_DATA => {
                return match input.module() {
                    rdb::Error::Module(name) if self.rules.skips_module_data => {
                        skip_module_data(input).map_err(here)?;
                        Ok(Some(Record::Skipped(name)))
                    }
                    named @ rdb::Error::Module(_) => Err(Flaw::ModuleData(named)),
                    cause => Err(here(cause)),
                };
            }
            first if self.note(first, input).map_err(here)? => {}
            // What is no key has no name either, and is refused as a value.
            other @ opcode::FIRST.. => input.skip_value(other, version).map_err(here)?,
            tag => {
                let name = input.string().map_err(here)?.into_owned();
                return Ok(Some(Record::Key(self.key(name, tag, version, input)?)));
            }
        }
        Ok(None)
    }

    /// Reads a record that only describes others. Returns false if `first` starts none.
    fn note(&mut self, first: u8, input: &mut Input<'_>) -> Result<bool, rdb::Error> {
        let next = &mut self.next;
        match first {
            opcode::DATABASE => next.database = input.length()?,
            opcode::DEADLINE_MILLIS => next.deadline = Some(i64::from_le_bytes(input.array()?)),
            opcode::DEADLINE_SECONDS => {
                next.deadline = Some(1000 * i64::from(i32::from_le_bytes(input.array()?)));
            }
            opcode::IDLE_SECONDS => {
                next.usage = Some(("IDLETIME", input.length()?.min(u32::MAX.into())));
            }
            opcode::FREQUENCY => next.usage = Some(("FREQ", input.byte()?.into())),
            opcode::REMARK => (0..2).try_for_each(|_| input.skip_string())?,
            opcode::DATABASE_SIZES => (0..2).try_for_each(|_| input.length().map(drop))?,
            opcode::SLOT_SIZES => (0..3).try_for_each(|_| input.length().map(drop))?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn key(
        &mut self,
        name: Vec<u8>,
        tag: u8,
        version: Version,
        input: &mut Input<'_>,
    ) -> Result<Key, Flaw> {
        let (start, database) = (input.rest(), self.next.database);
        let here = |cause| Flaw::Record(place_of(database, &name), cause);
        input.skip_value(tag, version).map_err(here)?;
        let value = &start[..start.len() - input.rest().len()];
        if self.rules.checks_values {
            Input::new(value).check_value(tag, version).map_err(here)?;
        }
        let mut payload = Vec::with_capacity(value.len() + ENVELOPE_BYTES);
        payload.push(tag);
        payload.extend_from_slice(value);
        rdb::seal(&mut payload, version);
        Ok(Key {
            database,
            name,
            deadline: self.next.deadline.take(),
            usage: self.next.usage.take(),
            payload,
        })
    }

    fn end(&mut self, stated: [u8; 8]) -> Result<(), Flaw> {
        let (mut checksum, is_absent) = (self.checksum.clone(), stated == [0; 8]);
        checksum.update(&[opcode::END]);
        self.had_checksum = Some(!is_absent);
        let is_right = is_absent || stated == checksum.bytes();
        is_right.then_some(()).ok_or(Flaw::Checksum)
    }
}

/// How messages name a key.
pub(crate) fn place_of(database: u64, name: &[u8]) -> String {
    let (start, rest) = name.split_at(name.len().min(SHOWN_NAME_MAX_BYTES));
    let more = if rest.is_empty() { "" } else { "..." };
    let start = start.escape_ascii();
    format!("key \"{start}\"{more} in database {database}")
}

fn version_in(header: [u8; HEADER_BYTES]) -> Result<Version, Flaw> {
    let digits = (header.strip_prefix(b"REDIS")).or_else(|| header.strip_prefix(b"VALKEY"));
    let number = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
    Version::new(number.ok_or(Flaw::NotRdb)?).map_err(Flaw::Version)
}

/// Each of its items starts with a number that says what it is.
fn skip_module_data(input: &mut Input<'_>) -> Result<(), rdb::Error> {
    loop {
        match input.length()? {
            0 => return Ok(()),
            1 | 2 => _ = input.length()?,
            3 => _ = input.array::<4>()?,
            4 => _ = input.array::<8>()?,
            5 => input.skip_string()?,
            _ => return Err(rdb::Error::Damaged("a module's data has an unknown item")),
        }
    }
}
