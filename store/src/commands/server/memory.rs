//! MEMORY, which breaks down the figures of INFO's section on memory.

use crate::commands::options::Options;
use crate::commands::presets::{
    ALL_MUST_SUCCEED, INSPECTS, KEYLESS, MERGE_SPECIALLY, READ, REPLY_VARIES, TO_ALL_SHARDS,
};
use crate::commands::spec::{Command, Handler, KeySpec};
use crate::commands::{Call, CommandError, Outcome, help, numbers};
use crate::keyspace::{Entry, SLOT_BYTES};
use crate::memory::Memory;

/// A gap smaller than this is no finding: the program and its links' buffers could explain it.
const NOTABLE_BYTES: usize = 32 << 20;
const MEGABYTE: usize = 1_000_000;

const fn report(name: &'static str, handler: Handler, summary: &'static str) -> Command {
    Command::new(name, 2, handler).doc("", summary).tips(&[
        REPLY_VARIES,
        TO_ALL_SHARDS,
        MERGE_SPECIALLY,
    ])
}

pub(super) const COMMAND: Command = Command::container("memory", -2)
    .doc("", "Tells where the memory goes.")
    .subcommands(&[
        report(
            "memory|doctor",
            doctor,
            "Says in words whether the use of memory looks wrong.",
        ),
        Command::new("memory|help", 2, help::help)
            .doc("", help::SUMMARY)
            .flags(KEYLESS),
        report(
            "memory|malloc-stats",
            malloc_stats,
            "Says that the allocator keeps no statistics.",
        ),
        Command::new("memory|purge", 2, purge)
            .doc(
                "",
                "Gives free pages back to the system now, as the server soon does unasked.",
            )
            .tips(&[TO_ALL_SHARDS, ALL_MUST_SUCCEED]),
        report(
            "memory|stats",
            stats,
            "Breaks the memory in use down by purpose and database.",
        ),
        Command::new("memory|usage", -3, usage)
            .doc(
                "key [SAMPLES count]",
                "Counts the bytes that a key and its value take, without sampling.",
            )
            .flags(READ)
            .keys(&[KeySpec::at(2, INSPECTS)]),
    ]);

fn usage(call: &mut Call<'_>) -> Outcome {
    let mut options = Options::starting_at(call.arguments, 3);
    while !options.is_empty() {
        let samples = options.take_value("samples").ok_or(CommandError::SYNTAX)?;
        if numbers::integer(samples)? < 0 {
            return Err(CommandError::SYNTAX);
        }
    }
    match call.inspect_key(2).entry().map(Entry::footprint_bytes) {
        Some(bytes) => call.reply.integer(bytes + SLOT_BYTES),
        None => call.reply.null(),
    }
    Ok(())
}

fn stats(call: &mut Call<'_>) -> Outcome {
    let (memory, keyspace) = (
        call.store.measure_memory(call.keyspace()),
        &call.store.keyspace,
    );
    let (used, resident) = (
        memory.used_bytes,
        call.store.host.process_facts().resident_bytes,
    );
    let databases = (0..keyspace.database_count()).map(|index| (index, keyspace.census(index)));
    let databases = Vec::from_iter(databases.filter(|(_, census)| census.keys > 0));
    let keys: usize = databases.iter().map(|(_, census)| census.keys).sum();
    let amounts = [
        ("peak.allocated", memory.peak_bytes),
        ("total.allocated", used),
        ("startup.allocated", call.store.budget.idle_bytes()),
        ("replication.backlog", 0),
        ("clients.slaves", 0),
        ("clients.normal", memory.client_bytes),
        ("cluster.links", 0),
        ("aof.buffer", 0),
        ("overhead.total", memory.overhead_bytes()),
        ("keys.count", keys),
        ("keys.bytes-per-key", used.checked_div(keys).unwrap_or(0)),
        ("dataset.bytes", memory.entry_bytes),
        ("fragmentation.bytes", resident.saturating_sub(used)),
    ];
    let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
    let ratios = [
        (
            "dataset.percentage",
            100.0 * share(memory.entry_bytes, used),
        ),
        ("peak.percentage", 100.0 * share(used, memory.peak_bytes)),
        ("fragmentation", share(resident, used)),
    ];
    let reply = &mut *call.reply;
    reply.map(amounts.len() + ratios.len() + databases.len());
    for (name, amount) in amounts {
        reply.field(name).integer(amount);
    }
    for (name, ratio) in ratios {
        reply.field(name).double(ratio);
    }
    for (index, census) in databases {
        reply.field(&format!("db.{index}")).map(2);
        reply
            .field("overhead.hashtable.main")
            .integer(census.table_bytes);
        reply.field("overhead.hashtable.expires").integer(0);
    }
    Ok(())
}

fn doctor(call: &mut Call<'_>) -> Outcome {
    let resident_bytes = call.store.host.process_facts().resident_bytes;
    let memory = call.store.measure_memory(call.keyspace());
    call.reply.verbatim(diagnosis(&memory, resident_bytes));
    Ok(())
}

fn diagnosis(memory: &Memory, resident_bytes: usize) -> String {
    let used = memory.used_bytes;
    let gaps = [
        (
            memory.peak_bytes.saturating_sub(used),
            "more were in use at the peak than now. Leave room for that to happen again.",
        ),
        (
            resident_bytes.saturating_sub(used),
            "are resident beyond what keys and clients use. After many deletions, the allocator \
             cannot give back the pages that remaining keys share.",
        ),
        (
            memory.client_bytes,
            "are in clients' buffers. CLIENT LIST shows whose, under qbuf and omem.",
        ),
    ];
    let notable = (gaps.into_iter()).filter(|&(bytes, _)| bytes > NOTABLE_BYTES.max(used / 2));
    let findings = notable.map(|(bytes, what)| format!("{} MB {what}\n", bytes / MEGABYTE));
    match String::from_iter(findings) {
        findings if findings.is_empty() => "Nothing in the use of memory looks wrong.\n".into(),
        findings => findings,
    }
}

fn malloc_stats(call: &mut Call<'_>) -> Outcome {
    call.reply
        .bulk("Stats not supported for the current allocator");
    Ok(())
}

fn purge(call: &mut Call<'_>) -> Outcome {
    call.store.release_free_memory();
    call.reply.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_gap_is_a_finding() {
        let diagnose = |[entries, clients, peak, resident]: [usize; 4]| {
            let memory = Memory {
                used_bytes: (entries + clients) * MEGABYTE,
                client_bytes: clients * MEGABYTE,
                peak_bytes: peak * MEGABYTE,
                ..Memory::default()
            };
            diagnosis(&memory, resident * MEGABYTE)
        };
        for (megabytes, start) in [
            ([0, 0, 20, 20], "Nothing"),
            ([1000, 100, 1400, 1400], "Nothing"),
            ([100, 0, 300, 110], "200 MB more"),
            ([100, 0, 100, 170], "70 MB are resident"),
            ([10, 90, 100, 100], "90 MB are in clients"),
        ] {
            let text = diagnose(megabytes);
            assert!(
                text.starts_with(start) && text.lines().count() == 1,
                "{text}"
            );
        }
    }
}
