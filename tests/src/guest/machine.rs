//! Starts the emulator, and the process that plays a device guest's virtio-vsock device.

use std::fs;
use std::io::PipeReader;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::kernel::Kernel;
use super::{GuestConfig, eif, initramfs};
use crate::process::Process;
use crate::programs::find_tool;
use crate::wait::wait_until;

const QEMU: &str = "qemu-system-x86_64";
const DEVICE: &str = "vhost-device-vsock";
/// Any context id above the reserved ones would do.
const GUEST_CID: u32 = 16;
/// A quiet console, and an emulator that exits when the kernel panics.
const KERNEL_ARGUMENTS: &str = "console=ttyS0 loglevel=1 panic=-1 reboot=t edd=off mitigations=off";

/// The name of an emulated enclave's image, in the guest's folder.
pub(super) const EIF: &str = "guest.eif";

/// Returns the emulator, whose console reads `keyboard`, and the device if there is one.
pub(super) fn start(
    config: &GuestConfig,
    enclave_qemu: Option<&Path>,
    folder: &Path,
    keyboard: PipeReader,
) -> Result<(Process, Option<Process>)> {
    let mut qemu = match enclave_qemu {
        Some(program) => enclave(program, config, folder)?,
        None => ordinary(config, folder)?,
    };
    qemu.args(["-accel", "tcg", "-cpu", "max"]);
    qemu.args(["-smp", &config.cpus.to_string()]);
    qemu.args(["-m", &format!("{}M", config.memory_mebibytes)]);
    qemu.args(["-nodefaults", "-no-reboot"]);
    qemu.args(["-display", "none", "-serial", "stdio"]);

    let mut device = None;
    if let Some(socket) = &config.device_socket {
        let control = folder.join("vhost.sock");
        device = Some(start_device(&control, socket)?);
        qemu.arg("-chardev");
        qemu.arg(format!("socket,id=vsock,path={}", control.display()));
    }
    Ok((
        Process::spawn_with_input(&mut qemu, keyboard)?.named(QEMU),
        device,
    ))
}

fn ordinary(config: &GuestConfig, folder: &Path) -> Result<Command> {
    let mut qemu = tied_to_this_thread(&find_tool(QEMU, "install Debian's qemu-system-x86")?)?;
    let kernel = Kernel::locate()?;
    let image = folder.join("initramfs");
    let modules = vsock_modules(&kernel, config)?;
    fs::write(&image, initramfs::pack(&config.programs, &modules)?)?;

    // The device lives in another process, so the guest's memory must be shared.
    let size = config.memory_mebibytes;
    let memory = format!("memory-backend-memfd,id=memory,size={size}M,share=on");
    qemu.args(["-machine", "q35,memory-backend=memory", "-object", &memory]);
    qemu.arg("-kernel").arg(kernel.image()?);
    qemu.arg("-initrd").arg(image);
    qemu.args(["-append", KERNEL_ARGUMENTS]);
    if config.device_socket.is_some() {
        qemu.args(["-device", "vhost-user-vsock-pci,chardev=vsock"]);
    }
    Ok(qemu)
}

fn enclave(program: &Path, config: &GuestConfig, folder: &Path) -> Result<Command> {
    let kernel = Kernel::locate()?;
    let mut modules = vec![
        kernel.module("drivers/virtio", "virtio_mmio")?,
        kernel.module("drivers/misc", "nsm")?,
    ];
    modules.extend(vsock_modules(&kernel, config)?);
    let ramdisk = initramfs::pack(&config.programs, &modules)?;
    // This machine has no timer to calibrate against but the PIT, which fails on a busy host and
    // hangs the boot. A guess only makes the guest's clock run somewhat fast or slow.
    let arguments = format!("{KERNEL_ARGUMENTS} tsc_early_khz=2500000");
    let image = eif::pack(&fs::read(kernel.image()?)?, &arguments, &ramdisk);
    fs::write(folder.join(EIF), image)?;

    let mut qemu = tied_to_this_thread(program)?;
    // A QEMU that was never installed has no firmware of its own.
    qemu.args(["-L", "/usr/share/qemu", "-L", "/usr/share/seabios"]);
    qemu.args(["-machine", "nitro-enclave,vsock=vsock,id=guest,acpi=on"]);
    qemu.arg("-kernel").arg(folder.join(EIF));
    Ok(qemu)
}

fn vsock_modules(kernel: &Kernel, config: &GuestConfig) -> Result<Vec<PathBuf>> {
    let transport = match config.device_socket {
        Some(_) => "vmw_vsock_virtio_transport",
        None => "vsock_loopback",
    };
    ["vsock", "vmw_vsock_virtio_transport_common", transport]
        .into_iter()
        .map(|name| kernel.module("net/vmw_vsock", name))
        .collect()
}

fn start_device(control: &Path, socket: &Path) -> Result<Process> {
    // The device deletes whatever has the socket's name.
    ensure!(
        fs::metadata(socket).map_or(true, |found| found.file_type().is_socket()),
        "{} exists and is no socket: choose another path for the device",
        socket.display()
    );
    let remedy = "run `cargo install vhost-device-vsock --locked`";
    let mut command = tied_to_this_thread(&find_tool(DEVICE, remedy)?)?;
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
fn tied_to_this_thread(program: &Path) -> Result<Command> {
    let mut command = Command::new(find_tool("setpriv", "install Debian's util-linux")?);
    command.args(["--pdeathsig", "KILL"]).arg(program);
    Ok(command)
}
