//! The table of memory and time to start.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};

use super::format::{self, decimal, megabytes, whole};
use super::goals::Goal;
use crate::deployment::Contender;
use crate::memory::{Footprint, Footprints, ITEM_BYTES, PIPELINE_LENGTH, SETTLE_TIME};
use crate::options::MemoryPlan;
use crate::sample::{median, ratio};

const RSS_GOAL: Goal = Goal::AtMost(0.8);
const HEAD: [&str; 9] = [
    "Server",
    "First PONG ms",
    "Idle MB",
    "Loaded MB",
    "Bytes per key",
    "vsockv's RSS",
    "With TTL: MB",
    "With TTL: bytes per key",
    "With TTL: vsockv's RSS",
];

pub(super) fn table(servers: &[Footprints], keys: u32) -> String {
    let vsockv = servers
        .iter()
        .find(|server| server.contender == Contender::Vsockv);
    let mut rows = vec![HEAD.map(String::from).to_vec()];
    for server in servers {
        let vsockv = vsockv.filter(|_| server.contender != Contender::Vsockv);
        let lives = || server.plain.iter().chain(&server.with_ttl);
        let mut row = vec![
            server.contender.label().to_owned(),
            decimal(median(lives().map(|life| life.start_milliseconds)), 1, ""),
            megabytes(median(lives().map(|life| life.idle_bytes))),
        ];
        row.extend(loaded_cells(
            &server.plain,
            vsockv.map_or(&[], |ours| &ours.plain),
            keys,
        ));
        row.extend(loaded_cells(
            &server.with_ttl,
            vsockv.map_or(&[], |ours| &ours.with_ttl),
            keys,
        ));
        rows.push(row);
    }
    format::table(&rows)
}

/// The whole RSS against Valkey's, if both ran.
pub(super) fn goals(servers: &[Footprints]) -> String {
    let find = |stack| servers.iter().find(|server| server.contender == stack);
    let (Some(ours), Some(valkey)) = (find(Contender::Vsockv), find(Contender::Valkey)) else {
        return String::new();
    };
    let loaded = |lives: &[Footprint]| median(lives.iter().map(|life| life.loaded_bytes));
    let mut rows = vec![format::head("Keys,vsockv's RSS to Valkey's,Goal")];
    for (keys, ours, theirs) in [
        ("without a TTL", &ours.plain, &valkey.plain),
        ("with a TTL", &ours.with_ttl, &valkey.with_ttl),
    ] {
        let share = (loaded(ours).zip(loaded(theirs))).and_then(|(a, b)| ratio(a, b));
        rows.push(vec![
            keys.into(),
            decimal(share, 3, "x"),
            RSS_GOAL.judge(share, "x"),
        ]);
    }
    format::table(&rows)
}

/// The size of the image that `.ci/image` has unpacked, if `VSOCKV_IMAGE` names its folder.
pub(super) fn image_size() -> Result<Option<String>> {
    let Some(folder) = env::var_os("VSOCKV_IMAGE") else {
        return Ok(None);
    };
    let (mut folders, mut bytes) = (vec![Path::new(&folder).join("root")], 0);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).context("VSOCKV_IMAGE holds no unpacked image")? {
            let entry = entry?;
            match entry.metadata()? {
                facts if facts.is_dir() => folders.push(entry.path()),
                facts => bytes += facts.len(),
            }
        }
    }
    let size = megabytes(Some(bytes as f64));
    Ok(Some(format!(
        "The files of the enclave's image have {size} MB.\n"
    )))
}

pub(super) fn method(plan: &MemoryPlan) -> String {
    format!(
        "Each server starts with its default settings on a Unix socket, with no shim and no \
         pinning. The first PONG is timed from the start of the process. One client then stores \
         {} keys of {ITEM_BYTES} bytes with values of {ITEM_BYTES} bytes, {PIPELINE_LENGTH} at a \
         time. RSS is read {SETTLE_TIME:?} after the PONG (idle) and as long after the last key \
         (loaded); bytes per key is the growth between them. Keys with a TTL go to a fresh \
         server. Each figure is a median over {} round(s), and a MB is a million bytes.",
        whole(Some(plan.keys.get().into())),
        plan.common.rounds
    )
}

fn loaded_cells(lives: &[Footprint], vsockv_lives: &[Footprint], keys: u32) -> [String; 3] {
    let loaded = |lives: &[Footprint]| median(lives.iter().map(|life| life.loaded_bytes));
    let per_key = |life: &Footprint| life.bytes_per_key(keys);
    let both = loaded(vsockv_lives).zip(loaded(lives));
    [
        megabytes(loaded(lives)),
        decimal(median(lives.iter().map(per_key)), 1, ""),
        decimal(both.and_then(|(ours, theirs)| ratio(ours, theirs)), 2, "x"),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::format::tests::cells;

    #[test]
    fn growth_leaves_out_idle_memory_and_the_ratio_does_not() {
        let life = |loaded_bytes| Footprint {
            start_milliseconds: 3.0,
            idle_bytes: 2e6,
            loaded_bytes,
        };
        let server = |contender, plain, with_ttl| Footprints {
            contender,
            plain: vec![life(plain)],
            with_ttl: vec![life(with_ttl)],
        };
        let servers = [
            server(Contender::Vsockv, 6e6, 9e6),
            server(Contender::Valkey, 8e6, 10e6),
        ];
        let expected = [
            "Valkey", "3.0", "2.0", "8.0", "60.0", "0.75x", "10.0", "80.0", "0.90x",
        ];
        assert_eq!(cells(&goals(&servers), "without a TTL")[2], "0.8x, met");
        assert_eq!(cells(&goals(&servers), "with a TTL")[2], "0.8x, missed");
        assert_eq!(cells(&table(&servers, 100_000), "Valkey"), expected);
    }
}
