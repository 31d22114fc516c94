//! Feeds the parser random input in random pieces. It must find what it finds in the whole, and
//! in well-formed input what the `redis-protocol` crate finds.

use fastrand::Rng;
use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::types::OwnedFrame;

use super::*;

const WORD_MAX_BYTES: usize = 1 << 20;

type Request = Vec<Vec<u8>>;

/// The requests, each with the offset of its end, and the error that followed them.
type Outcome = (Vec<(Request, usize)>, Option<ProtocolError>);

/// Parses `input` as it arrives in pieces of the lengths that `piece` gives.
fn parse_in_pieces(input: &[u8], mut piece: impl FnMut() -> usize) -> Outcome {
    let (mut parser, mut requests) = (Parser::default(), Vec::new());
    let (mut start, mut arrived) = (0, 0);
    loop {
        match parser.parse(&input[start..arrived], WORD_MAX_BYTES) {
            Ok(Parsed::Request { arguments, length }) => {
                start += length;
                requests.push((arguments.iter().map(Vec::from).collect(), start));
            }
            Ok(Parsed::Incomplete { .. }) if arrived == input.len() => return (requests, None),
            Ok(Parsed::Incomplete { awaited_length }) => {
                assert!(awaited_length.is_none_or(|length| length > arrived - start));
                parser.trim();
                arrived += piece().min(input.len() - arrived);
            }
            Err(error) => return (requests, Some(error)),
        }
    }
}

fn parse_whole(input: &[u8]) -> Outcome {
    parse_in_pieces(input, || usize::MAX)
}

fn parse_split(input: &[u8], random: &mut Rng) -> Outcome {
    let piece_max_bytes = 1 << random.u8(..12);
    parse_in_pieces(input, || random.usize(1..=piece_max_bytes))
}

fn oracle(input: &[u8]) -> Outcome {
    let (mut requests, mut start) = (Vec::new(), 0);
    while let Some((frame, length)) = decode(&input[start..]).unwrap() {
        let OwnedFrame::Array(words) = frame else {
            panic!("{frame:?} is no request");
        };
        let bytes = |word| match word {
            OwnedFrame::BulkString(bytes) => bytes,
            other => panic!("{other:?} is no word"),
        };
        start += length;
        requests.push((words.into_iter().map(bytes).collect(), start));
    }
    (requests, None)
}

/// Requests whose words look like the protocol's own marks, with lengths of one to five digits.
fn arrays(random: &mut Rng) -> Vec<u8> {
    let mut wire = Vec::new();
    for _ in 0..random.usize(1..6) {
        let count = match random.u8(..20) {
            0 => random.usize(95..105),
            _ => random.usize(..5),
        };
        wire.extend(format!("*{count}\r\n").bytes());
        for _ in 0..count {
            let length = match random.u8(..100) {
                0 => 10usize.pow(random.u32(2..=4)) - random.usize(..2),
                _ => random.usize(..12),
            };
            wire.extend(format!("${length}\r\n").bytes());
            wire.extend((0..length).map(|_| mark(random)));
            wire.extend(b"\r\n");
        }
    }
    wire
}

fn mark(random: &mut Rng) -> u8 {
    *random.choice(b"*$\r\n\r\n-019 \"'\\a\0\xff").unwrap()
}

#[test]
fn arrays_parse_as_in_the_oracle_however_they_are_split_or_cut_short() {
    for seed in 0..2000 {
        let mut random = Rng::with_seed(seed);
        let whole = arrays(&mut random);
        for input in [&whole, &whole[..random.usize(..whole.len())]] {
            let expected = oracle(input);
            assert!(parse_whole(input) == expected, "seed {seed}");
            assert!(parse_split(input, &mut random) == expected, "seed {seed}");
        }
    }
}

/// Damage also turns the rest of the input into inline requests.
#[test]
fn damaged_input_has_one_outcome_however_it_is_split() {
    use ProtocolError::*;
    let mut errors = Vec::new();
    for seed in 0..5000 {
        let mut random = Rng::with_seed(seed);
        let mut input = arrays(&mut random);
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..input.len());
            match random.u8(..3) {
                0 => input[at] = mark(&mut random),
                1 => input.insert(at, mark(&mut random)),
                _ => drop(input.remove(at)),
            }
        }
        let expected = parse_whole(&input);
        assert!(parse_split(&input, &mut random) == expected, "seed {seed}");
        errors.extend(expected.1);
    }
    for error in [InvalidCount, InvalidLength, NotBulk(b'*'), UnbalancedQuotes] {
        assert!(errors.contains(&error), "no input led to {error:?}");
    }
}

#[test]
fn a_line_is_awaited_up_to_its_limit() {
    for (before, marker, error) in [
        ("", "x", ProtocolError::EndlessInline),
        ("", "*", ProtocolError::EndlessCount),
        ("*1\r\n", "$", ProtocolError::EndlessLength),
    ] {
        let input = |bytes| format!("{before}{marker}{}", "1".repeat(bytes - 1)).into_bytes();
        assert_eq!(parse_whole(&input(LINE_MAX_BYTES)), (vec![], None));
        assert_eq!(parse_whole(&input(LINE_MAX_BYTES + 1)).1, Some(error));
    }
}

#[test]
fn a_claimed_count_reserves_nothing() {
    let mut parser = Parser::default();
    let parsed = parser.parse(b"*2147483647\r\n", WORD_MAX_BYTES);
    assert!(matches!(parsed, Ok(Parsed::Incomplete { .. })));
    assert_eq!(parser.spans.capacity(), 0);
}
