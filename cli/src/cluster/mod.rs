//! `vsockv cluster`: plans, shows and changes a cluster's slot map.
//!
//! | Module | Its job |
//! |---|---|
//! | `maps`, `minimums` | what all commands share that deal with nodes |
//! | `plan`, `show` | print a map |
//! | `course` | decides which steps lead to a map, without I/O |
//! | `apply` | takes them |

mod apply;
mod course;
pub(crate) mod maps;
pub(crate) mod minimums;
mod plan;
mod show;

use vsockv_link::process;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a slot map that gives each node an even share
    #[command(after_help = plan::HELP)]
    Plan(plan::Flags),
    /// Give the nodes a slot map, and move their keys to match it
    #[command(after_help = apply::HELP)]
    Apply(apply::Flags),
    /// Print the slot map of a live node, inside attested TLS
    #[command(after_help = show::HELP)]
    Show(show::Flags),
}

pub(crate) async fn run(command: &Command) -> anyhow::Result<()> {
    match command {
        Command::Plan(flags) => plan::run(flags),
        Command::Apply(flags) => apply::run(flags, process::stop_signal()?).await,
        Command::Show(flags) => show::run(flags).await,
    }
}
