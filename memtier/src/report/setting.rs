//! Describes the machine, the software and the command of a run.

use std::{env, fs, thread};

use anyhow::Result;
use vsockv_tests::guest::quote;
use vsockv_tests::usage::size_bytes;

use crate::deployment::{Contender, relay};

/// The versions of what the stacks run. A missing program fails here, before anything is measured.
pub(crate) fn software(contenders: &[Contender]) -> Result<Vec<String>> {
    let build = if cfg!(debug_assertions) {
        "debug"
    } else {
        "release"
    };
    let mut versions = Vec::new();
    for contender in contenders {
        if *contender == Contender::RedisSocat {
            versions.push(relay::version()?);
        }
        versions.push(match contender.peer() {
            Some(peer) => peer.version()?,
            None => format!("vsockv {} ({build} build)", env!("CARGO_PKG_VERSION")),
        });
    }
    versions.sort();
    versions.dedup();
    Ok(versions)
}

pub(super) fn describe(software: &[String]) -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
        .map_or(env::consts::ARCH, |(_, model)| model);
    let memory_bytes = size_bytes(&fs::read_to_string("/proc/meminfo")?, "MemTotal")?;
    let spell = |word: String| {
        if word.contains(' ') {
            quote(&word)
        } else {
            word
        }
    };
    Ok(format!(
        "- Machine: {} CPUs ({model}), {:.0} GiB, Linux {}\n\
         - Software: {}\n\
         - Command: `vsockv-memtier {}`\n",
        thread::available_parallelism()?,
        memory_bytes as f64 / f64::from(1 << 30),
        fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
        software.join(", "),
        env::args().skip(1).map(spell).collect::<Vec<_>>().join(" "),
    ))
}
