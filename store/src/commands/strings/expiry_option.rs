//! The options by which SET and GETEX choose an expiry.

use crate::commands::numbers::TimeScale;
use crate::commands::options::Options;
use crate::commands::{Call, CommandError, Outcome};
use crate::time::UnixMillis;

const TIMED: [(&str, TimeScale); 4] = [
    ("ex", TimeScale::Seconds),
    ("px", TimeScale::Millis),
    ("exat", TimeScale::UnixSeconds),
    ("pxat", TimeScale::UnixMillis),
];

#[derive(Clone, Copy)]
pub(super) enum ExpiryOption<'a> {
    Absent,
    /// The command's option that takes no time: KEEPTTL or PERSIST.
    Untimed,
    /// The time stays a word for now, because any syntax error is reported before a bad number.
    Timed(TimeScale, &'a [u8]),
}

impl<'a> ExpiryOption<'a> {
    /// Reads the next option. It may repeat the earlier one, but not differ from it in kind.
    pub(super) fn then(self, options: &mut Options<'a>, untimed_keyword: &str) -> Outcome<Self> {
        let next = if options.take(untimed_keyword) {
            Self::Untimed
        } else {
            let take = |&(keyword, scale)| Some(Self::Timed(scale, options.take_value(keyword)?));
            TIMED.iter().find_map(take).ok_or(CommandError::SYNTAX)?
        };
        match (self, next) {
            (Self::Absent, _) | (Self::Untimed, Self::Untimed) => Ok(next),
            (Self::Timed(earlier, _), Self::Timed(later, _)) if earlier == later => Ok(next),
            _ => Err(CommandError::SYNTAX),
        }
    }

    pub(super) fn deadline(self, call: &Call<'_>) -> Outcome<Option<UnixMillis>> {
        match self {
            Self::Absent | Self::Untimed => Ok(None),
            Self::Timed(scale, word) => scale.positive_deadline(call, word).map(Some),
        }
    }
}
