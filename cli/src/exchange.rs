//! One request and its short answer, on a stream that has been proved.

use anyhow::{Context, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use vsockv_client::dial::Stream;
use vsockv_link::printable;
use zeroize::Zeroizing;

const LINE_MAX_BYTES: usize = 4096;
const TEXT_MAX_BYTES: usize = 64 * 1024;
const ENDED: &str = "the connection ended before the server's answer";
/// More than the length and the line ends of one word take.
const FRAMING_MAX_BYTES: usize = 32;

/// A string, or an error without its dash. Both are printable.
pub(crate) type Answer = Result<String, String>;

/// Reads nothing beyond the answer, and leaves no copy of `words`. The caller bounds the time.
pub(crate) async fn ask(stream: &mut Stream, words: &[&str]) -> anyhow::Result<Answer> {
    let line = begin(stream, words).await?;
    match line.split_at_checked(1) {
        Some(("+", status)) => Ok(Ok(status.into())),
        Some(("-", error)) => Ok(Err(error.into())),
        Some(("$", length)) if !length.starts_with('-') => Ok(Ok(read_line(stream).await?)),
        _ => bail!("the server's answer is neither a string nor an error"),
    }
}

/// Like [`ask`], for a string of several lines, which need not be printable.
pub(crate) async fn ask_for_text(stream: &mut Stream, words: &[&str]) -> anyhow::Result<Answer> {
    let line = begin(stream, words).await?;
    if let Some(error) = line.strip_prefix('-') {
        return Ok(Err(error.into()));
    }
    let length = line.strip_prefix('$').and_then(|it| it.parse().ok());
    let Some(length @ ..=TEXT_MAX_BYTES) = length else {
        bail!("the server's answer is no string of at most {TEXT_MAX_BYTES} bytes");
    };
    let mut text = vec![0; length + b"\r\n".len()];
    stream.read_exact(&mut text).await.context(ENDED)?;
    Ok(Ok(String::from_utf8_lossy(&text[..length]).into()))
}

/// Gives the first line of the answer.
async fn begin(stream: &mut Stream, words: &[&str]) -> anyhow::Result<String> {
    let sent = stream.write_all(encode(words).as_bytes()).await;
    sent.and(stream.flush().await)
        .context("the connection failed")?;
    read_line(stream).await
}

/// The first word of an error, such as `LOADING`.
pub(crate) fn code(error: &str) -> &str {
    error.split(' ').next().unwrap_or_default()
}

fn encode(words: &[&str]) -> Zeroizing<String> {
    // A buffer that grew would leave copies behind.
    let room = (words.iter()).fold(FRAMING_MAX_BYTES, |room, word| {
        room + word.len() + FRAMING_MAX_BYTES
    });
    let mut request = Zeroizing::new(String::with_capacity(room));
    request.push_str(&format!("*{}\r\n", words.len()));
    for word in words {
        request.extend([&format!("${}\r\n", word.len()), *word, "\r\n"]);
    }
    request
}

async fn read_line(stream: &mut Stream) -> anyhow::Result<String> {
    let mut line = Vec::new();
    loop {
        if let Some(text) = line.strip_suffix(b"\r\n") {
            return Ok(printable(text, LINE_MAX_BYTES));
        }
        ensure!(
            line.len() < LINE_MAX_BYTES,
            "the server's answer has no line end in {LINE_MAX_BYTES} bytes"
        );
        let byte = stream.read_u8().await;
        line.push(byte.context(ENDED)?);
    }
}
