//! The link protocol, through the crate's public API and without I/O.
//!
//! `wire` is a second reading of `docs/link-protocol.md` that shares no code with the crate.
//! `subject` faces one side of a link with it, and `simulation` joins two real sides.

mod corruption;
mod credit;
mod golden;
mod heartbeat;
mod log;
mod metrics;
mod misbehaviour;
mod pacing;
mod preface;
mod seeds;
mod services;
mod simulation;
mod streams;
mod subject;
mod wire;
