//! Finds the programs that the rig runs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};

static VARIANT: Mutex<Variant> = Mutex::new(Variant {
    folder: None,
    environment: Vec::new(),
});

/// Which build of the programs runs, and how. It holds for the whole process, so it is for tools
/// and not for tests, which share one.
#[derive(Clone, Debug)]
pub struct Variant {
    /// Where they are, if Cargo is not to build them.
    pub folder: Option<PathBuf>,
    /// More environment variables.
    pub environment: Vec<(&'static str, String)>,
}

impl Variant {
    /// Changes it for the programs that `start` starts.
    pub fn during<T>(change: impl FnOnce(&mut Self), start: impl FnOnce() -> T) -> T {
        let usual = Self::current().clone();
        change(&mut Self::current());
        let outcome = start();
        *Self::current() = usual;
        outcome
    }

    fn current() -> MutexGuard<'static, Self> {
        VARIANT.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One of the programs that this workspace builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// `vsockv-server`.
    Server,
    /// `vsockv-shim`.
    Shim,
    /// `vsockv`.
    Cli,
}

impl Program {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Server, Self::Shim, Self::Cli];

    /// The name of the executable, which is also that of its package.
    pub fn name(self) -> &'static str {
        match self {
            Self::Server => "vsockv-server",
            Self::Shim => "vsockv-shim",
            Self::Cli => "vsockv",
        }
    }

    /// The path of an up-to-date build, unless a [`Variant`] names another.
    ///
    /// Cargo gives a test only the programs of its own package, so the first call in a process
    /// runs `cargo build`, in the profile and target folder of the running executable.
    pub fn path(self) -> Result<PathBuf> {
        static BUILT: LazyLock<Result<PathBuf>> = LazyLock::new(build_programs);
        let given = Variant::current().folder.clone();
        let folder = match &given {
            Some(folder) => folder,
            None => BUILT.as_ref().map_err(|error| anyhow!("{error:#}"))?,
        };
        let path = folder.join(self.name());
        ensure!(path.is_file(), "there is no program {}", path.display());
        Ok(path)
    }

    /// A command that runs the program, with no arguments yet.
    pub fn command(self) -> Result<Command> {
        let mut command = Command::new(self.path()?);
        command.envs(Variant::current().environment.clone());
        Ok(command)
    }
}

/// The path of an up-to-date build of one of the crates' examples.
pub fn example(name: &str) -> Result<PathBuf> {
    let folder = build(&["--workspace", "--example", name])?;
    Ok(folder.join("examples").join(name))
}

/// Finds a tool on `PATH`. If it is missing, the error ends with `remedy`.
pub fn find_tool(name: &str, remedy: &str) -> Result<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .with_context(|| format!("{name} is not on PATH: {remedy}"))
}

/// Runs a command that is known to end, and returns its standard output if it succeeds.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed ({}):\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Cargo's target folder, in which the running executable lies.
pub fn target_folder() -> Result<PathBuf> {
    Ok(parent(&profile_folder()?)?.to_owned())
}

fn profile_folder() -> Result<PathBuf> {
    let executable = env::current_exe()?;
    let mut folder = parent(&executable)?;
    if folder.ends_with("deps") || folder.ends_with("examples") {
        folder = parent(folder)?;
    }
    Ok(folder.to_owned())
}

fn parent(path: &Path) -> Result<&Path> {
    path.parent()
        .context("the rig runs only from Cargo's target folder: use `cargo test` or `cargo run`")
}

fn build_programs() -> Result<PathBuf> {
    // With the examples come the features of `cargo test --workspace`, so no library builds twice.
    if profile_folder()?.ends_with("debug") {
        return build(&["--workspace", "--bins", "--examples"]);
    }
    let packages = Program::ALL.map(|program| ["--package", program.name()]);
    build(&[&["--bins"], packages.as_flattened()].concat())
}

/// Builds the `targets`, and returns the folder that they are in.
fn build(targets: &[&str]) -> Result<PathBuf> {
    let folder = profile_folder()?;
    let profile = match folder.file_name() {
        Some(name) if name != "debug" => name,
        _ => "dev".as_ref(),
    };
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // The compiled-in folder is another checkout's if the target folder was copied from there.
    let sources = env::var_os("CARGO_MANIFEST_DIR");
    cargo.current_dir(sources.unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into()));
    cargo.args(["build", "--quiet", "--profile"]);
    cargo.arg(profile).arg("--target-dir").arg(target_folder()?);
    output_of(cargo.args(targets))?;
    Ok(folder)
}
