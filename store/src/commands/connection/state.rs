//! Commands that change the state of the connection.

use std::sync::atomic::Ordering::Relaxed;

use crate::access::Login;
use crate::commands::{Call, Outcome, numbers, transactions};
use crate::resp::Protocol;
use crate::session::{Ending, ReplyMode};

pub(super) fn select(call: &mut Call<'_>) -> Outcome {
    let number = numbers::integer_32(call.arguments.at(1))?;
    if number != 0 {
        call.check_standalone("SELECT")?;
    }
    set_database(call, numbers::database(call, number)?);
    call.reply.ok();
    Ok(())
}

pub(super) fn quit(call: &mut Call<'_>) -> Outcome {
    call.client.ending = Some(Ending::Finished);
    call.reply.ok();
    Ok(())
}

pub(super) fn reset(call: &mut Call<'_>) -> Outcome {
    transactions::close(call);
    call.client.unsubscribe_all(call.store.hub());
    call.client.stop_tracking(call.store.tracking());
    call.store.diagnostics.monitors.remove(&call.client.record);
    call.deliver_mail();
    log_out(call);
    set_database(call, 0);
    set_protocol(call, Protocol::default());
    // After CLIENT REPLY SKIP, this reply is still the one that is skipped.
    if call.client.reply_mode == ReplyMode::Off {
        resume_replies(call);
    }
    call.client.set_no_touch(false);
    call.client.record.set_no_evict(false);
    call.client.set_label(|labels| &mut labels.name, b"");
    call.reply.status("RESET");
    Ok(())
}

pub(super) fn set_protocol(call: &mut Call<'_>, protocol: Protocol) {
    call.reply.protocol = protocol;
    call.client.record.protocol.store(protocol as u8, Relaxed);
}

/// Turns replies on, starting with that to the current request.
pub(super) fn resume_replies(call: &mut Call<'_>) {
    call.client.reply_mode = ReplyMode::On;
    call.reply.set_muted(false);
}

fn log_out(call: &mut Call<'_>) {
    // Otherwise a client that never logged in could raise its own limit again and again.
    if !call.client.login.is_anonymous {
        let users = &call.settings.users;
        let mut login = Login::new(users.default_user(), users.is_open());
        login.owed_bytes = call.reply.waiting_bytes();
        call.client.set_login(login);
    }
}

fn set_database(call: &mut Call<'_>, database: usize) {
    call.client.database = database;
    call.client.record.database.store(database, Relaxed);
}
