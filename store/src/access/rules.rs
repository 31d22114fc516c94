//! What all rules share: how they are grouped, and how they can be wrong.

/// Why a rule is refused. The messages are Redis's, and quote nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum RuleError {
    #[error("Syntax error")]
    Syntax,
    #[error("Unknown command or category name in ACL")]
    UnknownName,
    #[error("Allowing first-arg of a subcommand is not supported")]
    ArgumentOfSubcommand,
    #[error(
        "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not \
         have any effect. Try 'resetkeys' to start with an empty list of patterns"
    )]
    AfterAllKeys,
    #[error(
        "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does \
         not have any effect. Try 'resetchannels' to start with an empty list of channels"
    )]
    AfterAllChannels,
    #[error("The password you are trying to remove from the user does not exist")]
    NoSuchPassword,
    #[error(
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal \
         characters"
    )]
    MalformedHash,
}

/// Makes one rule of each selector that is spread over several words. The error is the first word
/// of a selector that never ends.
pub(crate) fn join_selectors<'a>(
    mut words: impl Iterator<Item = &'a [u8]>,
) -> Result<Vec<Vec<u8>>, &'a [u8]> {
    let mut rules = Vec::new();
    while let Some(first) = words.next() {
        let mut rule = first.to_vec();
        while rule.starts_with(b"(") && !rule.ends_with(b")") {
            rule.push(b' ');
            rule.extend(words.next().ok_or(first)?);
        }
        rules.push(rule);
    }
    Ok(rules)
}

pub(crate) fn is_user_name(name: &[u8]) -> bool {
    is_one_word(name)
}

/// Whether `text` cannot pose as further rules in ACL LIST, or further fields in CLIENT LIST.
pub(super) fn is_one_word(text: &[u8]) -> bool {
    !text
        .iter()
        .any(|byte| matches!(byte, 0 | b' ' | b'\t'..=b'\r'))
}
