//! Which commands a selector allows.

use super::rules::{RuleError, is_one_word};
use crate::commands::{Category, CommandId, Found, table};
use crate::resp::Arguments;

#[derive(Clone)]
pub(super) struct CommandRules {
    /// By [`CommandId`].
    permits: Vec<Permit>,
    /// Whether the rules start from `+@all`, and not from `-@all`.
    starts_from_all: bool,
    /// The rules since then that no later one has replaced, in lower case.
    history: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq)]
enum Permit {
    Always,
    /// Only with one of these as its first argument, and so never if there is none.
    Before(Vec<Vec<u8>>),
}

impl Permit {
    fn new(allowed: bool) -> Self {
        if allowed {
            Self::Always
        } else {
            Self::Before(Vec::new())
        }
    }
}

impl CommandRules {
    /// Every command, or none.
    pub(super) fn uniform(allowed: bool) -> Self {
        Self {
            permits: vec![Permit::new(allowed); table::numbered().len()],
            starts_from_all: allowed,
            history: Vec::new(),
        }
    }

    /// Applies `+name` if `allowed`, else `-name`.
    pub(super) fn apply(&mut self, allowed: bool, name: &[u8]) -> Result<(), RuleError> {
        let name = name.to_ascii_lowercase();
        if name == b"@all" {
            *self = Self::uniform(allowed);
            return Ok(());
        }
        if let Some(category) = name.strip_prefix(b"@") {
            let category = Category::find(category).ok_or(RuleError::UnknownName)?;
            let members = table::numbered().filter(|(_, c)| c.all_categories().contains(&category));
            members.for_each(|member| self.set(member, allowed));
        } else if let Some(found) = table::find_by_full_name(&name) {
            self.set(found, allowed);
        } else if allowed {
            self.allow_first_argument(&name)?;
        } else {
            return Err(RuleError::UnknownName);
        }
        let is_replaced =
            |rule: &[u8]| matches!(rule[1..].strip_prefix(&*name), Some([] | [b'|', ..]));
        self.history.retain(|rule| !is_replaced(rule));
        self.history
            .push([if allowed { b"+" } else { b"-" }, &name[..]].concat());
        Ok(())
    }

    pub(super) fn allows(&self, id: CommandId, request: Arguments<'_>) -> bool {
        match (self.permits.get(id.0), request.get(1)) {
            (Some(Permit::Always), _) => true,
            (Some(Permit::Before(words)), Some(first)) => {
                words.iter().any(|word| word.eq_ignore_ascii_case(first))
            }
            _ => false,
        }
    }

    pub(super) fn allows_all(&self) -> bool {
        self.permits.iter().all(|permit| *permit == Permit::Always)
    }

    pub(super) fn describe(&self) -> Vec<u8> {
        let start = if self.starts_from_all {
            b"+@all"
        } else {
            b"-@all"
        };
        [&[start.to_vec()], &self.history[..]].concat().join(&b' ')
    }

    /// A container takes its subcommands with it, which follow it in the table.
    fn set(&mut self, (id, command): Found, allowed: bool) {
        self.permits[id.0..=id.0 + command.subcommands.len()].fill(Permit::new(allowed));
    }

    fn allow_first_argument(&mut self, rule: &[u8]) -> Result<(), RuleError> {
        let bar = rule
            .iter()
            .rposition(|&byte| byte == b'|')
            .ok_or(RuleError::UnknownName)?;
        let (name, argument) = (&rule[..bar], &rule[bar + 1..]);
        let (id, command) = table::find_by_full_name(name).ok_or(RuleError::UnknownName)?;
        if name.contains(&b'|') {
            return Err(RuleError::ArgumentOfSubcommand);
        }
        if argument.is_empty() || !is_one_word(argument) {
            return Err(RuleError::Syntax);
        }
        if !command.subcommands.is_empty() {
            return Err(RuleError::UnknownName);
        }
        if let Permit::Before(words) = &mut self.permits[id.0]
            && !words.iter().any(|word| word == argument)
        {
            words.push(argument.to_vec());
        }
        Ok(())
    }
}
