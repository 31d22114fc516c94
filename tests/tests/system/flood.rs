//! A client that sends INCR faster than a server runs it, and reads its replies.

use std::io::{BufRead, BufReader, Write};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use anyhow::Result;
use socket2::Socket;
use vsockv_tests::{Address, PATIENCE};

/// It ends when its connection does, and after twice the rig's patience at the latest.
pub(crate) struct Flood(JoinHandle<usize>);

impl Flood {
    pub(crate) fn start(address: &Address, key: &str) -> Result<Self> {
        let (socket, requests) = (address.connect()?, format!("INCR {key}\r\n").repeat(10_000));
        let (mut writer, started): (Socket, _) = (socket.try_clone()?, Instant::now());
        thread::spawn(move || {
            while started.elapsed() < 2 * PATIENCE && writer.write_all(requests.as_bytes()).is_ok()
            {
            }
        });
        let replies = BufReader::new(socket).split(b'\n').map_while(Result::ok);
        Ok(Self(thread::spawn(move || replies.count())))
    }

    pub(crate) fn replies_until_closed(self) -> usize {
        self.0.join().expect("the reader panicked")
    }
}
