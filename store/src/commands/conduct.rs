//! What a request means to a cache in front of the server. It follows from the command table.

use super::presets::REPLY_VARIES;
use super::spec::Flag;
use super::{Category, Command, table};
use crate::caching::{READ, WHO};
use crate::resp::Arguments;

/// What a request means to a cache in front of the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conduct {
    /// Its reply follows from its keys and its client's scope alone.
    Cacheable,
    /// It reads the keys that it names, but its reply depends on time or chance too.
    Reading,
    /// It may change the keys that it names, and does not block.
    Writing,
    /// It may touch any key, or take any time.
    Sweeping,
    /// It may change its client's scope.
    Rescoping,
    /// It begins a transaction, or the watch before one.
    Transacting,
    /// It ends one, and may have done anything.
    Concluding,
    /// From here on, requests and replies may not pair up, or the client keeps a cache itself.
    Unruly,
}

impl Conduct {
    /// Judges a request that has words. If it is of the first three kinds, `on_key` gets its keys.
    pub fn of<'a>(request: Arguments<'a>, mut on_key: impl FnMut(&'a [u8])) -> Self {
        let name = request.get(0).unwrap_or_default();
        let Some(found @ (_, mut command)) = table::find(name) else {
            return Self::of_name(name);
        };
        if !command.subcommands.is_empty() {
            let subcommand = request
                .get(1)
                .and_then(|it| table::find_subcommand(found, it));
            command = subcommand.map_or(command, |(_, subcommand)| subcommand);
        }
        let conduct = command.conduct();
        if let Self::Cacheable | Self::Reading | Self::Writing = conduct {
            if !command.takes(request.len()) {
                return Self::Sweeping;
            }
            let keys = command.keys_in(request);
            if keys.map(|(index, _)| on_key(request.at(index))).count() == 0 {
                return Self::Sweeping;
            }
        }
        conduct
    }

    /// Judges a request by its first word alone, and so never as one of the first three kinds.
    pub fn of_name(name: &[u8]) -> Self {
        let Some((_, command)) = table::find(name) else {
            let is_ours = name == WHO || name == READ;
            return if is_ours {
                Self::Unruly
            } else {
                Self::Sweeping
            };
        };
        match command.conduct() {
            _ if command
                .with_subcommands()
                .any(|it| it.conduct() == Self::Unruly) =>
            {
                Self::Unruly
            }
            Self::Cacheable | Self::Reading | Self::Writing => Self::Sweeping,
            conduct => conduct,
        }
    }
}

impl Command {
    fn conduct(&self) -> Conduct {
        let has = |flag| self.flags.has(flag);
        let is_confined = (has(Flag::ReadOnly) || has(Flag::Write))
            && !has(Flag::Blocking)
            && !has(Flag::Exclusive)
            && !self.keys.is_empty()
            && !self.categories.contains(&Category::Scripting);
        // The subcommands tell of a key's age, size or consumers, and TOUCH is for its effect. As
        // in Redis, the two that count down to a field's deadline lack the tip.
        let varies = || {
            self.tips.contains(&REPLY_VARIES)
                || self.name.contains('|')
                || matches!(self.name, "touch" | "httl" | "hpttl")
        };
        match self.name {
            _ if is_confined && (has(Flag::Write) || has(Flag::MayWrite)) => Conduct::Writing,
            _ if is_confined && varies() => Conduct::Reading,
            _ if is_confined => Conduct::Cacheable,
            "auth" | "hello" | "reset" | "select" | "unwatch" => Conduct::Rescoping,
            "multi" | "watch" => Conduct::Transacting,
            "discard" | "exec" => Conduct::Concluding,
            "client|reply" | "client|tracking" => Conduct::Unruly,
            "monitor" | "psync" | "quit" | "replconf" | "sync" => Conduct::Unruly,
            name if name.ends_with("subscribe") => Conduct::Unruly,
            _ => Conduct::Sweeping,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A new read must not become cacheable without a look at whether it can be.
    #[test]
    fn the_manual_lists_exactly_the_cacheable_commands() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/cache.md");
        let manual = std::fs::read_to_string(path).unwrap();
        let (_, rest) = manual.split_once("These commands are cached:\n\n").unwrap();
        let listed = Vec::from_iter(rest.split("\n\n").next().unwrap().split_whitespace());
        let cacheable = table::numbered().filter(|(_, it)| it.conduct() == Conduct::Cacheable);
        let mut names = Vec::from_iter(cacheable.map(|(_, it)| it.name.to_ascii_uppercase()));
        names.sort();
        assert_eq!(listed.join(" "), names.join(" "));
    }
}
