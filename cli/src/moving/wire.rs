//! A pipelined RESP2 connection, whose replies are read one part at a time.

use std::io;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufStream};
use tokio::time::timeout;

pub(crate) const BUFFER_BYTES: usize = 64 * 1024;
const LINE_MAX_BYTES: u64 = 64 * 1024;
const INFO_MAX_BYTES: usize = 4 << 20;
/// One large value can keep a server busy for long.
pub(crate) const SILENCE_MAX: Duration = Duration::from_secs(120);
const SHOWN_MAX_BYTES: usize = 200;

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Duplex for T {}

/// A reply, but for the items of a list and the bytes of a bulk string, which follow it.
pub(crate) enum Head {
    Status,
    Integer(i64),
    Null,
    Bulk(usize),
    List(usize),
    Error(String),
}

pub(crate) struct Wire {
    stream: BufStream<Box<dyn Duplex>>,
    /// What messages call the other end.
    peer: &'static str,
}

impl Wire {
    pub(crate) fn new(stream: impl Duplex + 'static, peer: &'static str) -> Self {
        let stream = BufStream::with_capacity(BUFFER_BYTES, BUFFER_BYTES, Box::new(stream) as _);
        Self { stream, peer }
    }

    /// Queues a request. It leaves once there is enough to send, or at [`Self::flush`].
    pub(crate) async fn send(&mut self, words: &[impl AsRef<[u8]>]) -> Result<()> {
        self.write(format!("*{}\r\n", words.len()).as_bytes())
            .await?;
        for word in words.iter().map(AsRef::as_ref) {
            self.write(format!("${}\r\n", word.len()).as_bytes())
                .await?;
            self.write(word).await?;
            self.write(b"\r\n").await?;
        }
        Ok(())
    }

    pub(crate) async fn flush(&mut self) -> Result<()> {
        patiently(self.peer, self.stream.flush()).await
    }

    /// Nothing else may be owed.
    pub(crate) async fn ask(&mut self, words: &[impl AsRef<[u8]>]) -> Result<Head> {
        self.send(words).await?;
        self.flush().await?;
        self.head().await
    }

    /// Like [`Self::ask`], for a request that may take longer than [`SILENCE_MAX`].
    pub(crate) async fn ask_within(
        &mut self,
        words: &[&str],
        limit: Duration,
    ) -> Result<Option<Head>> {
        self.send(words).await?;
        self.flush().await?;
        let Ok(arrival) = timeout(limit, self.stream.fill_buf()).await else {
            return Ok(None);
        };
        arrival.with_context(|| format!("lost the connection to {}", self.peer))?;
        self.head().await.map(Some)
    }

    pub(crate) async fn head(&mut self) -> Result<Head> {
        let line = self.line().await?;
        let number = || str::from_utf8(&line[1..]).ok()?.parse::<i64>().ok();
        let count = || usize::try_from(number()?).ok();
        let head = match &line[..] {
            [b'+', ..] => Some(Head::Status),
            [b'-', text @ ..] => Some(Head::Error(shown(text))),
            b"$-1" | b"*-1" => Some(Head::Null),
            [b':', ..] => number().map(Head::Integer),
            [b'$', ..] => count().map(Head::Bulk),
            [b'*', ..] => count().map(Head::List),
            _ => None,
        };
        head.ok_or_else(|| self.nonsense())
    }

    /// The bytes that follow [`Head::Bulk`]. Memory is taken only as they arrive.
    pub(crate) async fn body(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while body.len() < length {
            let missing = length - body.len();
            self.read_some(&mut body, missing).await?;
        }
        ensure!(self.line().await?.is_empty(), self.nonsense());
        Ok(body)
    }

    /// A whole bulk string of at most `length_max` bytes.
    pub(crate) async fn bulk(&mut self, length_max: usize) -> Result<Vec<u8>> {
        match self.head().await? {
            Head::Bulk(length) if length <= length_max => self.body(length).await,
            other => Err(self.unexpected(other)),
        }
    }

