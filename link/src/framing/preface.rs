//! The 32 bytes with which each side of a link introduces itself.

use std::ops::RangeInclusive;

use super::LinkError;

/// The first byte starts neither RESP, nor UTF-8 text, nor TLS. The line break makes a plain
/// Redis answer with an error instead of waiting.
const MAGIC: [u8; 8] = *b"\xf5vsockv\n";
const VERSIONS: RangeInclusive<u16> = 1..=1;
const WINDOW_BYTES: RangeInclusive<u32> = 1024..=4 * 1024 * 1024;
const LOG_FEATURE: u32 = 1;
const METRICS_FEATURE: u32 = 2;
const STORAGE_FEATURE: u32 = 4;
const EGRESS_FEATURE: u32 = 8;
const CONTROL_FEATURE: u32 = 16;
const FEED_FEATURE: u32 = 32;
const LOCAL_CLIENTS_FLAG: u16 = 1;
const CHECKED_BYTES: usize = Preface::BYTES - size_of::<u32>();

/// What one side tells the other before the first batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preface {
    /// How much data this side accepts on one stream before it has returned credit.
    pub stream_window_bytes: u32,
    /// The same for all streams together.
    pub link_window_bytes: u32,
    /// How many workers a server has, each of which needs a link. A dialer says zero.
    pub workers: u16,
    /// Whether this side offers the feature that carries the server's log.
    pub offers_log: bool,
    /// The same for the server's aggregate figures.
    pub offers_metrics: bool,
    /// The same for storage: a dialer has a directory, or a server wants one.
    pub offers_storage: bool,
    /// The same for a way out to the network.
    pub offers_egress: bool,
    /// The same for stop requests.
    pub offers_control: bool,
    /// The same for the feed that keeps a tunnel's cache fresh.
    pub offers_feed: bool,
    /// A dialer's word that its clients all come from its own machine.
    pub has_only_local_clients: bool,
}

impl Preface {
    /// The length on the wire.
    pub const BYTES: usize = 32;

    /// A preface with the usual windows, and no feature or flag.
    pub fn new(workers: u16) -> Self {
        // Above what a VSOCK carries in one round trip, and below what fills its transmit queue.
        const USUAL_WINDOW_BYTES: u32 = 256 * 1024;
        Self {
            stream_window_bytes: USUAL_WINDOW_BYTES,
            link_window_bytes: USUAL_WINDOW_BYTES,
            workers,
            offers_log: false,
            offers_metrics: false,
            offers_storage: false,
            offers_egress: false,
            offers_control: false,
            offers_feed: false,
            has_only_local_clients: false,
        }
    }

    /// Whether a link between these two is a [service link](crate::service).
    pub fn shares_service_with(&self, other: &Self) -> bool {
        (self.offers_storage && other.offers_storage)
            || (self.offers_egress && other.offers_egress)
            || (self.offers_control && other.offers_control)
    }

    /// Whether a connection that starts with `bytes` can be a link.
    pub fn may_start(bytes: &[u8]) -> bool {
        bytes.iter().zip(&MAGIC).all(|(seen, magic)| seen == magic)
    }

    /// The bytes on the wire.
    pub fn encode(&self) -> Vec<u8> {
        let features = u32::from(self.offers_log) * LOG_FEATURE
            + u32::from(self.offers_metrics) * METRICS_FEATURE
            + u32::from(self.offers_storage) * STORAGE_FEATURE
            + u32::from(self.offers_egress) * EGRESS_FEATURE
            + u32::from(self.offers_control) * CONTROL_FEATURE
            + u32::from(self.offers_feed) * FEED_FEATURE;
        let flags = u16::from(self.has_only_local_clients) * LOCAL_CLIENTS_FLAG;
        let mut bytes = MAGIC.to_vec();
        bytes.extend(VERSIONS.start().to_le_bytes());
        bytes.extend(VERSIONS.end().to_le_bytes());
        bytes.extend(features.to_le_bytes());
        bytes.extend(self.stream_window_bytes.to_le_bytes());
        bytes.extend(self.link_window_bytes.to_le_bytes());
        bytes.extend(self.workers.to_le_bytes());
        bytes.extend(flags.to_le_bytes());
        bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
        bytes
    }

    /// Reads the peer's preface, or returns `None` if `bytes` is only the start of one. A feature
    /// is in use only if both sides offer it, so the peer's unknown ones are ignored.
    pub fn decode(bytes: &[u8]) -> Result<Option<Self>, LinkError> {
        if !Self::may_start(bytes) {
            return Err(LinkError::NotALink);
        }
        let Some(bytes) = bytes.first_chunk::<{ Self::BYTES }>() else {
            return Ok(None);
        };
        let u16_at = |at: usize| u16::from_le_bytes([bytes[at], bytes[at + 1]]);
        let u32_at = |at: usize| u32::from(u16_at(at)) | u32::from(u16_at(at + 2)) << 16;
        if u32_at(CHECKED_BYTES) != crc32c::crc32c(&bytes[..CHECKED_BYTES]) {
            return Err(LinkError::BadPreface);
        }
        let (oldest, newest) = (u16_at(8), u16_at(10));
        if oldest.max(*VERSIONS.start()) > newest.min(*VERSIONS.end()) {
            return Err(LinkError::NoCommonVersion { oldest, newest });
        }
        let windows = [u32_at(16), u32_at(20)];
        if !windows.iter().all(|window| WINDOW_BYTES.contains(window)) {
            return Err(LinkError::BadPreface);
        }
        Ok(Some(Self {
            stream_window_bytes: windows[0],
            link_window_bytes: windows[1],
            workers: u16_at(24),
            offers_log: u32_at(12) & LOG_FEATURE != 0,
            offers_metrics: u32_at(12) & METRICS_FEATURE != 0,
            offers_storage: u32_at(12) & STORAGE_FEATURE != 0,
            offers_egress: u32_at(12) & EGRESS_FEATURE != 0,
            offers_control: u32_at(12) & CONTROL_FEATURE != 0,
            offers_feed: u32_at(12) & FEED_FEATURE != 0,
            has_only_local_clients: u16_at(26) & LOCAL_CLIENTS_FLAG != 0,
        }))
    }

    /// Like [`Preface::decode`], and refuses a dialer that sent more without waiting for the answer.
    pub fn decode_alone(bytes: &[u8]) -> Result<Option<Self>, LinkError> {
        match Self::decode(bytes)? {
            Some(_) if bytes.len() > Self::BYTES => Err(LinkError::BadPreface),
            decoded => Ok(decoded),
        }
    }
}
