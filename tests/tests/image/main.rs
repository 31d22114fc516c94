//! The enclave's image, the kernel that it must run on, and the scripts that deploy it.

mod built;
mod emulated_enclave;
mod mocks;
mod old_kernel;
mod run_enclave;
mod session;
mod vsockv_deploy;

use std::path::{Path, PathBuf};

/// Runs its arguments with only the system calls of Linux 4.14.
const OLD_KERNEL: &str = env!("CARGO_BIN_EXE_vsockv-old-kernel");

/// A file of this repository.
fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