    /// A number from CONFIG GET, unless that is refused.
    pub(crate) async fn setting(&mut self, name: &str) -> Result<Option<usize>> {
        match self.ask(&["CONFIG", "GET", name]).await? {
            Head::List(2) => self.bulk(name.len()).await?,
            Head::List(0) | Head::Error(_) => return Ok(None),
            other => return Err(self.unexpected(other)),
        };
        let value = self.bulk(BUFFER_BYTES).await?;
        Ok(String::from_utf8_lossy(&value).parse().ok())
    }

    /// The keys of all databases, unless INFO is refused.
    pub(crate) async fn key_count(&mut self) -> Result<Option<u64>> {
        self.sum_in_info("keyspace", ":keys=").await
    }

    /// Unless INFO is refused.
    pub(crate) async fn evicted_keys(&mut self) -> Result<Option<u64>> {
        self.sum_in_info("stats", "evicted_keys:").await
    }

    /// Whether this database or a later one has keys, unless INFO is refused.
    pub(crate) async fn has_keys_from(&mut self, first: u64) -> Result<Option<bool>> {
        let database = |line: &str| line.strip_prefix("db")?.split(':').next()?.parse().ok();
        let info = self.info("keyspace").await?;
        Ok(info.map(|info| info.lines().any(|line| database(line) >= Some(first))))
    }

    /// Adds up the numbers that follow `label`.
    async fn sum_in_info(&mut self, section: &str, label: &str) -> Result<Option<u64>> {
        let count = |line: &str| line.split_once(label)?.1.split(',').next()?.parse().ok();
        let info = self.info(section).await?;
        Ok(info.map(|info| info.lines().filter_map(count).fold(0, u64::saturating_add)))
    }

    /// Unless it is refused.
    pub(crate) async fn info(&mut self, section: &str) -> Result<Option<String>> {
        match self.ask(&["INFO", section]).await? {
            Head::Bulk(length) if length <= INFO_MAX_BYTES => Ok(Some(
                String::from_utf8_lossy(&self.body(length).await?).into(),
            )),
            Head::Error(_) => Ok(None),
            other => Err(self.unexpected(other)),
        }
    }

    /// Appends at least one byte to `bytes`, and at most `count_max`.
    pub(crate) async fn read_some(&mut self, bytes: &mut Vec<u8>, count_max: usize) -> Result<()> {
        let arrived = patiently(self.peer, self.stream.fill_buf()).await?;
        let count = arrived.len().min(count_max);
        ensure!(count > 0, "{} closed the connection", self.peer);
        bytes.extend_from_slice(&arrived[..count]);
        self.stream.consume(count);
        Ok(())
    }

    /// Without its end.
    pub(crate) async fn line(&mut self) -> Result<Vec<u8>> {
        let (mut line, mut stream) = (Vec::new(), (&mut self.stream).take(LINE_MAX_BYTES));
        patiently(self.peer, stream.read_until(b'\n', &mut line)).await?;
        match line.pop() {
            Some(b'\n') => line.pop_if(|byte| *byte == b'\r'),
            None => bail!("{} closed the connection", self.peer),
            Some(_) => return Err(self.nonsense()),
        };
        Ok(line)
    }

    pub(crate) fn unexpected(&self, head: Head) -> anyhow::Error {
        match head {
            Head::Error(error) => anyhow!("{} says: {error}", self.peer),
            _ => self.nonsense(),
        }
    }

    fn nonsense(&self) -> anyhow::Error {
        anyhow!("{} does not answer as Redis does", self.peer)
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.chunks(BUFFER_BYTES) {
            patiently(self.peer, self.stream.write_all(piece)).await?;
        }
        Ok(())
    }
}

async fn patiently<T>(peer: &str, work: impl Future<Output = io::Result<T>>) -> Result<T> {
    let outcome = timeout(SILENCE_MAX, work).await;
    let outcome = outcome.map_err(|_| anyhow!("{peer} has been silent for {SILENCE_MAX:?}"))?;
    outcome.with_context(|| format!("lost the connection to {peer}"))
}

/// The start of a peer's text, fit for a terminal.
pub(crate) fn shown(text: &[u8]) -> String {
    vsockv_link::printable(text, SHOWN_MAX_BYTES)
}
