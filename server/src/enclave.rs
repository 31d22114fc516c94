//! What the server needs of an enclave before it makes a key.

use std::time::{Duration, Instant};
use std::{fs, io, thread};

const SOURCE_FILE: &str = "/sys/class/misc/hw_random/rng_current";
const TRUSTED_SOURCE: &str = "nsm-hwrng";
const SOURCE_PATIENCE: Duration = Duration::from_secs(5);
const SOURCE_POLL_PAUSE: Duration = Duration::from_millis(50);

/// Waits until the kernel draws its entropy from the Nitro Secure Module. An enclave has little
/// else, and the parent can influence that little. `getrandom` then waits for the pool to fill.
pub(crate) fn await_entropy() -> io::Result<()> {
    let started = Instant::now();
    loop {
        let source = fs::read_to_string(SOURCE_FILE).unwrap_or_default();
        if source.trim() == TRUSTED_SOURCE {
            return Ok(());
        }
        if started.elapsed() >= SOURCE_PATIENCE {
            return Err(io::Error::other(format!(
                "the kernel's entropy source is {:?} and not {TRUSTED_SOURCE}, so keys would be \
                 unsafe; build the image with nitro-cli 1.2 or later",
                source.trim()
            )));
        }
        thread::sleep(SOURCE_POLL_PAUSE);
    }
}
