//! `vsockv tunnel --cache` from outside, with the simulated attester.
//!
//! The server's own counters tell whether a read has crossed, and a client that goes straight to
//! the server tells what the reply must be. A relay plays the parent. No test depends on speed:
//! where time matters, a test waits for at least some span, and a longer wait does no harm.

mod access;
mod bypass;
mod deadlines;
mod differential;
mod hits;
mod outages;
mod own_writes;
mod rig;
mod size;
mod staleness;
mod stock_clients;
mod traffic;

const OK: &str = "+OK\r\n";
const NULL: &str = "$-1\r\n";
const MIB: usize = 1024 * 1024;
/// Every client of a tunnel then shares one session with the others.
const ONE_WORKER: &str = "--workers 1";
