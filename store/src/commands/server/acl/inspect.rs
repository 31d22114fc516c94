//! The subcommands of ACL that show users and categories.

use super::optional_argument;
use crate::access::Selector;
use crate::commands::{Call, Category, CommandError, Outcome, permission, table};
use crate::resp::Replies;

/// How much of an unknown category an error quotes.
const QUOTED_MAX_BYTES: usize = 128;

pub(super) fn who_am_i(call: &mut Call<'_>) -> Outcome {
    call.reply.bulk(&call.client.login.user.name);
    Ok(())
}

pub(super) fn users(call: &mut Call<'_>) -> Outcome {
    write_list(
        call.reply,
        call.settings.users.iter().map(|user| &user.name),
    );
    Ok(())
}

pub(super) fn list(call: &mut Call<'_>) -> Outcome {
    write_list(
        call.reply,
        call.settings.users.iter().map(|user| user.describe()),
    );
    Ok(())
}

pub(super) fn get_user(call: &mut Call<'_>) -> Outcome {
    let reply = &mut *call.reply;
    let Some(user) = call.settings.users.get(call.arguments.at(2)) else {
        reply.null();
        return Ok(());
    };
    reply.map(6);
    let flags = user.flags();
    reply.field("flags").set(flags.len());
    flags.into_iter().for_each(|flag| reply.bulk(flag));
    write_list(
        reply.field("passwords"),
        user.passwords.iter().map(|hash| hash.to_hex()),
    );
    write_fields(reply, &user.root);
    reply.field("selectors").array(user.selectors.len());
    for selector in &user.selectors {
        reply.map(3);
        write_fields(reply, selector);
    }
    Ok(())
}

pub(super) fn categories(call: &mut Call<'_>) -> Outcome {
    let Some(name) = optional_argument(call)? else {
        write_list(call.reply, Category::NAMED.iter().map(|(_, name)| name));
        return Ok(());
    };
    let quoted = &name[..name.len().min(QUOTED_MAX_BYTES)];
    let category = Category::find(name)
        .ok_or_else(|| CommandError::quoting("ERR Unknown category '", quoted, "'"))?;
    let members = table::numbered().filter(|(_, c)| c.all_categories().contains(&category));
    let names: Vec<_> = members.map(|(_, command)| command.name).collect();
    write_list(call.reply, names.iter());
    Ok(())
}

pub(super) fn dry_run(call: &mut Call<'_>) -> Outcome {
    let (name, request) = (call.arguments.at(2), call.arguments.skip(3));
    let user = call.settings.users.get(name);
    let user = user.ok_or_else(|| CommandError::quoting("ERR User '", name, "' not found"))?;
    let (id, command) = table::resolve(request)
        .map_err(|_| CommandError::quoting("ERR Command '", request.at(0), "' not found"))?;
    if !command.takes(request.len()) {
        return Err(CommandError::wrong_arity(command.name));
    }
    match user.check((id, command), request) {
        Ok(()) => call.reply.ok(),
        Err(denial) => call
            .reply
            .bulk(permission::explain(user, denial, command, request)),
    }
    Ok(())
}

fn write_list(reply: &mut Replies, items: impl ExactSizeIterator<Item: AsRef<[u8]>>) {
    reply.array(items.len());
    items.for_each(|item| reply.bulk(item));
}

fn write_fields(reply: &mut Replies, selector: &Selector) {
    for (name, rules) in selector.fields() {
        reply.field(name).bulk(rules);
    }
}
