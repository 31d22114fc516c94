//! Applies the directives of the command line and of redis.conf.

use super::{ConfigError, Setting, Settings, Takes};
use crate::resp::Words;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
const UTF16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];
const OWN_LINE: &str = "a comment needs a line of its own";

type Outcome = Result<(), ConfigError>;
/// What to do about an `include`, given its path.
type Include<'a> = &'a mut dyn FnMut(&mut Settings, &str) -> Outcome;

impl Settings {
    /// Applies one directive, whose name may be in any case. On an error nothing changes.
    pub fn apply(&mut self, directive: &str, values: &[&str]) -> Result<(), ConfigError> {
        let value = values.join(" ");
        let has_comment = values.iter().skip(1).any(|word| word.starts_with('#'));
        let directive = match Setting::find(directive.as_bytes()) {
            None => return Err(ConfigError::unknown(directive)),
            Some(Setting::Own(directive)) => directive,
            Some(foreign) => {
                let refusal = |reason: String| ConfigError::foreign(foreign.name(), &reason);
                return match has_comment {
                    true => Err(ConfigError::new(format!("{}: {OWN_LINE}", foreign.name()))),
                    false => foreign.set(self, &value).map_err(refusal),
                };
            }
        };
        let outcome = match values {
            [] => Err("the value is missing".into()),
            [name, rules @ ..] if directive.takes == Takes::Rules => self.declare_user(name, rules),
            _ if has_comment => Err(OWN_LINE.into()),
            [_, _, ..] if directive.takes != Takes::List => Err("it takes one value".into()),
            _ => (directive.set)(self, &value),
        };
        // Surplus words may be a mistyped flag and its password.
        let quoted = match directive.takes {
            Takes::One | Takes::File => values.first().copied().or(Some("")),
            Takes::List => Some(value.as_str()),
            Takes::Secret | Takes::Rules => None,
        };
        outcome.map_err(|reason| ConfigError::refused(directive, quoted, &reason))
    }

    /// Applies the text of a redis.conf, and returns its first mistake. It goes on after one, since
    /// a later `listen` says where a shim will ask about it. It opens no file, so it refuses `include`.
    pub fn load(&mut self, text: &[u8]) -> Result<(), ConfigError> {
        self.load_text(text, &mut |settings, path| {
            settings.apply("include", &[path])
        })
    }

    pub(super) fn load_text(&mut self, text: &[u8], include: Include<'_>) -> Outcome {
        if UTF16_MARKS.iter().any(|mark| text.starts_with(mark)) {
            return Err(ConfigError::new("it is UTF-16; save the file as UTF-8").at_line(1));
        }
        let mut outcome = Ok(());
        for (line, number) in lines(text).zip(1..) {
            // Joined files have marks in the middle too.
            let line = line.strip_prefix(UTF8_MARK).unwrap_or(line);
            let loaded = self.load_line(line, include);
            outcome = outcome.and(loaded.map_err(|error| error.at_line(number)));
        }
        outcome
    }

    fn load_line(&mut self, line: &[u8], include: Include<'_>) -> Outcome {
        if line.contains(&0) {
            return Err(ConfigError::new(
                "it holds a zero byte, as UTF-16 does; save the file as UTF-8",
            ));
        }
        if line.trim_ascii_start().starts_with(b"#") {
            return Ok(());
        }
        let mut words = Words::default();
        let words = words.split(line).map_err(|_| {
            ConfigError::new("a quote is unbalanced; close it, at the end of its word")
        })?;
        let words: Result<Vec<&str>, _> = words.iter().map(str::from_utf8).collect();
        let words = words.map_err(|_| ConfigError::new("it is not UTF-8; save the file so"))?;
        refuse_lookalikes(line)?;
        match words[..] {
            [] => Ok(()),
            [word] if Setting::find(word.as_bytes()).is_none() => Err(ConfigError::stray(word)),
            [name, path] if name.eq_ignore_ascii_case("include") => include(self, path),
            [name, ref values @ ..] => self.apply(name, values),
        }
    }
}

