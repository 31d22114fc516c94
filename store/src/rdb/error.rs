//! Why a value cannot be read.

/// Why bytes are not what they should be. Only a module's name is quoted from them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// More bytes may make it whole.
    #[error("it is truncated")]
    Truncated,
    /// It contradicts itself, or breaks a rule of its type.
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    /// A module wrote it. This is the name of the module's type.
    #[error("it holds the module type '{0}', and vsockv has no modules")]
    Module(String),
    /// Something of Redis or Valkey that vsockv lacks.
    #[error("it holds {0}, which vsockv lacks")]
    Lacking(&'static str),
    /// A tag or an opcode without a known meaning.
    #[error("it holds the RDB type {0}, which vsockv does not know")]
    UnknownType(u8),
    /// A version without a known meaning.
    #[error("it has RDB version {0}, which vsockv does not know")]
    UnknownVersion(u16),
    /// The memory for it was refused.
    #[error("there is no memory for it")]
    NoRoom,
}

pub(super) type Result<T = ()> = std::result::Result<T, Error>;

pub(super) fn require(holds: bool, flaw: &'static str) -> Result {
    holds.then_some(()).ok_or(Error::Damaged(flaw))
}

impl Error {
    /// For the inside of a string that is whole, which no further bytes can mend.
    pub(super) fn inside_string(self) -> Self {
        match self {
            Self::Truncated => Self::Damaged("a run of elements ends too soon"),
            other => other,
        }
    }
}
