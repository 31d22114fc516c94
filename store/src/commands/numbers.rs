//! Reads the words that are numbers: integers, database indices and expiry times.

use super::{Call, CommandError, Outcome};
use crate::resp::parse_integer;
use crate::time::UnixMillis;

const NOT_32_BITS: CommandError =
    CommandError::new("ERR value is out of range, value must between -2147483648 and 2147483647");
const NO_SUCH_DATABASE: CommandError = CommandError::new("ERR DB index is out of range");

pub(super) fn integer(word: &[u8]) -> Outcome<i64> {
    parse_integer(word).ok_or(CommandError::NOT_AN_INTEGER)
}

pub(super) fn integer_32(word: &[u8]) -> Outcome<i32> {
    i32::try_from(integer(word)?).map_err(|_| NOT_32_BITS)
}

/// The index of the database that `number` names.
pub(super) fn database(call: &Call<'_>, number: i32) -> Outcome<usize> {
    let exists = |&index: &usize| index < call.store.keyspace.database_count();
    let index = usize::try_from(number).ok();
    index.filter(exists).ok_or(NO_SUCH_DATABASE)
}

/// The unit and the origin in which a command counts an expiry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TimeScale {
    Seconds,
    Millis,
    UnixSeconds,
    UnixMillis,
}

impl TimeScale {
    /// The deadline that `amount` stands for.
    pub(super) fn deadline(self, call: &Call<'_>, amount: i64) -> Outcome<UnixMillis> {
        let millis = amount.checked_mul(self.unit_millis().into());
        let deadline = millis.and_then(|millis| millis.checked_add(self.origin(call)));
        deadline.ok_or_else(|| invalid_expire_time(call))
    }

    /// The deadline in a string command, where the amount must be positive.
    pub(super) fn positive_deadline(self, call: &Call<'_>, word: &[u8]) -> Outcome<UnixMillis> {
        match integer(word)? {
            ..=0 => Err(invalid_expire_time(call)),
            amount => self.deadline(call, amount),
        }
    }

    /// The nearest amount that stands for `deadline`, which has not passed.
    pub(super) fn amount(self, call: &Call<'_>, deadline: UnixMillis) -> u64 {
        let unit = u64::from(self.unit_millis());
        (deadline.abs_diff(self.origin(call)) + unit / 2) / unit
    }

    fn unit_millis(self) -> u32 {
        match self {
            Self::Seconds | Self::UnixSeconds => 1000,
            Self::Millis | Self::UnixMillis => 1,
        }
    }

    fn origin(self, call: &Call<'_>) -> UnixMillis {
        match self {
            Self::Seconds | Self::Millis => call.now.millis(),
            Self::UnixSeconds | Self::UnixMillis => 0,
        }
    }
}

fn invalid_expire_time(call: &Call<'_>) -> CommandError {
    let name = call.arguments.at(0).to_ascii_lowercase();
    CommandError::quoting("ERR invalid expire time in '", &name, "' command")
}
