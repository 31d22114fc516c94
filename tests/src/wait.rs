//! Waiting with a deadline.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// How long the rig waits by default. Only a failing test waits this long, so it is generous.
pub const PATIENCE: Duration = Duration::from_secs(30);

const PAUSE_MIN: Duration = Duration::from_millis(1);
const PAUSE_MAX: Duration = Duration::from_millis(50);

/// Polls `probe` until it gives a value. An error from it ends the wait at once.
pub fn wait_for<T>(
    what: &str,
    timeout: Duration,
    mut probe: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = probe()? {
            return Ok(value);
        }
        let waited = start.elapsed();
        ensure!(waited < timeout, "waited {timeout:?} in vain for {what}");
        sleep((waited / 8).clamp(PAUSE_MIN, PAUSE_MAX));
    }
}

/// Polls `condition` until it holds, for at most [`PATIENCE`].
pub fn wait_until(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    wait_for(what, PATIENCE, || Ok(condition()?.then_some(())))
}
