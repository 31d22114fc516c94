//! Reads the lines of one route, or those before the first, as if they were flags.

use std::error::Error as _;

use clap::{Arg, ArgAction, Args, Command, FromArgMatches};

use super::Mistake;
use super::line::Line;

/// The options of one kind, and the lines that have set some.
pub(super) struct Section<'a> {
    options: Command,
    lines: Vec<Line<'a>>,
    flags: Vec<String>,
}

impl<'a> Section<'a> {
    pub(super) fn of<T: Args>() -> Self {
        Self {
            options: T::augment_args(Command::new("").no_binary_name(true)),
            lines: Vec::new(),
            flags: Vec::new(),
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.options.get_arguments().filter_map(Arg::get_long)
    }

    /// The number of the line that has set an option.
    pub(super) fn line_of(&self, name: &str) -> Option<usize> {
        let line = self.lines.iter().find(|line| line.name == name)?;
        Some(line.number)
    }

    /// Takes a line, or gives it back if its option is not of this section.
    pub(super) fn take(&mut self, line: Line<'a>) -> Result<Option<Line<'a>>, Mistake> {
        let name = line.name.as_str();
        let Some(option) = (self.options.get_arguments()).find(|it| it.get_long() == Some(name))
        else {
            return Ok(Some(line));
        };
        let may_repeat = matches!(option.get_action(), ArgAction::Append);
        if let Some(first) = self.line_of(name).filter(|_| !may_repeat) {
            return Err(line.mistake(format!(
                "line {first} has already set {name}; remove one, or start another route with `route NAME`"
            )));
        }
        let flag = flag(option, name, line.value).map_err(|cause| line.mistake(cause))?;
        self.flags.extend(flag);
        self.lines.push(line);
        Ok(None)
    }

    /// Puts the lines together. The error says what they lack.
    pub(super) fn finish<T: FromArgMatches>(&self) -> Result<T, String> {
        for option in self.options.get_arguments() {
            let name = option.get_long().unwrap_or_default();
            if option.is_required_set() && self.line_of(name).is_none() {
                return Err(format!("has no {name}; add {}", usage(option)));
            }
        }
        let matches = self.options.clone().try_get_matches_from(&self.flags);
        (matches.and_then(|matches| T::from_arg_matches(&matches)))
            .map_err(|error| format!("is wrong: {}", cause_of(&error)))
    }
}

/// Checks a value, and spells it as a flag. A switch that is off has none.
fn flag(option: &Arg, name: &str, value: &str) -> Result<Option<String>, String> {
    if !option.get_action().takes_values() {
        return match value.to_ascii_lowercase().as_str() {
            "" | "yes" => Ok(Some(format!("--{name}"))),
            "no" => Ok(None),
            _ => Err(format!("{name} takes yes or no")),
        };
    }
    if value.is_empty() {
        return Err(format!("{name} has no value; write {}", usage(option)));
    }
    let flag = format!("--{name}={value}");
    let alone = Command::new("").no_binary_name(true).arg(option.clone());
    match alone.try_get_matches_from([&flag]) {
        Ok(_) => Ok(Some(flag)),
        Err(error) => Err(format!(
            "{} cannot take '{value}': {}",
            usage(option),
            cause_of(&error)
        )),
    }
}

fn usage(option: &Arg) -> String {
    let value = option.get_value_names().and_then(<[_]>::first);
    let value = value.map_or("VALUE", |name| name.as_str());
    format!("`{} {value}`", option.get_long().unwrap_or_default())
}

/// Without what clap adds for a command line.
fn cause_of(error: &clap::Error) -> String {
    (error.source()).map_or_else(|| error.kind().to_string(), ToString::to_string)
}
