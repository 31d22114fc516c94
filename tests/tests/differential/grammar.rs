//! Draws whole commands: mostly valid, with their options in any order and case.

use fastrand::Rng;

use crate::words::Kind::{self, *};
use crate::words::{Word, any_case};

/// A keyword, and the arguments that follow it.
type Clause = (&'static str, &'static [Kind]);

/// How often it is drawn, the names that share it, their fixed arguments and their options.
struct Form(u32, &'static str, &'static [Kind], &'static [Clause]);

/// An option without a keyword is a further argument.
const MORE_KEYS: &[Clause] = &[("", &[Key])];
const MORE_PAIRS: &[Clause] = &[("", &[Key, Value])];
const CONDITIONS: &[Clause] = &[("NX", &[]), ("XX", &[]), ("GT", &[]), ("LT", &[])];
const EXPIRY: &[Clause] = &[
    ("EX", &[Time]),
    ("PX", &[Time]),
    ("EXAT", &[Time]),
    ("PXAT", &[Time]),
    ("KEEPTTL", &[]),
    ("PERSIST", &[]),
    ("NX", &[]),
    ("XX", &[]),
    ("GET", &[]),
];
const LCS: &[Clause] = &[
    ("IDX", &[]),
    ("IDX", &[]),
    ("LEN", &[]),
    ("WITHMATCHLEN", &[]),
    ("MINMATCHLEN", &[Integer]),
];
const SCAN: &[Clause] = &[
    ("MATCH", &[Pattern]),
    ("MATCH", &[Pattern]),
    ("COUNT", &[Integer]),
    ("TYPE", &[TypeName]),
    ("NOVALUES", &[]),
];
const COPY: &[Clause] = &[("DB", &[Database]), ("REPLACE", &[])];
const FLUSH: &[Clause] = &[("ASYNC", &[]), ("SYNC", &[])];

pub(crate) const UNKNOWN_COMMANDS: &str = "GE GETT NO-SUCH-COMMAND";

const FORMS: &[Form] = &[
    Form(30, "SET", &[Key, Value], EXPIRY),
    Form(20, "APPEND GETSET SETNX", &[Key, Value], &[]),
    Form(6, "SETEX PSETEX", &[Key, Time, Value], &[]),
    Form(16, "MSET MSET MSETNX", &[Key, Value], MORE_PAIRS),
    Form(16, "GET GET GETDEL STRLEN TYPE PERSIST", &[Key], &[]),
    Form(10, "GETEX", &[Key], EXPIRY),
    Form(8, "GETRANGE SUBSTR", &[Key, Offset, Offset], &[]),
    Form(8, "SETRANGE", &[Key, Offset, Value], &[]),
    Form(8, "INCR DECR", &[Key], &[]),
    Form(10, "INCRBY DECRBY", &[Key, Integer], &[]),
    Form(20, "INCRBYFLOAT", &[Key, Float], &[]),
    Form(12, "LCS", &[Key, Key], LCS),
    Form(14, "MGET EXISTS TOUCH DEL UNLINK", &[Key], MORE_KEYS),
    Form(10, "EXPIRE PEXPIRE", &[Key, Time], CONDITIONS),
    Form(10, "EXPIREAT PEXPIREAT", &[Key, Time], CONDITIONS),
    Form(12, "TTL PTTL EXPIRETIME PEXPIRETIME", &[Key], &[]),
    Form(8, "RENAME RENAMENX", &[Key, Key], &[]),
    Form(8, "COPY", &[Key, Key], COPY),
    Form(4, "MOVE", &[Key, Database], &[]),
    Form(12, "KEYS", &[Pattern], &[]),
    Form(8, "SCAN", &[Cursor], SCAN),
    Form(6, "DBSIZE RANDOMKEY", &[], &[]),
    Form(3, "SELECT", &[Database], &[]),
    Form(2, "SWAPDB", &[Database, Database], &[]),
    Form(1, "FLUSHDB FLUSHALL", &[], FLUSH),
    Form(2, "PING ECHO", &[], &[("", &[Value])]),
    Form(2, UNKNOWN_COMMANDS, &[], &[("", &[Junk])]),
];

pub(crate) fn draw(random: &mut Rng) -> Vec<Word> {
    let mut ticket = random.u32(..FORMS.iter().map(|form| form.0).sum::<u32>());
    let is_drawn = |form: &&Form| ticket.checked_sub(form.0).map(|t| ticket = t).is_none();
    let Form(_, names, fixed, options) = FORMS.iter().find(is_drawn).expect("a ticket is in range");
    let names: Vec<&str> = names.split(' ').collect();
    let name = names[random.usize(..names.len())];

    let mut words = vec![any_case(random, name)];
    words.extend(fixed.iter().map(|kind| kind.draw(random)));
    for _ in 0..[0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 4][random.usize(..11)] {
        if let Some(&clause) = random.choice(*options) {
            push_clause(random, clause, &mut words);
        }
    }
    // Damage only the end: a shifted value could become a time that runs out mid-episode.
    match random.u8(..40) {
        0 => words.truncate(random.usize(1..=words.len())),
        1 | 2 => words.push(Junk.draw(random)),
        _ => {}
    }
    words
}

fn push_clause(random: &mut Rng, (keyword, kinds): Clause, words: &mut Vec<Word>) {
    if !keyword.is_empty() {
        let mut keyword = any_case(random, keyword);
        match random.u8(..60) {
            0 => keyword.extend(b"\0ignored"),
            1 => keyword.push(b'?'),
            _ => {}
        }
        words.push(keyword);
    }
    words.extend(kinds.iter().map(|kind| kind.draw(random)));
}

/// Whether the request is one of the commands in `names`, which are separated by spaces.
pub(crate) fn is_command(words: &[Word], names: &str) -> bool {
    words.first().is_some_and(|word| is_among(word, names))
}

/// Whether a word after the key is one of `keywords`, which are separated by spaces.
pub(crate) fn has_option(words: &[Word], keywords: &str) -> bool {
    words.iter().skip(2).any(|word| is_among(word, keywords))
}

fn is_among(word: &[u8], keywords: &str) -> bool {
    let word = word.split(|&byte| byte == 0).next().unwrap_or(word);
    (keywords.split(' ')).any(|keyword| word.eq_ignore_ascii_case(keyword.as_bytes()))
}
