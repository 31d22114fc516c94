//! Writes and reads version 1 of the wire format, as the specification gives it.

pub(crate) const FULL_BYTES: usize = 32_768;

pub(crate) const PADDING: u8 = 0;
pub(crate) const OPEN: u8 = 1;
pub(crate) const DATA: u8 = 2;
pub(crate) const FINISH: u8 = 3;
pub(crate) const CLOSE: u8 = 4;
pub(crate) const STREAM_CREDIT: u8 = 5;
pub(crate) const LINK_CREDIT: u8 = 6;
pub(crate) const PING: u8 = 7;
pub(crate) const PONG: u8 = 8;
pub(crate) const FAREWELL: u8 = 9;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    pub(crate) kind: u8,
    pub(crate) stream: u32,
    pub(crate) payload: Vec<u8>,
}

impl Frame {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let length = u16::try_from(self.payload.len()).expect("the payload fits");
        let (length, stream) = (length.to_le_bytes(), self.stream.to_le_bytes());
        [&[self.kind, 0], &length[..], &stream, &self.payload].concat()
    }
}

pub(crate) fn frame(kind: u8, stream: u32, payload: &[u8]) -> Frame {
    Frame {
        kind,
        stream,
        payload: payload.to_vec(),
    }
}

pub(crate) fn bare(kind: u8, stream: u32) -> Frame {
    frame(kind, stream, &[])
}

pub(crate) fn open(stream: u32) -> Frame {
    frame(OPEN, stream, b"\0peer local")
}

pub(crate) fn data(stream: u32, length: usize) -> Frame {
    frame(DATA, stream, &vec![b'x'; length])
}

pub(crate) fn credit(kind: u8, stream: u32, bytes: u32) -> Frame {
    frame(kind, stream, &bytes.to_le_bytes())
}

pub(crate) fn number(bytes: &[u8]) -> usize {
    (bytes.iter().rev()).fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// Puts batch headers on the bodies of one direction.
#[derive(Default)]
pub(crate) struct Writer {
    checksum: u32,
}

impl Writer {
    pub(crate) fn batch(&mut self, body: &[u8]) -> Vec<u8> {
        let length = u16::try_from(8 + body.len()).expect("the body fits");
        self.checksum = crc32c::crc32c_append(self.checksum, body);
        let lengths = [length.to_le_bytes(), (!length).to_le_bytes()].concat();
        [&lengths[..], &self.checksum.to_le_bytes(), body].concat()
    }
}

#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) length: usize,
    pub(crate) frames: Vec<Frame>,
}

/// Reads one direction, and panics at anything that a sender may not write.
#[derive(Default)]
pub(crate) struct Reader {
    unread: Vec<u8>,
    twin: Writer,
}

impl Reader {
    /// The batches that `bytes` completes.
    pub(crate) fn read(&mut self, bytes: &[u8]) -> Vec<Batch> {
        self.unread.extend(bytes);
        let mut batches = Vec::new();
        while let Some(length) = self.unread.get(..2).map(number) {
            assert!((16..=FULL_BYTES).contains(&length), "a batch of {length}");
            let Some(batch) = self.unread.get(..length) else {
                break;
            };
            assert_eq!(batch[..8], self.twin.batch(&batch[8..])[..8]);
            batches.push(Batch {
                length,
                frames: frames_of(batch),
            });
            self.unread.drain(..length);
        }
        batches
    }
}

fn frames_of(batch: &[u8]) -> Vec<Frame> {
    let (mut rest, mut frames) = (&batch[8..], Vec::new());
    while let [kind, ..] = *rest {
        if kind == PADDING {
            assert!(rest.iter().all(|&byte| byte == 0), "padding is zero");
            assert_eq!(batch.len(), FULL_BYTES, "only a full batch is padded");
            break;
        }
        assert_eq!(rest[1], 0, "the reserved byte is zero");
        let stream = u32::from_le_bytes([rest[4], rest[5], rest[6], rest[7]]);
        let (payload, after) = rest[8..].split_at(number(&rest[2..4]));
        frames.push(frame(kind, stream, payload));
        rest = after;
    }
    frames
}
