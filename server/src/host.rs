//! What the store must be told, because it asks the operating system nothing.

use std::fs;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::{TimeVal, TimeValLike};
use vsockv_link::Address;
use vsockv_store::{Host, ProcessFacts};

/// This process, with the facts that never change.
pub(crate) struct Process(ProcessFacts);

impl Process {
    pub(crate) fn new(listeners: &[Address]) -> Self {
        let kernel = rustix::system::uname();
        let names = [kernel.sysname(), kernel.release(), kernel.machine()];
        let tcp_port = listeners.iter().find_map(|address| match address {
            Address::Tcp { port, .. } => Some(*port),
            _ => None,
        });
        let system = rustix::system::sysinfo();
        let system_memory_bytes = system.totalram.saturating_mul(system.mem_unit.into());
        Self(ProcessFacts {
            id: std::process::id(),
            operating_system: names.map(|name| name.to_string_lossy()).join(" "),
            listeners: listeners.iter().map(Address::to_string).collect(),
            tcp_port: tcp_port.unwrap_or(0),
            system_memory_bytes: system_memory_bytes.try_into().unwrap_or(usize::MAX),
            ..ProcessFacts::default()
        })
    }
}

impl Host for Process {
    fn process_facts(&self) -> ProcessFacts {
        let usage = getrusage(UsageWho::RUSAGE_SELF).ok();
        let duration =
            |time: TimeVal| Duration::from_micros(time.num_microseconds().unsigned_abs());
        ProcessFacts {
            resident_bytes: resident_bytes().unwrap_or(0),
            user_time: usage.map(|u| duration(u.user_time())).unwrap_or_default(),
            system_time: usage.map(|u| duration(u.system_time())).unwrap_or_default(),
            ..self.0.clone()
        }
    }
}

fn resident_bytes() -> Option<usize> {
    let sizes = fs::read_to_string("/proc/self/statm").ok()?;
    let pages: usize = sizes.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}
