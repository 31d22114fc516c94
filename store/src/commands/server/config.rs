//! The subcommands of CONFIG.

use crate::commands::presets::{ADMIN, ALL_MUST_SUCCEED, KEYLESS, TO_ALL_NODES};
use crate::commands::spec::{Command, Flag};
use crate::commands::{Call, CommandError, Outcome, help};
use crate::config::{Setting, Settings};
use crate::glob;
use crate::resp::Arguments;

pub(super) const SUBCOMMANDS: &[Command] = &[
    Command::new("config|get", -3, get)
        .doc(
            "pattern [pattern ...]",
            "Gives the directives whose names match, with their values.",
        )
        .flags(ADMIN),
    Command::new("config|help", 2, help::help)
        .doc("", help::SUMMARY)
        .flags(KEYLESS),
    Command::new("config|resetstat", 2, reset_statistics)
        .doc("", "Starts the counters of INFO again from zero.")
        .flags(ADMIN)
        .tips(&[TO_ALL_NODES, ALL_MUST_SUCCEED]),
    Command::new("config|rewrite", 2, rewrite)
        .doc(
            "",
            "Fails, since the server never writes a configuration file.",
        )
        .flags(ADMIN)
        .tips(&[TO_ALL_NODES, ALL_MUST_SUCCEED]),
    Command::new("config|set", -4, set)
        .doc(
            "directive value [directive value ...]",
            "Changes all of the directives, or none if one is refused.",
        )
        .flags(ADMIN)
        .flags(&[Flag::Configures])
        .tips(&[TO_ALL_NODES, ALL_MUST_SUCCEED]),
];

fn get(call: &mut Call<'_>) -> Outcome {
    let mut found: Vec<(Setting, &[u8])> = Vec::new();
    for pattern in call.arguments.skip(2).iter() {
        let lowered = pattern.to_ascii_lowercase();
        let is_glob = pattern.iter().any(|byte| b"*?[".contains(byte));
        for directive in Setting::visible() {
            let name = directive.name().as_bytes();
            // Redis answers a plain name in the client's own spelling.
            let (matches, shown) = match is_glob {
                true => (
                    !directive.is_hidden() && glob::matches(&lowered, name),
                    name,
                ),
                false => (lowered == name, pattern),
            };
            if matches
                && found
                    .iter()
                    .all(|(seen, _)| seen.name() != directive.name())
            {
                found.push((directive, shown));
            }
        }
    }
    let settings = shown_settings(call);
    call.reply.map(found.len());
    for (directive, name) in found {
        call.reply.bulk(name);
        call.reply.bulk(directive.show(&settings));
    }
    Ok(())
}

/// With the port that the kernel has chosen.
fn shown_settings(call: &Call<'_>) -> Settings {
    let mut settings = call.settings.clone();
    settings.port = Some(call.store.host.process_facts().tcp_port);
    settings
}

fn set(call: &mut Call<'_>) -> Outcome {
    let mut changes = parse_changes(call.arguments.skip(2), &shown_settings(call))?;
    changes.retain(|(directive, _)| directive.is_mutable());
    call.store.change_settings(|settings| {
        changes.iter().try_for_each(|(directive, value)| {
            directive
                .set(settings, &String::from_utf8_lossy(value))
                .map_err(|reason| refusal(directive.name().as_bytes(), &reason))
        })
    })?;
    call.follow_memory_limit();
    call.reply.ok();
    Ok(())
}

fn reset_statistics(call: &mut Call<'_>) -> Outcome {
    call.store.stats.reset();
    call.store.keyspace.disposal.reset_freed_keys();
    call.reply.ok();
    Ok(())
}

fn rewrite(_: &mut Call<'_>) -> Outcome {
    Err(CommandError::new(
        "ERR The server is running without a config file",
    ))
}

/// As in Redis, every name is checked before any value.
fn parse_changes<'a>(
    words: Arguments<'a>,
    current: &Settings,
) -> Outcome<Vec<(Setting, &'a [u8])>> {
    if !words.len().is_multiple_of(2) {
        return Err(CommandError::SYNTAX);
    }
    let mut changes: Vec<(Setting, &[u8])> = Vec::new();
    let mut words = words.iter();
    while let (Some(name), Some(value)) = (words.next(), words.next()) {
        let unknown = "ERR Unknown option or number of arguments for CONFIG SET - '";
        let directive = Setting::find(name)
            .filter(|directive| directive.is_visible())
            .ok_or_else(|| CommandError::quoting(unknown, name, "'"))?;
        let stays =
            || !directive.is_immutable_in_redis() && directive.show(current).as_bytes() == value;
        if !directive.is_mutable() && !stays() {
            return Err(refusal(name, "can't set immutable config"));
        }
        if changes
            .iter()
            .any(|(seen, _)| seen.name() == directive.name())
        {
            return Err(refusal(name, "duplicate parameter"));
        }
        // Mending the text would set another password than the client meant.
        if directive.may_be_secret() && str::from_utf8(value).is_err() {
            return Err(refusal(
                name,
                "argument must be UTF-8; ACL SETUSER takes any bytes",
            ));
        }
        changes.push((directive, value));
    }
    Ok(changes)
}

fn refusal(name: &[u8], reason: &str) -> CommandError {
    let before = "ERR CONFIG SET failed (possibly related to argument '";
    CommandError::quoting(before, name, &format!("') - {reason}"))
}
