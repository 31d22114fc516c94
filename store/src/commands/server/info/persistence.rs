//! How storage stands. A snapshot counts as a save or as a rewrite, by who asked for it.

use std::time::Duration;

use super::report::Report;
use crate::commands::Call;
use crate::persistence::Reasons;

pub(super) fn persistence(call: &Call<'_>, report: &mut Report) {
    let desk = call.store.desk();
    let (saves, keeps_log) = (&desk.saves, desk.options.keeps_log);
    let running_for = |is_meant: fn(&Reasons) -> bool| {
        let running = saves
            .running
            .as_ref()
            .filter(|(reasons, _)| is_meant(reasons));
        running.map(|&(_, started)| call.now.since(started))
    };
    let (saving, rewriting) = (
        running_for(|it| it.is_background),
        running_for(|it| it.is_rewrite),
    );
    let status = |has_failed| if has_failed { "err" } else { "ok" };
    let seconds = |time: Option<Duration>| time.map_or(-1, |time| i128::from(time.as_secs()));
    let is_rewrite_due =
        saves.scheduled.is_rewrite || (desk.lacks_log_base() && rewriting.is_none());

    report.field("loading", u8::from(call.store.is_loading()));
    report.field(
        "rdb_changes_since_last_save",
        call.store.unsaved_changes(&desk),
    );
    report.field(
        "rdb_bgsave_in_progress",
        u8::from(saving.is_some() || saves.scheduled.is_background),
    );
    report.field("rdb_last_save_time", saves.saved_at.seconds());
    report.field("rdb_last_bgsave_status", status(saves.has_save_failed));
    report.field("rdb_last_bgsave_time_sec", seconds(saves.saves.duration));
    report.field("rdb_current_bgsave_time_sec", seconds(saving));
    report.field("rdb_saves", saves.saves.count);
    report.field("rdb_last_load_keys_expired", desk.expired_keys);
    report.field("rdb_last_load_keys_loaded", desk.loaded_keys);
    report.field("aof_enabled", u8::from(keeps_log));
    report.field("aof_rewrite_in_progress", u8::from(rewriting.is_some()));
    report.field("aof_rewrite_scheduled", u8::from(is_rewrite_due));
    report.field(
        "aof_last_rewrite_time_sec",
        seconds(saves.rewrites.duration),
    );
    report.field("aof_current_rewrite_time_sec", seconds(rewriting));
    report.field(
        "aof_last_bgrewrite_status",
        status(saves.has_rewrite_failed),
    );
    report.field("aof_rewrites", saves.rewrites.count);
    report.field(
        "aof_last_write_status",
        status(keeps_log && desk.log_failure.is_some()),
    );
    if keeps_log {
        report.field("aof_current_size", desk.snapshot_bytes + desk.log_bytes);
        report.field("aof_base_size", desk.snapshot_bytes);
    }
    report.zeros(&[
        "async_loading",
        "rdb_last_cow_size",
        "aof_last_cow_size",
        "module_fork_in_progress",
        "module_fork_last_cow_size",
    ]);
}