/// What a word processor or a web page puts for a space or a quote would silently become part of
/// a password or a path. In a line with real quotes it is taken to be meant.
fn refuse_lookalikes(line: &[u8]) -> Outcome {
    let line = String::from_utf8_lossy(line);
    let is_lookalike = |c: &char| matches!(c, '\u{a0}' | '\u{200b}' | '\u{2018}'..='\u{201e}');
    match line.chars().find(is_lookalike) {
        Some(_) if !line.contains(['"', '\'']) => Err(ConfigError::new(
            "it holds a curly quote or an invisible space; type a plain one, or put the value in plain quotes",
        )),
        _ => Ok(()),
    }
}

/// A lone CR ends a line too, or a comment would hide the directives after it.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    (text.split(|&byte| byte == b'\n'))
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
        .flat_map(|line| line.split(|&byte| byte == b'\r'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mistake(text: &[u8]) -> String {
        Settings::default().load(text).unwrap_err().to_string()
    }

    #[test]
    fn reads_a_file_however_its_lines_end() {
        let lines = [
            "\u{feff}# Don't mind this quote.",
            "",
            "\tPORT   7000 ",
            "listen 'unix:/a b'",
            "listen \"vsock:1\"",
            "bind ::1 127.0.0.1",
            "client-output-buffer-limit normal 2MB 0 0",
        ];
        for end in ["\n", "\r\n", "\r"] {
            let mut settings = Settings::default();
            settings.load(lines.join(end).as_bytes()).unwrap();
            assert_eq!(settings.port, Some(7000));
            assert_eq!(settings.listen, ["unix:/a b", "vsock:1"]);
            assert_eq!(settings.bind, ["::1", "127.0.0.1"]);
            assert_eq!(settings.output_limit_bytes(), Some(2 << 20));
        }
    }

    #[test]
    fn lines_after_a_mistake_still_count() {
        let mut settings = Settings::default();
        let error = settings
            .load(b"workers x\nlisten vsock:5\nport x")
            .unwrap_err();
        assert!(error.to_string().starts_with("line 1:"), "{error}");
        assert_eq!(settings.listen, ["vsock:5"]);
    }

    #[test]
    fn names_the_line_and_the_mistake() {
        let cases: [(&[u8], &str); 10] = [
            (b"\r\n\r\nmaxclient 5", "line 3: vsockv has no directive"),
            (b"Max_Clients 5", "did you mean \"maxclients\"?"),
            (b"port", "missing; the form is `port PORT`"),
            (b"port 1 2", "it takes one value"),
            (b"bind a # b", "a comment needs a line of its own"),
            (b"workers 1025", "between 1 and 1024"),
            (b"save 60", "Invalid save parameters"),
            (b"listen \"a", "a quote is unbalanced"),
            (b"listen \xe9", "not UTF-8"),
            (b"\xff\xfe#\0\n\0", "UTF-16"),
        ];
        for (text, expected) in cases {
            assert!(mistake(text).contains(expected), "{}", mistake(text));
        }
    }

    #[test]
    fn an_unsupported_directive_is_named_without_its_value() {
        let message = mistake(b"primaryauth hunter2");
        assert!(message.contains("\"primaryauth\"; remove it") && !message.contains("hunter2"));
        let expected = "line 1: masterauth: vsockv does not support replication; remove it";
        assert_eq!(mistake(b"masterauth hunter2"), expected);
    }

    #[test]
    fn every_directive_reads_back_what_it_shows() {
        let mut settings = Settings::default();
        settings.load(b"listen vsock:1\nbind a b").unwrap();
        for directive in Setting::visible() {
            let (shown, mut fresh) = (directive.show(&settings), Settings::default());
            fresh.apply(directive.name(), &[&shown]).unwrap();
            assert_eq!(directive.show(&fresh), shown);
        }
    }
}
