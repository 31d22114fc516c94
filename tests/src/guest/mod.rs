//! A throwaway Linux guest under QEMU's software emulation, with real `AF_VSOCK`.
//!
//! A guest has neither disk nor network. In a *loopback* guest both ends run inside, and meet at
//! `vsock:1:PORT`. A *device* guest has a virtio-vsock device whose other side is a Unix socket on
//! the host, so the host dials `hybrid:SOCKET:PORT` and never opens `AF_VSOCK` itself. An
//! *emulated enclave* is a device guest that boots from an enclave image file and has `/dev/nsm`.
//!
//! The host sends shell scripts over the serial console; `init.sh` is the other end.

mod daemon;
mod eif;
mod initramfs;
mod kernel;
mod machine;

use std::io::{self, PipeWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

pub use self::daemon::Daemon;
use crate::process::Process;
use crate::wait::wait_for;

/// How long a boot or a script may take. Emulation on a busy machine is slow.
pub const GUEST_PATIENCE: Duration = Duration::from_secs(180);

/// Precedes the exit status that `init.sh` prints after the boot and after each script.
const STATUS_MARK: &str = "\u{1e}status ";

/// What to boot.
#[derive(Clone, Debug)]
pub struct GuestConfig {
    /// Files for `/programs`, which is on `PATH`. Their shared libraries come along.
    pub programs: Vec<PathBuf>,
    /// Where a device guest's Unix socket appears. `None` makes a loopback guest.
    pub device_socket: Option<PathBuf>,
    /// The number of virtual CPUs.
    pub cpus: u32,
    /// The size of its memory, which also holds its files.
    pub memory_mebibytes: u32,
}

impl Default for GuestConfig {
    fn default() -> Self {
        Self {
            programs: Vec::new(),
            device_socket: None,
            cpus: 1,
            memory_mebibytes: 1024,
        }
    }
}

/// A running guest. It ends when it is dropped, or when the thread that booted it ends.
#[derive(Debug)]
pub struct Guest {
    /// The emulator. Its log is the guest's console, and its CPU time that of the whole guest.
    pub qemu: Process,
    device: Option<Process>,
    console: Mutex<Console>,
    folder: TempDir,
}

#[derive(Debug)]
struct Console {
    input: PipeWriter,
    output_bytes_taken: usize,
}

impl Guest {
    /// Boots a guest, and returns once it takes scripts. The first boot downloads the kernel.
    pub fn boot(config: &GuestConfig) -> Result<Self> {
        Self::boot_on(config, None)
    }

    /// Boots a device guest as an emulated enclave, on a QEMU with the `nitro-enclave` machine.
    pub fn boot_enclave(config: &GuestConfig, qemu: &Path) -> Result<Self> {
        ensure!(config.device_socket.is_some(), "an enclave needs a device");
        Self::boot_on(config, Some(qemu))
    }

    /// The enclave image file from which an emulated enclave booted.
    pub fn eif(&self) -> PathBuf {
        self.folder.path().join(machine::EIF)
    }

    fn boot_on(config: &GuestConfig, enclave_qemu: Option<&Path>) -> Result<Self> {
        let folder = TempDir::new()?;
        let (keyboard, input) = io::pipe()?;
        let (qemu, device) = machine::start(config, enclave_qemu, folder.path(), keyboard)?;
        let console = Mutex::new(Console {
            input,
            output_bytes_taken: 0,
        });
        let guest = Self {
            qemu,
            device,
            console,
            folder,
        };
        let status = guest.exchange("", GUEST_PATIENCE, &mut |_| ());
        let status = status.context("the guest did not boot")?;
        ensure!(
            status == 0,
            "the guest has no VSOCK: {}",
            guest.qemu.log_tail()
        );
        Ok(guest)
    }

    /// Runs a shell script and returns its output. Any status but success is an error.
    pub fn run(&self, script: &str) -> Result<String> {
        let mut output = String::new();
        let status = self.stream(script, GUEST_PATIENCE, |text| output.push_str(text))?;
        ensure!(
            status == 0,
            "`{script}` ended with status {status} in the guest:\n{output}"
        );
        Ok(output)
    }

    /// Runs a shell script, hands on its output as the lines arrive, and returns its status.
    pub fn stream(
        &self,
        script: &str,
        timeout: Duration,
        mut sink: impl FnMut(&str),
    ) -> Result<u8> {
        let line = script.replace('\\', r"\\").replace('\n', r"\n") + "\n";
        self.exchange(&line, timeout, &mut sink)
            .with_context(|| format!("`{script}` did not finish in the guest"))
    }

    /// Starts a program in the background. `command` is one command, as the shell spells it.
    pub fn spawn(&self, command: &str) -> Result<Daemon<'_>> {
        Daemon::spawn(self, command)
    }

    fn exchange(&self, line: &str, timeout: Duration, sink: &mut dyn FnMut(&str)) -> Result<u8> {
        let mut console = self.console.lock().unwrap_or_else(PoisonError::into_inner);
        console.input.write_all(line.as_bytes())?;
        let status = wait_for("an answer on the console", timeout, || {
            self.check_running()?;
            let log = self.qemu.log()?;
            let fresh = &log[console.output_bytes_taken..];
            let lines = &fresh[..fresh.rfind('\n').map_or(0, |end| end + 1)];
            console.output_bytes_taken += lines.len();
            let (output, status) = split_status(lines)?;
            sink(output);
            Ok(status)
        });
        if status.is_err() {
            // A late answer would pass for that of the next script.
            self.qemu.kill()?;
        }
        status.with_context(|| self.qemu.log_tail())
    }

    fn check_running(&self) -> Result<()> {
        if let Some(status) = self.qemu.exit_status()? {
            bail!("the guest has stopped ({status})");
        }
        if let Some(device) = &self.device
            && let Some(status) = device.exit_status()?
        {
            bail!(
                "the guest has lost its device: {status} from {}",
                device.log_tail()
            );
        }
        Ok(())
    }
}

/// Quotes a word for the guest's shell.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Splits whole lines of the console into a script's output and, if it has ended, its status.
fn split_status(lines: &str) -> Result<(&str, Option<u8>)> {
    let Some((output, rest)) = lines.split_once(STATUS_MARK) else {
        return Ok((lines, None));
    };
    let status = rest.lines().next().unwrap_or_default().parse();
    Ok((output, Some(status.context("a garbled exit status")?)))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::programs::output_of;

    #[test]
    fn a_status_may_follow_an_unfinished_line() {
        assert_eq!(split_status("a\nb\n").unwrap(), ("a\nb\n", None));
        let lines = format!("a\nb{STATUS_MARK}7\n");
        assert_eq!(split_status(&lines).unwrap(), ("a\nb", Some(7)));
    }

    #[test]
    fn a_shell_reads_a_quoted_word_back() {
        let word = "it's $HOME \\n \"`x`\"";
        let script = format!("printf %s {}", quote(word));
        assert_eq!(
            output_of(Command::new("sh").args(["-c", &script])).unwrap(),
            word
        );
    }
}
