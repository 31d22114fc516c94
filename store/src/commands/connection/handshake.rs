//! HELLO and AUTH.

use super::client::checked_name;
use super::state::set_protocol;
use crate::access::{DEFAULT_USER, Login, Reason, Refusal};
use crate::commands::options::is_keyword;
use crate::commands::server::REDIS_VERSION;
use crate::commands::{Call, CommandError, Outcome, permission};
use crate::resp::{Arguments, Protocol, parse_integer};

const NOT_LOGGED_IN: CommandError = CommandError::new(
    "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO \
     <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP \
     protocol version at the same time",
);

#[derive(Default)]
struct HelloOptions<'a> {
    credentials: Option<(&'a [u8], &'a [u8])>,
    name: Option<&'a [u8]>,
}

pub(super) fn hello(call: &mut Call<'_>) -> Outcome {
    let protocol = call.arguments.get(1).map(parse_protocol).transpose()?;
    let options = parse_options(call.arguments.skip(2))?;
    if let Some((user, password)) = options.credentials {
        log_in(call, user, password)?;
    }
    if !call.client.login.is_authenticated {
        return Err(NOT_LOGGED_IN);
    }
    if let Some(name) = options.name {
        call.client.set_label(|labels| &mut labels.name, name);
    }
    if let Some(protocol) = protocol {
        set_protocol(call, protocol);
    }
    let (mode, reply) = (call.mode(), &mut *call.reply);
    reply.map(7);
    // Clients turn features on by these two fields, so they name what vsockv is compatible with.
    reply.field("server").bulk("redis");
    reply.field("version").bulk(REDIS_VERSION);
    let protocol = reply.protocol;
    reply.field("proto").integer(protocol as u8);
    reply.field("id").integer(call.client.record.id);
    reply.field("mode").bulk(mode);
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
        2 if call.settings.users.default_user().takes_any_password => return Err(NO_PASSWORD),
        2 => log_in(call, DEFAULT_USER, call.arguments.at(1))?,
        3 => log_in(call, call.arguments.at(1), call.arguments.at(2))?,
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
            && let (Some(user), Some(password)) = (words.next(), words.next())
        {
            options.credentials = Some((user, password));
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

/// A failure leaves the client who it was.
fn log_in(call: &mut Call<'_>, name: &[u8], password: &[u8]) -> Outcome {
    let Some(user) = call.settings.users.authenticate(name, password) else {
        permission::record(call, Refusal::new(Reason::Auth, call.arguments.at(0), name));
        return Err(CommandError::new(
            "WRONGPASS invalid username-password pair or user is disabled.",
        ));
    };
    call.client.set_login(Login::new(user, true));
    Ok(())
}
