//! Splits the file into lines of a name and a value.

use super::Mistake;

const BLANKS: [char; 3] = [' ', '\t', '\u{a0}'];

/// A line that says something.
pub(super) struct Line<'a> {
    pub(super) number: usize,
    /// In lower case.
    pub(super) name: String,
    /// Empty if there is none.
    pub(super) value: &'a str,
}

impl Line<'_> {
    pub(super) fn mistake(&self, cause: String) -> Mistake {
        let line = Some(self.number);
        Mistake { line, cause }
    }
}

/// A line ends with LF, CR or both. Joining files leaves byte-order marks at the starts of lines.
pub(super) fn lines(text: &str) -> impl Iterator<Item = Result<Line<'_>, Mistake>> {
    let lines = text.lines().flat_map(|line| line.split('\r')).zip(1..);
    lines.filter_map(|(line, number)| {
        let line = line.trim_start_matches('\u{feff}').trim_matches(BLANKS);
        if line.is_empty() || line.starts_with('#') {
            return None;
        }
        let (name, rest) = line.split_once(BLANKS).unwrap_or((line, ""));
        let mut line = Line {
            number,
            name: name.to_ascii_lowercase(),
            value: "",
        };
        Some(match value(rest.trim_start_matches(BLANKS)) {
            Ok(value) => {
                line.value = value;
                Ok(line)
            }
            Err(cause) => Err(line.mistake(cause.into())),
        })
    })
}

/// One word, or what is between two quotes. Only a comment may follow it.
fn value(text: &str) -> Result<&str, &'static str> {
    let (value, rest) = match text.chars().next() {
        None | Some('#') => return Ok(""),
        Some(quote @ ('"' | '\'')) => {
            (text[1..].split_once(quote)).ok_or("a quote is not closed; close it on this line")?
        }
        Some(_) => text.split_once(BLANKS).unwrap_or((text, "")),
    };
    let rest = rest.trim_start_matches(BLANKS);
    if !rest.is_empty() && !rest.starts_with('#') {
        Err("expected NAME VALUE, with one value and no `=`; put a value with spaces in quotes")
    } else if value.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) {
        Err("the value is not plain UTF-8 text; type it again, or save the file as UTF-8")
    } else {
        Ok(value)
    }
}
