//! Finds a command by its name, in any case.

use std::sync::LazyLock;

use super::error::until_nul;
use super::{Command, CommandError, GROUPS, Outcome};
use crate::resp::Arguments;

/// Several times the number of commands, so that nearly every lookup takes one probe.
const INDEX_SLOTS: usize = 2048;
/// How much of a request an error quotes.
const QUOTED_MAX_BYTES: usize = 128;

/// A command's or a subcommand's number in the table.
#[derive(Clone, Copy)]
pub(crate) struct CommandId(pub(crate) usize);

impl CommandId {
    pub(crate) const NONE: Self = Self(usize::MAX);

    pub(crate) fn command(self) -> Option<&'static Command> {
        TABLE.commands.get(self.0).copied()
    }
}

pub(crate) type Found = (CommandId, &'static Command);

struct Table {
    /// Each container is followed by its subcommands.
    commands: Vec<&'static Command>,
    /// The top-level commands, by open addressing.
    index: Box<[Option<(Start, Found)>; INDEX_SLOTS]>,
}

/// The first bytes of a name in lower case, which are all of most names.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Start(u64);

impl Start {
    const BYTES: usize = size_of::<u64>();

    #[inline(always)]
    fn of(name: &[u8]) -> Self {
        let add = |word: u64, byte: &u8| word << u8::BITS | u64::from(byte.to_ascii_lowercase());
        Self(name.iter().take(Self::BYTES).fold(0, add))
    }

    #[inline(always)]
    #[expect(clippy::cast_possible_truncation, reason = "it is below INDEX_SLOTS")]
    fn first_slot(self) -> usize {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        (self.0.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - INDEX_SLOTS.ilog2())) as usize
    }
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let (mut commands, mut index) = (Vec::new(), Box::new([None; INDEX_SLOTS]));
    for command in all() {
        let start = Start::of(command.name.as_bytes());
        let mut slots = (start.first_slot()..INDEX_SLOTS).chain(0..INDEX_SLOTS);
        let free = slots.find(|&slot| index[slot].is_none());
        index[free.expect("the index has room")] =
            Some((start, (CommandId(commands.len()), command)));
        commands.push(command);
        commands.extend(command.subcommands);
    }
    Table { commands, index }
});

/// The top-level commands.
pub(super) fn all() -> impl Iterator<Item = &'static Command> {
    GROUPS.iter().flat_map(|(_, commands)| *commands)
}

/// Every command and subcommand, in the order of their ids.
pub(crate) fn numbered() -> impl ExactSizeIterator<Item = Found> {
    let commands = TABLE.commands.iter().enumerate();
    commands.map(|(index, &command)| (CommandId(index), command))
}

/// The command called `name`, or the subcommand if that is `container|name`.
pub(crate) fn find_by_full_name(name: &[u8]) -> Option<Found> {
    let mut parts = name.splitn(2, |&byte| byte == b'|');
    let found = find(parts.next()?)?;
    parts
        .next()
        .map_or(Some(found), |name| find_subcommand(found, name))
}

/// The top-level command called `name`.
#[inline]
pub(super) fn find(name: &[u8]) -> Option<Found> {
    let (start, index) = (Start::of(name), &TABLE.index);
    for slot in (start.first_slot()..).take(INDEX_SLOTS) {
        let (known, found) = index[slot % INDEX_SLOTS]?;
        let whole = found.1.name.as_bytes();
        if known == start
            && whole.len() == name.len()
            && (name.len() <= Start::BYTES || whole.eq_ignore_ascii_case(name))
        {
            return Some(found);
        }
    }
    None
}

/// The subcommand of `container` whose own name is `name`.
pub(super) fn find_subcommand((id, container): Found, name: &[u8]) -> Option<Found> {
    let prefix_length = container.name.len() + "|".len();
    let is_named = |c: &Command| c.name.as_bytes()[prefix_length..].eq_ignore_ascii_case(name);
    let offset = container.subcommands.iter().position(is_named)?;
    Some((CommandId(id.0 + 1 + offset), &container.subcommands[offset]))
}

/// The command or subcommand that a request names.
#[inline(always)]
pub(super) fn resolve(arguments: Arguments<'_>) -> Outcome<Found> {
    let found = find(arguments.at(0)).ok_or_else(|| unknown_command(arguments))?;
    if found.1.subcommands.is_empty() || arguments.len() == 1 {
        return Ok(found);
    }
    resolve_subcommand(found, arguments.at(1))
}

fn resolve_subcommand(found: Found, name: &[u8]) -> Outcome<Found> {
    find_subcommand(found, name).ok_or_else(|| {
        let advice = format!("'. Try {} HELP.", found.1.name.to_ascii_uppercase());
        let name = clip(name, QUOTED_MAX_BYTES);
        CommandError::quoting("ERR unknown subcommand '", name, &advice)
    })
}

#[cold]
fn unknown_command(arguments: Arguments<'_>) -> CommandError {
    let mut quoted = Vec::new();
    for word in arguments.skip(1).iter() {
        if quoted.len() >= QUOTED_MAX_BYTES {
            break;
        }
        quoted.extend([b"'", clip(word, QUOTED_MAX_BYTES - quoted.len()), b"' "].concat());
    }
    let name = clip(arguments.at(0), QUOTED_MAX_BYTES);
    let middle: &[u8] = b"', with args beginning with: ";
    [b"ERR unknown command '", name, middle, &quoted]
        .concat()
        .into()
}

fn clip(word: &[u8], max_bytes: usize) -> &[u8] {
    until_nul(&word[..word.len().min(max_bytes)])
}
