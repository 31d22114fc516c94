//! SEAL: the position of the stored data, and what only its owner may do.
//!
//! None needs a login, since the users are part of the data. All need TLS, or the parent could
//! read the key and change the position.

use zeroize::Zeroizing;

use super::saving::check_key;
use crate::access::{Digest, parse_hex};
use crate::commands::spec::Flag::{Loading, NoAuth, NoMulti, NoScript, SkipSlowlog, Stale};
use crate::commands::spec::{Category, Command, Handler};
use crate::commands::{Call, CommandError, LOADING, Outcome, help};
use crate::config::SealKey;
use crate::persistence::{Errand, Phase, Position};
use crate::stats::Counter;

const fn command(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler)
        .flags(&[NoScript, Loading, Stale, SkipSlowlog, NoAuth, NoMulti])
        .categories(&[Category::Connection])
}

pub(super) const COMMAND: Command = Command::container("seal", -2)
    .doc("", "Unlocks the stored data, and proves how recent it is.")
    .subcommands(&[
        help::subcommand("seal|help"),
        command("seal|position", -2, position).doc(
            "[minimum]",
            "Gives the position of what is stored, or fails if that does not include the minimum.",
        ),
        command("seal|rotate", -3, rotate).doc(
            "credential [key]",
            "Stores all the data under a new key, and gives the position.",
        ),
        command("seal|unlock", -4, unlock).doc(
            "credential key [minimum]",
            "Loads the data with the owner's key, and gives the position.",
        ),
    ]);

fn position(call: &mut Call<'_>) -> Outcome {
    check_request(call, 3)?;
    let minimum = minimum_at(call, 2)?;
    if call.store.is_loading() {
        return Err(CommandError::new(LOADING));
    }
    call.reply.bulk(call.store.position(minimum)?.to_string());
    Ok(())
}

fn unlock(call: &mut Call<'_>) -> Outcome {
    check_request(call, 5)?;
    check_owner(call)?;
    let key = key_at(call, 3)?.ok_or(CommandError::SYNTAX)?;
    let minimum = minimum_at(call, 4)?;
    if let Some(answer) = call.await_answer() {
        (call.store).serve_owner(answer, Phase::Loading, |answer| Errand::Unlock {
            key,
            minimum,
            answer,
        });
    }
    Ok(())
}

fn rotate(call: &mut Call<'_>) -> Outcome {
    check_request(call, 4)?;
    check_owner(call)?;
    let key = key_at(call, 3)?;
    if let Some(answer) = call.await_answer() {
        (call.store).serve_owner(answer, Phase::Open, |answer| Errand::Rotate { key, answer });
    }
    Ok(())
}

fn check_request(call: &Call<'_>, words_max: usize) -> Outcome {
    if !call.client.is_secured {
        return Err(CommandError::new(
            "ERR SEAL needs TLS, since the parent could read and change the rest",
        ));
    }
    check_key(call)?;
    (call.arguments.len() <= words_max)
        .then_some(())
        .ok_or(CommandError::SYNTAX)
}

/// The credential is the third word.
pub(in crate::commands) fn check_owner(call: &Call<'_>) -> Outcome {
    let Some(owner) = call.settings.storage.owner else {
        return Err(CommandError::new(
            "ERR this server has no owner; give it one with `seal-owner HASH`",
        ));
    };
    if Digest::of(call.arguments.at(2)) != owner {
        call.counters.add(Counter::DeniedLogins, 1);
        return Err(CommandError::new(
            "WRONGPASS this is not the owner's credential",
        ));
    }
    Ok(())
}

fn key_at(call: &Call<'_>, index: usize) -> Outcome<Option<Zeroizing<[u8; 32]>>> {
    let refusal = match (call.arguments.get(index), &call.settings.storage.seal_key) {
        (Some(word), Some(SealKey::Owner)) => {
            match parse_hex(&Zeroizing::new(word.to_ascii_lowercase())) {
                Some(key) => return Ok(Some(Zeroizing::new(key))),
                None => "ERR a key is 64 hexadecimal digits",
            }
        }
        (None, Some(SealKey::Owner)) => "ERR under `seal-key owner` the new key must be given",
        (Some(_), _) => {
            "ERR this server takes no key from its owner, since its seal-key is not `owner`"
        }
        (None, _) => return Ok(None),
    };
    Err(CommandError::new(refusal))
}

fn minimum_at(call: &Call<'_>, index: usize) -> Outcome<Option<Position>> {
    const MALFORMED: CommandError =
        CommandError::new("ERR a position is STORE:SEQUENCE:HASH, as SEAL POSITION gives it");
    (call
        .arguments
        .get(index)
        .map(|word| Position::parse(word).ok_or(MALFORMED)))
    .transpose()
}
