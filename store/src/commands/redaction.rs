//! Keeps credentials out of SLOWLOG and MONITOR, even those of a malformed request.

use super::Command;
use super::options::is_keyword;
use crate::config::Setting;
use crate::resp::Arguments;

const REDACTED: &[u8] = b"(redacted)";

pub(super) fn shown_words<'a>(
    command: &Command,
    request: Arguments<'a>,
) -> impl ExactSizeIterator<Item = &'a [u8]> {
    let is_secret: fn(Arguments<'_>, usize) -> bool = match command.name {
        "auth" => |_, index| index >= 1,
        "cluster|claim" | "seal|unlock" | "seal|rotate" | "acl|setuser" | "acl|getuser"
        | "acl|deluser" => |_, index| index >= 2,
        "hello" => |words, index| follows(words, index, "auth", 2),
        "migrate" => |words, at| follows(words, at, "auth", 1) || follows(words, at, "auth2", 2),
        "config|set" => is_secret_value,
        _ => |_, _| false,
    };
    let words = request.iter().enumerate();
    words.map(move |(index, word)| match is_secret(request, index) {
        true => REDACTED,
        false => word,
    })
}

/// Whether `keyword` is among the `reach` words before the one at `index`.
fn follows(words: Arguments<'_>, index: usize, keyword: &str, reach: usize) -> bool {
    (index.saturating_sub(reach)..index).any(|before| is_keyword(words.at(before), keyword))
}

/// An unknown name may be a misspelt `requirepass`.
fn is_secret_value(words: Arguments<'_>, index: usize) -> bool {
    let is_value = index >= 3 && index % 2 == 1;
    is_value && Setting::find(words.at(index - 1)).is_none_or(Setting::may_be_secret)
}
