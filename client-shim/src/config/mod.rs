//! The program's flags, and the file of `--config`. It is public only for the program and its tests.
//!
//! ```text
//! metrics tcp:127.0.0.1:9379      # what all routes have in common comes first
//! route private
//!   listen tcp:0.0.0.0:6379       # a flag without its dashes, and its value
//!   upstream vsock:16:6379
//! ```

mod claims;
mod flags;
mod line;
mod section;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use vsockv_link::Address;

use self::claims::Claims;
pub use self::flags::{CommonFlags, RouteFlags};
use self::line::{Line, lines};
use self::section::Section;
use crate::Options;

/// A parent runs four enclaves at most, and ordinary servers may stand beside them.
pub const ROUTES_MAX: usize = 16;
const NAME_MAX_BYTES: usize = 64;
const FILE_MAX_BYTES: usize = 64 * 1024;

/// What a file says.
#[derive(Debug)]
pub struct Config {
    /// What stands before the first route.
    pub common: CommonFlags,
    /// At least one, each with its name. A name is fit for a log, a label and a URL as it is.
    pub routes: Vec<(String, Options)>,
}

/// What is wrong with a file.
#[derive(Debug)]
pub struct Mistake {
    /// Its number, if one is to blame.
    pub line: Option<usize>,
    /// It ends with the remedy.
    pub cause: String,
}

impl Config {
    /// Reads a file. An error names it.
    pub fn read(path: &Path) -> io::Result<Self> {
        let (mut bytes, shown) = (Vec::new(), path.display());
        (File::open(path).map(|file| file.take(FILE_MAX_BYTES as u64 + 1)))
            .and_then(|mut start| start.read_to_end(&mut bytes))
            .map_err(|cause| io::Error::other(format!("cannot read {shown}: {cause}")))?;
        Self::parse_with(&bytes, claims::resolved).map_err(|Mistake { line, cause }| {
            let place = line.map_or(String::new(), |line| format!(", line {line}"));
            io::Error::other(format!("{shown}{place}: {cause}"))
        })
    }

    /// Where the server of one route of a file listens.
    pub fn upstream_of(path: &Path, route: &str) -> io::Result<Address> {
        let routes = Self::read(path)?.routes;
        if let Some((_, options)) = routes.iter().find(|(name, _)| name == route) {
            return Ok(options.upstream.clone());
        }
        let names: Vec<_> = routes.iter().map(|(name, _)| name.as_str()).collect();
        let (shown, names) = (path.display(), names.join(", "));
        Err(io::Error::other(format!(
            "{shown} has no route '{route}'; give --route one of: {names}"
        )))
    }

    /// Reads the bytes of a file. It touches no socket and no directory.
    pub fn parse(bytes: &[u8]) -> Result<Self, Mistake> {
        Self::parse_with(bytes, Path::to_owned)
    }

    /// Two directories are the same if `resolve` gives one path for both.
    fn parse_with(bytes: &[u8], resolve: fn(&Path) -> PathBuf) -> Result<Self, Mistake> {
        let of_file = |cause: String| Mistake { line: None, cause };
        if bytes.len() > FILE_MAX_BYTES {
            let cause =
                format!("it has over {FILE_MAX_BYTES} bytes; check that it is the right file");
            return Err(of_file(cause));
        } else if bytes.contains(&0) {
            return Err(of_file("it is binary or UTF-16; save it as UTF-8".into()));
        }
        let text = String::from_utf8_lossy(bytes);
        let (mut common, mut sections) = (Section::of::<CommonFlags>(), Vec::new());
        for line in lines(&text) {
            let line = line?;
            if line.name == "route" {
                check_name(&line, &sections)?;
                sections.push((line, Section::of::<RouteFlags>()));
                continue;
            }
            let section = sections.last_mut().map_or(&mut common, |(_, last)| last);
            if let Some(stray) = section.take(line)? {
                return Err(misplaced(&stray));
            }
        }
        if sections.is_empty() {
            let cause =
                "it has no route; write `route NAME`, then `listen ADDR` and `upstream ADDR`";
            return Err(of_file(cause.into()));
        }
        let flags: CommonFlags = common.finish().map_err(|it| of_file(format!("it {it}")))?;
        let (mut routes, mut claims) = (Vec::new(), Claims::default());
        claims.listener(flags.metrics.as_ref(), common.line_of("metrics"))?;
        for (line, section) in &sections {
            let lacking = |lack| line.mistake(format!("route {} {lack}", line.value));
            let options = (section.finish().map(RouteFlags::into_options)).map_err(lacking)?;
            claims.route(&options, section, resolve)?;
            routes.push((line.value.to_owned(), options));
        }
        let common = flags;
        Ok(Self { common, routes })
    }
}

/// A line for each route, as `--check` prints them.
impl fmt::Display for Config {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, route) in &self.routes {
            write!(out, "route {name}: {} to {}", route.listen, route.upstream)?;
            if let Some(directory) = &route.directory {
                write!(out, ", files in {}", directory.display())?;
            }
            for destination in &route.egress.allowed {
                write!(out, ", egress to {destination}")?;
            }
            writeln!(out)?;
        }
        (self.common.metrics.iter()).try_for_each(|address| writeln!(out, "metrics on {address}"))
    }
}

fn check_name(line: &Line<'_>, routes: &[(Line<'_>, Section<'_>)]) -> Result<(), Mistake> {
    let name = line.value;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.len() <= NAME_MAX_BYTES
        && name.bytes().all(is_plain);
    let namesake = (routes.iter()).find(|(other, _)| other.value.eq_ignore_ascii_case(name));
    Err(line.mistake(match namesake {
        _ if !is_name => format!(
            "'{name}' cannot name a route; start with a letter or a digit, and use up to {NAME_MAX_BYTES} of those, `-`, `_` and `.`"
        ),
        Some((other, _)) => format!(
            "line {} already has a route {name}; give each its own name",
            other.number
        ),
        None if routes.len() == ROUTES_MAX => {
            format!("a shim has at most {ROUTES_MAX} routes; give the rest to another")
        }
        None => return Ok(()),
    }))
}

/// Says where a line belongs, if anywhere.
fn misplaced(line: &Line<'_>) -> Mistake {
    let (common, route) = (Section::of::<CommonFlags>(), Section::of::<RouteFlags>());
    let name = line.name.as_str();
    line.mistake(if common.names().any(|it| it == name) {
        format!("{name} is for all routes together; move it above the first `route` line")
    } else if route.names().any(|it| it == name) {
        format!("{name} is for one route; move it below a `route NAME` line")
    } else {
        let names: Vec<_> = common
            .names()
            .chain(["route"])
            .chain(route.names())
            .collect();
        let names = names.join(", ");
        let name = name.escape_debug();
        format!("there is no option '{name}'; write NAME VALUE, with one of: {names}")
    })
}
