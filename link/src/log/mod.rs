//! The programs' log: one line on standard error for each event, as text or as JSON.
//!
//! Whatever a message holds, it can neither end its line nor steer a terminal.

mod routes;

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::str::FromStr;
use std::sync::OnceLock;

use tracing::field::Field;
use tracing::{Event, Level, Subscriber, error, info, warn};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Registry, reload};

pub use self::routes::{flush, inheriting, speak_for, write_in_background};

/// The target of the events that [`relay`] makes, and the start of their messages.
const RELAYED: &str = "server: ";

static LOG: OnceLock<Log> = OnceLock::new();
static LEVEL: OnceLock<reload::Handle<LevelFilter, Registry>> = OnceLock::new();

/// How lines are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `TIME LEVEL MESSAGE`.
    #[default]
    Text,
    /// An object with `time`, `level`, `source` and `message`.
    Json,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err("say text or json"),
        }
    }
}

/// One program's log.
#[derive(Clone, Copy)]
pub struct Log {
    source: &'static str,
    format: Format,
    copy: fn(&[u8]),
}

impl Log {
    /// `source` is what JSON calls the program.
    pub fn new(source: &'static str, format: Format) -> Self {
        let copy = |_: &[u8]| {};
        Self {
            source,
            format,
            copy,
        }
    }

    /// Gives each line to `copy` too: with its line feed, and always as text.
    pub fn copied_to(self, copy: fn(&[u8])) -> Self {
        Self { copy, ..self }
    }

    /// Makes it the process's log. Only a `main` calls this, and only once.
    pub fn start(self, level: LevelFilter) {
        LOG.get_or_init(|| self);
        let (level, handle) = reload::Layer::new(level);
        LEVEL.get_or_init(|| handle);
        tracing_subscriber::registry().with(level).with(self).init();
    }

    /// Says why `program` is about to exit. The log need not have been started.
    pub fn last_words(self, program: &str, cause: &str) {
        print(&match self.format {
            Format::Text => format!("{program}: {}\n", tamed(cause)),
            Format::Json => json_line(&now(), Level::ERROR, self.source, &tamed(cause), &[]),
        });
    }

    fn write(self, level: Level, message: &str, is_relayed: bool) {
        let Some(speaker) = routes::speaker() else {
            return print(&self.line(None, level, message, is_relayed));
        };
        let route = speaker.route.as_deref();
        let notice = |lost| {
            let message = format!("lost {lost} line(s) of the log, as it was not read in time");
            self.line(route, Level::WARN, &message, false)
        };
        speaker.say(self.line(route, level, message, is_relayed), notice);
    }

    fn line(self, route: Option<&str>, level: Level, message: &str, is_relayed: bool) -> String {
        let (time, message) = (now(), tamed(message));
        let whose = route.map_or(String::new(), |name| format!("route {name}: "));
        let text = format!("{time} {level:>5} {whose}{message}\n");
        (self.copy)(text.as_bytes());
        let relayed = message.strip_prefix(RELAYED).filter(|_| is_relayed);
        let (level, source, said, then) = match (self.format, relayed) {
            (Format::Text, _) => return text,
            (Format::Json, None) => (level, self.source, &*message, None),
            (Format::Json, Some(line)) => match parts(line) {
                Some((then, level, said)) => (level, "server", said, Some(then)),
                None => (level, "server", line, None),
            },
        };
        let further = [("route", route), ("server_time", then)];
        json_line(&time, level, source, said, &further)
    }
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        let facts = event.metadata();
        self.write(*facts.level(), &message, facts.target() == RELAYED);
    }
}

/// Changes the level of the process's log, if [`Log::start`] has made that.
pub fn set_level(level: LevelFilter) {
    let _ = LEVEL.get().map(|handle| handle.reload(level));
}

/// Logs an error that no level hides.
pub fn fault(message: &str) {
    let unstarted = Log::new("", Format::Text);
    (LOG.get().unwrap_or(&unstarted)).write(Level::ERROR, message, false);
}

/// Logs a line of the server's log, given without its line feed. A warning or an error stays one.
pub fn relay(line: &[u8]) {
    let line = tamed(&String::from_utf8_lossy(line));
    match parts(&line) {
        Some((_, Level::ERROR, _)) => error!(target: RELAYED, "{RELAYED}{line}"),
        Some((_, Level::WARN, _)) => warn!(target: RELAYED, "{RELAYED}{line}"),
        _ => info!(target: RELAYED, "{RELAYED}{line}"),
    }
}

/// The time, the level and the message of a line of text.
fn parts(line: &str) -> Option<(&str, Level, &str)> {
    let (time, rest) = line.split_once(' ')?;
    let (level, message) = rest.trim_start().split_once(' ')?;
    let is_time = time.ends_with('Z') && time.starts_with(|c: char| c.is_ascii_digit());
    is_time.then_some((time, level.parse().ok()?, message))
}

/// Spells out the characters that end a line, steer a terminal or reorder text.
fn tamed(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

/// The texts are tamed, which leaves JSON only two characters to escape.
fn json_line(
    time: &str,
    level: Level,
    source: &str,
    said: &str,
    further: &[(&str, Option<&str>)],
) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
    let (level, message) = (level.as_str().to_ascii_lowercase(), quoted(said));
    let further: String = (further.iter())
        .filter_map(|&(name, text)| Some(format!(",\"{name}\":{}", quoted(text?))))
        .collect();
    let start = format!("\"time\":\"{time}\",\"level\":\"{level}\",\"source\":\"{source}\"");
    format!("{{{start}{further},\"message\":{message}}}\n")
}

fn now() -> String {
    let mut time = String::new();
    let _ = SystemTime.format_time(&mut Writer::new(&mut time));
    time
}

/// One write keeps the line whole. Standard error may be closed, which is no reason to stop.
fn print(line: &str) {
    let _ = io::stderr().write_all(line.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_not_text_is_spelt_out() {
        let shown = tamed("é \"a\\b\"\r\n\x1b[2J\u{9b}\u{2028}\u{202e}\0");
        let expected = r#"é "a\b"\r\n\u{1b}[2J\u{9b}\u{2028}\u{202e}\u{0}"#;
        assert_eq!(shown, expected);
        assert_eq!(tamed(expected), expected);
    }

    #[test]
    fn a_line_of_text_comes_apart_again() {
        let time = now();
        let line = format!("{time} {:>5} two  words", Level::WARN);
        assert_eq!(parts(&line), Some((&*time, Level::WARN, "two  words")));
        for other in ["", "(some lines were lost)", "an error here"] {
            assert_eq!(parts(other), None);
        }
    }
}
