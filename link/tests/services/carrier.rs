//! Both sides of a service link in one runtime, with blocking code on their pipes.

use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use tokio::task::spawn_blocking;
use vsockv_link::service::{Service, ServiceLink, is_open, pipe};
use vsockv_link::{Preface, Socket, Transport};

use crate::{PATIENCE, noise};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const USUAL_WINDOW_BYTES: u32 = 256 * 1024;

struct Pair {
    dialer: ServiceLink,
    acceptor: ServiceLink,
}

impl Pair {
    async fn new(window_bytes: u32) -> Outcome<Self> {
        let mut preface = Preface::new(0);
        preface.offers_egress = true;
        (preface.stream_window_bytes, preface.link_window_bytes) = (window_bytes, window_bytes);
        let (one, other) = tokio::net::UnixStream::pair()?;
        let socket = |end: tokio::net::UnixStream| Socket::new(end.into_std()?.into());
        let (dialed, accepted) = tokio::try_join!(
            Transport::start(socket(one)?, preface, PATIENCE),
            Transport::accept(socket(other)?, Vec::new(), preface, PATIENCE),
        )?;
        Ok(Self {
            dialer: ServiceLink::new(dialed.0, dialed.1),
            acceptor: ServiceLink::new(accepted.0, accepted.1),
        })
    }

    /// The dialer's end of a new pipe, and the acceptor's.
    async fn open(&mut self) -> Outcome<(UnixStream, UnixStream)> {
        let (near, far) = pipe()?;
        self.dialer.open(Service::Egress, far);
        let (_, accepted) = tokio::select! {
            lost = self.dialer.carry() => lost?,
            opened = self.acceptor.carry() => opened?,
        };
        for end in [&near, &accepted] {
            end.set_read_timeout(Some(PATIENCE))?;
            end.set_write_timeout(Some(PATIENCE))?;
        }
        Ok((near, accepted))
    }

    async fn during<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Outcome<T> {
        let interruption = tokio::select! {
            done = spawn_blocking(work) => return Ok(done??),
            other = self.dialer.carry() => other,
            other = self.acceptor.carry() => other,
        };
        Err(format!("{interruption:?}").into())
    }
}

/// Sends bytes one way and closes, and gives all that arrives.
fn transfer(mut from: UnixStream, mut to: UnixStream, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    let (writer, mut arrived) = (std::thread::spawn(move || from.write_all(&bytes)), vec![]);
    to.read_to_end(&mut arrived)?;
    writer.join().expect("it does not panic").map(|()| arrived)
}

#[tokio::test]
async fn all_bytes_arrive_before_the_close_in_both_directions_under_any_window() -> Outcome {
    for (window_bytes, count) in [(1024, 50_001), (65_536, 500_001), (262_144, 5_000_001)] {
        let mut pair = Pair::new(window_bytes).await?;
        let ((a, b), (c, d)) = (pair.open().await?, pair.open().await?);
        for (from, to) in [(a, b), (d, c)] {
            assert!(
                pair.during(move || transfer(from, to, noise(count)))
                    .await?
                    == noise(count)
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn bulk_crosses_in_full_writes() -> Outcome {
    const BYTES: usize = 5 * 32_752;
    let mut pair = Pair::new(USUAL_WINDOW_BYTES).await?;
    let (mut near, mut accepted) = pair.open().await?;
    accepted.write_all(&noise(BYTES))?;
    pair.during(move || near.read_exact(&mut vec![0; BYTES]))
        .await?;
    assert_eq!(pair.acceptor.take_traffic().full_writes, 5);
    Ok(())
}

#[tokio::test]
async fn a_pipe_that_is_not_read_holds_up_only_its_own_writer() -> Outcome {
    let mut pair = Pair::new(USUAL_WINDOW_BYTES).await?;
    let ((_deaf, mut stalled), (to, from)) = (pair.open().await?, pair.open().await?);
    stalled.set_write_timeout(Some(Duration::from_millis(100)))?;
    let arrived = pair.during(move || {
        let error = stalled
            .write_all(&vec![0; 32 << 20])
            .expect_err("it stalls");
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
        transfer(from, to, noise(1_000_000))
    });
    assert!(arrived.await? == noise(1_000_000));
    Ok(())
}

#[tokio::test]
async fn last_words_reach_a_side_that_is_still_writing() -> Outcome {
    let mut pair = Pair::new(USUAL_WINDOW_BYTES).await?;
    let (mut near, mut accepted) = pair.open().await?;
    near.write_all(b"full")?;
    drop(near);
    let words = pair.during(move || {
        let (error, mut words) = (io::copy(&mut io::repeat(0), &mut accepted), [0; 4]);
        assert_ne!(error.expect_err("it ends").kind(), ErrorKind::WouldBlock);
        accepted.read_exact(&mut words).map(|()| words)
    });
    assert_eq!(&words.await?, b"full");
    Ok(())
}

#[tokio::test]
async fn pipes_are_bounded_and_end_with_their_link() -> Outcome {
    let (mut pair, mut pipes) = (Pair::new(USUAL_WINDOW_BYTES).await?, Vec::new());
    for _ in 0..32 {
        pipes.push(pair.open().await?);
    }
    let (mut surplus, far) = pipe()?;
    surplus.set_read_timeout(Some(PATIENCE))?;
    pair.dialer.open(Service::Egress, far);
    assert_eq!(pair.during(move || surplus.read(&mut [0])).await?, 0);
    assert!(pipes.iter().all(|(a, b)| is_open(a) && is_open(b)));
    drop(pair);
    assert!(pipes.iter().all(|(a, b)| !is_open(a) && !is_open(b)));
    Ok(())
}
