//! HELLO and AUTH, as a Redis answers them whose only user has no password.

use super::client::checked_name;
use super::state::set_protocol;
use crate::commands::options::is_keyword;
use crate::commands::server::REDIS_VERSION;
use crate::commands::{Call, CommandError, Outcome};
use crate::resp::{Arguments, Protocol, parse_integer};

/// The user that every client is.
pub(super) const DEFAULT_USER: &str = "default";

#[derive(Default)]
struct HelloOptions<'a> {
    user: Option<&'a [u8]>,
    name: Option<&'a [u8]>,
}

pub(super) fn hello(call: &mut Call<'_>) -> Outcome {
    let protocol = call.arguments.get(1).map(parse_protocol).transpose()?;
    let options = parse_options(call.arguments.skip(2))?;
    options.user.map(log_in).transpose()?;
    if let Some(name) = options.name {
        call.client.record.labels.lock().name = name.to_vec();
    }
    if let Some(protocol) = protocol {
        set_protocol(call, protocol);
    }
    let reply = &mut *call.reply;
    reply.map(7);
    // Clients turn features on by these two fields, so they name what vsockv is compatible with.
    reply.field("server").bulk("redis");
    reply.field("version").bulk(REDIS_VERSION);
    let protocol = reply.protocol;
    reply.field("proto").integer(protocol as u8);
    reply.field("id").integer(call.client.record.id);
    reply.field("mode").bulk("standalone");
    reply.field("role").bulk("master");
    reply.field("modules").array(0);
    Ok(())
}

pub(super) fn auth(call: &mut Call<'_>) -> Outcome {
    const NO_PASSWORD: CommandError = CommandError::new(
        "ERR AUTH <password> called without any password configured for the default user. \
         Are you sure your configuration is correct?",
    );
    match call.arguments.len() {
        2 => return Err(NO_PASSWORD),
        3 => log_in(call.arguments.at(1))?,
        _ => return Err(CommandError::SYNTAX),
    }
    call.reply.ok();
    Ok(())
}

fn parse_protocol(word: &[u8]) -> Outcome<Protocol> {
    match parse_integer(word) {
        Some(2) => Ok(Protocol::Resp2),
        Some(3) => Ok(Protocol::Resp3),
        Some(_) => Err(CommandError::new("NOPROTO unsupported protocol version")),
        None => Err(CommandError::new(
            "ERR Protocol version is not an integer or out of range",
        )),
    }
}

fn parse_options(words: Arguments<'_>) -> Outcome<HelloOptions<'_>> {
    let (mut options, mut words) = (HelloOptions::default(), words.iter());
    while let Some(option) = words.next() {
        if is_keyword(option, "auth")
            && let (Some(user), Some(_password)) = (words.next(), words.next())
        {
            options.user = Some(user);
        } else if is_keyword(option, "setname")
            && let Some(name) = words.next()
        {
            options.name = Some(checked_name(name)?);
        } else {
            return Err(CommandError::quoting(
                "ERR Syntax error in HELLO option '",
                option,
                "'",
            ));
        }
    }
    Ok(options)
}

/// A user without a password accepts any.
fn log_in(user: &[u8]) -> Outcome {
    const REFUSED: CommandError =
        CommandError::new("WRONGPASS invalid username-password pair or user is disabled.");
    (user == DEFAULT_USER.as_bytes())
        .then_some(())
        .ok_or(REFUSED)
}
