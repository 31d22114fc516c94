//! Parses pipelines of requests. `redis-protocol` reads the same bytes, as a peer to compare with.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use redis_protocol::resp2::decode::decode_range;
use redis_protocol::resp2::types::RangeFrame;
use vsockv_benches::{key, request};
use vsockv_store::{Parsed, Parser};

#[global_allocator]
static ALLOCATOR: vsockv_server::Allocator = vsockv_server::Allocator;

const REQUESTS: usize = 128;
const WORD_MAX_BYTES: usize = 512 << 20;
/// What one TCP segment carries on Ethernet.
const PIECE_BYTES: usize = 1448;

type Words = Vec<Vec<u8>>;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let get = |number| vec![b"GET".to_vec(), key(number)];
    let set = |bytes| move |number| vec![b"SET".to_vec(), key(number), vec![b'v'; bytes]];
    let mget = |count| {
        move |number| {
            let keys = (number..number + count).map(key);
            [b"MGET".to_vec()].into_iter().chain(keys).collect()
        }
    };
    compare(&mut criterion, "get", usize::MAX, get);
    compare(&mut criterion, "set-32", usize::MAX, set(32));
    compare(&mut criterion, "set-32768", usize::MAX, set(32_768));
    compare(&mut criterion, "mget-100", usize::MAX, mget(100));
    compare(
        &mut criterion,
        "mget-1000-in-pieces",
        PIECE_BYTES,
        mget(1000),
    );
    inline(&mut criterion, get);
    criterion.final_summary();
}

/// Times both parsers on a pipeline that arrives `piece_bytes` at a time.
fn compare(
    criterion: &mut Criterion,
    name: &str,
    piece_bytes: usize,
    words: impl Fn(usize) -> Words,
) {
    let requests: Vec<_> = (0..REQUESTS).map(words).collect();
    let encode = |words: &Words| request(&words.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let input: Vec<u8> = requests.iter().flat_map(encode).collect();
    let (mut parser, mut ours, mut theirs) = (Parser::default(), Vec::new(), Vec::new());
    parse(&mut parser, &input, piece_bytes, |word| {
        ours.push(word.to_vec())
    });
    parse_with_peer(&input, piece_bytes, |word| theirs.push(word.to_vec()));
    assert!(
        ours == requests.concat() && theirs == ours,
        "{name} is misread"
    );

    let mut group = criterion.benchmark_group(format!("parser/{name}"));
    group.throughput(Throughput::Elements(REQUESTS as u64));
    group.bench_function("vsockv", |bencher| {
        bencher.iter(|| parse(&mut parser, black_box(&input), piece_bytes, discard));
    });
    group.bench_function("redis-protocol", |bencher| {
        bencher.iter(|| parse_with_peer(black_box(&input), piece_bytes, discard));
    });
}

/// The peer does not read inline requests.
fn inline(criterion: &mut Criterion, words: impl Fn(usize) -> Words) {
    let requests: Vec<_> = (0..REQUESTS).map(words).collect();
    let encode = |words: &Words| [words.join(&b' '), b"\r\n".to_vec()].concat();
    let input: Vec<u8> = requests.iter().flat_map(encode).collect();
    let (mut parser, mut seen) = (Parser::default(), Vec::new());
    parse(&mut parser, &input, usize::MAX, |word| {
        seen.push(word.to_vec())
    });
    assert_eq!(seen, requests.concat());

    let mut group = criterion.benchmark_group("parser/inline-get");
    group.throughput(Throughput::Elements(REQUESTS as u64));
    group.bench_function("vsockv", |bencher| {
        bencher.iter(|| parse(&mut parser, black_box(&input), usize::MAX, discard));
    });
}

fn discard(word: &[u8]) {
    black_box(word);
}

fn parse(parser: &mut Parser, input: &[u8], piece_bytes: usize, mut visit: impl FnMut(&[u8])) {
    in_pieces(input, piece_bytes, |arrived| {
        match parser
            .parse(arrived, WORD_MAX_BYTES)
            .expect("the request is valid")
        {
            Parsed::Request { arguments, length } => {
                arguments.iter().for_each(&mut visit);
                Some(length)
            }
            Parsed::Incomplete { .. } => None,
        }
    });
}

/// Uses the peer's decoder that copies nothing, as ours does not.
fn parse_with_peer(input: &[u8], piece_bytes: usize, mut visit: impl FnMut(&[u8])) {
    in_pieces(input, piece_bytes, |arrived| {
        let (frame, length) = decode_range(arrived).expect("the request is valid")?;
        let RangeFrame::Array(words) = frame else {
            panic!("a request is an array");
        };
        for word in words {
            if let RangeFrame::BulkString((start, end)) = word {
                visit(&arrived[start..end]);
            }
        }
        Some(length)
    });
}

/// After each piece, lets `take` consume requests until it finds none that is whole.
fn in_pieces(input: &[u8], piece_bytes: usize, mut take: impl FnMut(&[u8]) -> Option<usize>) {
    let (mut start, mut end) = (0, 0);
    for piece in input.chunks(piece_bytes) {
        end += piece.len();
        while start < end
            && let Some(length) = take(&input[start..end])
        {
            start += length;
        }
    }
}
