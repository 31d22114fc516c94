//! The handshake: versions, features, windows, and telling a link from other protocols.

use vsockv_link::{LinkError, Preface};

use crate::subject::windows;

/// A valid preface with `field` written at `offset`, under a fresh checksum.
fn decode_with(offset: usize, field: &[u8]) -> Result<Option<Preface>, LinkError> {
    let mut bytes = b"\xf5vsockv\n\x01\0\x01\0\0\0\0\0\0\x10\0\0\0\x20\0\0\0\0\0\0".to_vec();
    bytes[offset..offset + field.len()].copy_from_slice(field);
    bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
    Preface::decode(&bytes)
}

#[test]
fn any_range_of_versions_that_includes_ours_will_do() {
    let offer = |oldest: u16, newest: u16| {
        decode_with(8, &[oldest.to_le_bytes(), newest.to_le_bytes()].concat())
    };
    for (oldest, newest) in [(1, 1), (0, 1), (1, 2), (0, u16::MAX)] {
        assert_eq!(offer(oldest, newest), Ok(Some(windows(4096, 8192))));
    }
    for (oldest, newest) in [(0, 0), (2, 2), (2, 9), (1, 0), (2, 1)] {
        assert_eq!(
            offer(oldest, newest),
            Err(LinkError::NoCommonVersion { oldest, newest })
        );
    }
}

#[test]
fn unknown_features_and_flags_are_ignored() {
    let plain = Ok(Some(windows(4096, 8192)));
    assert_eq!(decode_with(12, &[0xc0, 0xff, 0xff, 0xff]), plain);
    assert_eq!(decode_with(26, &[0xfe, 0xff]), plain);
}

#[test]
fn each_feature_and_flag_has_its_bit() {
    let (mut log, mut local) = (windows(4096, 8192), windows(4096, 8192));
    (log.offers_log, local.has_only_local_clients) = (true, true);
    let mut metrics = windows(4096, 8192);
    metrics.offers_metrics = true;
    let mut feed = windows(4096, 8192);
    feed.offers_feed = true;
    for (offset, bit, preface) in [
        (12, 1, log),
        (12, 2, metrics),
        (12, 32, feed),
        (26, 1, local),
    ] {
        assert_eq!(decode_with(offset, &[bit]), Ok(Some(preface)));
        assert_eq!(Preface::decode(&preface.encode()), Ok(Some(preface)));
    }
}

#[test]
fn windows_range_from_1_kib_to_4_mib() {
    for bytes in [1024_u32, 4 << 20] {
        assert_eq!(
            decode_with(16, &bytes.to_le_bytes()),
            Ok(Some(windows(bytes, 8192)))
        );
        assert_eq!(
            decode_with(20, &bytes.to_le_bytes()),
            Ok(Some(windows(4096, bytes)))
        );
    }
    for bytes in [0, 1023, (4 << 20) + 1, u32::MAX] {
        for offset in [16, 20] {
            assert_eq!(
                decode_with(offset, &bytes.to_le_bytes()),
                Err(LinkError::BadPreface)
            );
        }
    }
}

#[test]
fn a_preface_may_arrive_in_pieces() {
    let bytes = Preface::new(513).encode();
    for length in 0..Preface::BYTES {
        assert!(Preface::may_start(&bytes[..length]));
        assert_eq!(Preface::decode(&bytes[..length]), Ok(None));
    }
    assert_eq!(Preface::decode(&bytes), Ok(Some(Preface::new(513))));
}

#[test]
fn every_flipped_bit_is_detected() {
    for bit in 0..Preface::BYTES * 8 {
        let mut bytes = Preface::new(4).encode();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let error = if bit < 64 {
            LinkError::NotALink
        } else {
            LinkError::BadPreface
        };
        assert_eq!(Preface::decode(&bytes), Err(error));
    }
}

#[test]
fn the_first_byte_tells_a_link_from_anything_else() {
    for byte in (0..=u8::MAX).filter(|&byte| byte != 0xf5) {
        assert!(!Preface::may_start(&[byte]));
        assert_eq!(Preface::decode(&[byte]), Err(LinkError::NotALink));
    }
}
