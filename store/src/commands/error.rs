//! Error replies. Their texts are Redis's, because clients match on them.

use std::borrow::Cow;

use crate::keyspace::WrongType;

/// What a handler returns: on `Ok` it has replied, on `Err` the error is the reply.
pub(super) type Outcome<T = ()> = Result<T, CommandError>;

/// The text of an error reply, starting with its code.
#[derive(Debug)]
pub(super) struct CommandError(Cow<'static, [u8]>);

impl CommandError {
    pub(super) const SYNTAX: Self = Self::new("ERR syntax error");
    pub(super) const NOT_AN_INTEGER: Self =
        Self::new("ERR value is not an integer or out of range");
    pub(super) const NO_SUCH_KEY: Self = Self::new("ERR no such key");
    pub(super) const NOT_A_FLOAT: Self = Self::new("ERR value is not a valid float");
    pub(super) const NOT_FINITE: Self = Self::new("ERR increment would produce NaN or Infinity");
    pub(super) const OVERFLOW: Self = Self::new("ERR increment or decrement would overflow");
    pub(super) const OUT_OF_MEMORY: Self =
        Self::new("OOM command not allowed when used memory > 'maxmemory'.");

    pub(super) const fn new(message: &'static str) -> Self {
        Self(Cow::Borrowed(message.as_bytes()))
    }

    /// A message that quotes a word of the request. Redis ends such a quote at a zero byte, and
    /// drops line breaks from the end of the message.
    pub(super) fn quoting(before: &str, word: &[u8], after: &str) -> Self {
        let mut message = [before.as_bytes(), until_nul(word), after.as_bytes()].concat();
        while message.pop_if(|byte| b"\r\n".contains(byte)).is_some() {}
        message.into()
    }

    /// For a command that this server cannot run, whatever its arguments.
    pub(super) fn refused(name: &[u8], reason: &str) -> Self {
        let name = name.to_ascii_uppercase();
        Self::quoting("ERR ", &name, &format!(" is refused: {reason}"))
    }

    pub(super) fn wrong_arity(command_name: &str) -> Self {
        format!("ERR wrong number of arguments for '{command_name}' command").into()
    }

    /// For a subcommand whose arity lets through more words than it can use.
    pub(super) fn misused_subcommand(container: &str, subcommand: &[u8]) -> Self {
        let before = "ERR unknown subcommand or wrong number of arguments for '";
        Self::quoting(before, subcommand, &format!("'. Try {container} HELP."))
    }

    pub(super) fn message(&self) -> &[u8] {
        &self.0
    }
}

impl From<WrongType> for CommandError {
    fn from(_: WrongType) -> Self {
        Self::new("WRONGTYPE Operation against a key holding the wrong kind of value")
    }
}

impl From<Vec<u8>> for CommandError {
    fn from(message: Vec<u8>) -> Self {
        Self(Cow::Owned(message))
    }
}

impl From<String> for CommandError {
    fn from(message: String) -> Self {
        message.into_bytes().into()
    }
}

pub(crate) fn until_nul(word: &[u8]) -> &[u8] {
    word.split(|&byte| byte == 0).next().unwrap_or(word)
}
