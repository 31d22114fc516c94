//! Sends one message on each stream of a link and echoes it: packing, checksums, credit and
//! pacing in both directions, with a copy in place of the socket.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use vsockv_link::{Endpoints, Event, Inbox, Link, Preface, Role, StreamId};

#[global_allocator]
static ALLOCATOR: vsockv_server::Allocator = vsockv_server::Allocator;

/// Streams, and the bytes of a message: a lone request, many clients, pipelines, large values.
const SHAPES: [(usize, usize); 4] = [(1, 36), (200, 36), (8, 4096), (1, 32_768)];

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("framing/echo");
    for (streams, bytes) in SHAPES {
        let mut pair = Pair::new(streams);
        let message: Vec<u8> = (0..251).cycle().take(bytes).collect();
        pair.check(&message);
        let (elements, bytes) = (streams as u64, (streams * bytes) as u64);
        group.throughput(Throughput::ElementsAndBytes { elements, bytes });
        group.bench_function(format!("{streams}x{}", message.len()), |bencher| {
            bencher.iter(|| pair.echo(black_box(&message), |_, bytes| _ = black_box(bytes)));
        });
    }
    group.finish();
    criterion.final_summary();
}

struct Side {
    link: Link,
    inbox: Inbox,
}

impl Side {
    fn new(role: Role) -> Self {
        Self {
            link: Link::new(role, Preface::new(0), Preface::new(0), Duration::MAX),
            inbox: Inbox::default(),
        }
    }

    /// Takes in all that `peer` has to write, and shows the data to `visit`.
    fn receive(&mut self, peer: &mut Link, mut visit: impl FnMut(&mut Link, StreamId, &[u8])) {
        peer.flush();
        while let write @ [_, ..] = peer.next_write() {
            self.inbox.space()[..write.len()].copy_from_slice(write);
            self.inbox.fill(write.len());
            peer.mark_written(write.len());
            while let Some(batch) = self.inbox.next_batch().expect("the batch is valid") {
                for frame in batch {
                    let event = frame.and_then(|frame| self.link.handle(frame));
                    if let Some(Event::Data(id, bytes)) = event.expect("the frame is valid") {
                        visit(&mut self.link, id, bytes);
                        self.link.release(id, bytes.len());
                    }
                }
            }
        }
    }
}

struct Pair {
    dialer: Side,
    acceptor: Side,
    streams: Vec<StreamId>,
}

impl Pair {
    fn new(streams: usize) -> Self {
        let (mut dialer, endpoints) = (Side::new(Role::Dialer), Endpoints::new("peer", "local"));
        let open = |_| dialer.link.open(&endpoints).expect("the link has room");
        Self {
            streams: (0..streams).map(open).collect(),
            dialer,
            acceptor: Side::new(Role::Acceptor),
        }
    }

    fn echo(&mut self, message: &[u8], mut visit: impl FnMut(StreamId, &[u8])) {
        for &id in &self.streams {
            send(&mut self.dialer.link, id, message);
        }
        self.acceptor.receive(&mut self.dialer.link, send);
        (self.dialer).receive(&mut self.acceptor.link, |_, id, bytes| visit(id, bytes));
    }

    /// Goes on past the windows, since an iteration relies on the credit from those before it.
    fn check(&mut self, message: &[u8]) {
        let window_bytes = Preface::new(0).stream_window_bytes as usize;
        for _ in 0..=window_bytes / message.len() {
            let mut echoes = vec![Vec::new(); self.streams.len()];
            let streams = self.streams.clone();
            self.echo(message, |id, bytes| {
                let index = streams.binary_search(&id).expect("the stream is ours");
                echoes[index].extend_from_slice(bytes);
            });
            assert!(echoes.iter().all(|echo| echo == message));
        }
    }
}

fn send(link: &mut Link, id: StreamId, bytes: &[u8]) {
    assert!(bytes.len() <= link.sendable(id), "the shape fits the link");
    link.send(id, bytes);
}
