//! `--min-position` for the commands that reach several servers.

use anyhow::{Result, ensure};

use crate::upstream;

#[derive(clap::Args)]
pub(crate) struct Minimums {
    /// Refuse a server whose stored history does not contain this position; with a name, it is
    /// for that node of a cluster (repeatable)
    #[arg(long, value_name = "[NAME=]POSITION", value_parser = minimum)]
    min_position: Vec<(Option<String>, String)>,
}

impl Minimums {
    /// For the node of that name, or else for `--upstream`.
    pub(crate) fn of(&self, node: Option<&str>) -> Result<Option<&str>> {
        let mut given = (self.min_position.iter()).filter(|(name, _)| name.as_deref() == node);
        let first = given.next();
        ensure!(
            given.next().is_none(),
            "--min-position is given twice for one server; give each node its own, as NAME=POSITION"
        );
        Ok(first.map(|(_, position)| position.as_str()))
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &str> {
        (self.min_position.iter()).filter_map(|(name, _)| name.as_deref())
    }
}

fn minimum(text: &str) -> Result<(Option<String>, String), &'static str> {
    Ok(match text.trim().split_once('=') {
        Some((name, position)) => (Some(name.into()), upstream::position(position)?),
        None => (None, upstream::position(text)?),
    })
}
