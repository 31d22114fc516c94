//! Starts the emulator, and the process that plays a device guest's virtio-vsock device.

use std::fs;
use std::io::PipeReader;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::kernel::Kernel;
use super::{GuestConfig, initramfs};
use crate::process::Process;
use crate::programs::find_tool;
use crate::wait::wait_until;

const QEMU: &str = "qemu-system-x86_64";
const DEVICE: &str = "vhost-device-vsock";
/// Any context id above the reserved ones would do.
const GUEST_CID: u32 = 16;
/// A quiet console, and an emulator that exits when the kernel panics.
const KERNEL_ARGUMENTS: &str = "console=ttyS0 loglevel=1 panic=-1 reboot=t edd=off mitigations=off";

/// Returns the emulator, whose console reads `keyboard`, and the device if there is one.
pub(super) fn start(
    config: &GuestConfig,
    folder: &Path,
    keyboard: PipeReader,
) -> Result<(Process, Option<Process>)> {
    let mut qemu = tied_to_this_thread(QEMU, "install Debian's qemu-system-x86")?;
    let kernel = Kernel::locate()?;
    let transport = match config.device_socket {
        Some(_) => "vmw_vsock_virtio_transport",
        None => "vsock_loopback",
    };
    let modules = ["vsock", "vmw_vsock_virtio_transport_common", transport]
        .into_iter()
        .map(|name| kernel.vsock_module(name))
        .collect::<Result<Vec<_>>>()?;
    let image = folder.join("initramfs");
    fs::write(&image, initramfs::pack(&config.programs, &modules)?)?;

    // The device lives in another process, so the guest's memory must be shared.
    let size = format!("{}M", config.memory_mebibytes);
    let memory = format!("memory-backend-memfd,id=memory,size={size},share=on");
    qemu.args([
        "-machine",
        "q35,memory-backend=memory",
        "-object",
        &memory,
        "-m",
        &size,
    ]);
    qemu.args([
        "-accel",
        "tcg",
        "-cpu",
        "max",
        "-smp",
        &config.cpus.to_string(),
    ]);
    qemu.args([
        "-nodefaults",
        "-no-reboot",
        "-display",
        "none",
        "-serial",
        "stdio",
    ]);
    qemu.arg("-kernel")
        .arg(kernel.image()?)
        .arg("-initrd")
        .arg(image);
    qemu.args(["-append", KERNEL_ARGUMENTS]);

    let mut device = None;
    if let Some(socket) = &config.device_socket {
        let control = folder.join("vhost.sock");
        device = Some(start_device(&control, socket)?);
        qemu.args([
            "-chardev",
            &format!("socket,id=vsock,path={}", control.display()),
        ]);
        qemu.args(["-device", "vhost-user-vsock-pci,chardev=vsock"]);
    }
    Ok((
        Process::spawn_with_input(&mut qemu, keyboard)?.named(QEMU),
        device,
    ))
}

fn start_device(control: &Path, socket: &Path) -> Result<Process> {
    // The device deletes whatever has the socket's name.
    ensure!(
        fs::metadata(socket).map_or(true, |found| found.file_type().is_socket()),
        "{} exists and is no socket: choose another path for the device",
        socket.display()
    );
    let remedy = "run `cargo install vhost-device-vsock --locked`";
    let mut command = tied_to_this_thread(DEVICE, remedy)?;
    command.args(["--guest-cid", &GUEST_CID.to_string()]);
    command
        .arg("--socket")
        .arg(control)
        .arg("--uds-path")
        .arg(socket);
    let device = Process::spawn(&mut command)?.named(DEVICE);
    wait_until("the device's socket", || {
        ensure!(device.exit_status()?.is_none(), "the device has ended");
        Ok(control.exists())
    })
    .with_context(|| device.log_tail())?;
    Ok(device)
}

/// A command whose process the kernel kills when this thread ends, even by a signal.
fn tied_to_this_thread(tool: &str, remedy: &str) -> Result<Command> {
    let mut command = Command::new(find_tool("setpriv", "install Debian's util-linux")?);
    command
        .args(["--pdeathsig", "KILL"])
        .arg(find_tool(tool, remedy)?);
    Ok(command)
}
