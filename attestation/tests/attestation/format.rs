//! Documents and bindings that are malformed, even under a good signature.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ciborium::Value;
use vsockv_attestation::{
    Binding, FormatError, VerifyError, read_document, unverified_timestamp_ms,
};

use crate::forge::{Forge, NOW, cbor, pcrs};

fn refusal(forge: &Forge, document: &[u8]) -> FormatError {
    match forge.check(document) {
        Err(VerifyError::Format(cause)) => cause,
        other => panic!("expected a format error, found {other:?}"),
    }
}

#[test]
fn tags_indefinite_maps_and_unknown_keys_are_accepted() {
    let forge = Forge::new().with("later", 1);
    let payload = cbor(&Value::Map(forge.fields.clone()));
    let indefinite = forge.sign(&[&[0xbf], &payload[1..], &[0xff]].concat());
    for document in [[vec![0xd2], forge.document()].concat(), indefinite] {
        assert_eq!(forge.check(&document).unwrap().module_id, "forged");
        assert_eq!(unverified_timestamp_ms(&document), Ok(NOW * 1000));
    }
}

#[test]
fn an_unsigned_document_gives_its_time_and_is_refused() {
    let forge = Forge::new();
    // As QEMU's emulated NSM writes it: the algorithm is -1, and the signature 64 zeros.
    let document = cbor(&Value::Array(vec![
        Value::Bytes(vec![0xa1, 0x01, 0x20]),
        Value::Map(Vec::new()),
        Value::Bytes(cbor(&Value::Map(forge.fields.clone()))),
        Value::Bytes(vec![0; 64]),
    ]));
    assert_eq!(unverified_timestamp_ms(&document), Ok(NOW * 1000));
    assert!(refusal(&forge, &document).to_string().contains("ES384"));
}

#[test]
fn every_truncation_and_every_changed_byte_is_refused() {
    let forge = Forge::new();
    let document = forge.document();
    for index in 0..document.len() {
        assert_eq!(
            refusal(&forge, &document[..index]),
            FormatError::Truncated { part: "document" }
        );
        let mut changed = document.clone();
        changed[index] ^= 1 << (index % 8);
        assert!(forge.check(&changed).is_err(), "byte {index}");
    }
}

#[test]
fn size_depth_and_trailing_bytes_are_bounded() {
    let forge = Forge::new();
    assert_eq!(
        refusal(&forge, &[0; 20_000]),
        FormatError::TooLarge { found: 20_000 }
    );
    for opener in [0x81, 0x9f, 0xa1, 0xd2] {
        assert_eq!(
            refusal(&forge, &[opener; 16_000]),
            FormatError::TooDeep { part: "document" }
        );
        assert_eq!(
            refusal(&forge, &forge.sign(&[opener; 16_000])),
            FormatError::TooDeep { part: "payload" }
        );
    }
    for huge in [0x5b, 0x7b, 0x9b, 0xbb] {
        assert_eq!(
            refusal(&forge, &[huge, 0x7f, 0, 0, 0, 0, 0, 0, 0]),
            FormatError::Truncated { part: "document" }
        );
    }
    assert_eq!(
        refusal(&forge, &[0x1c]),
        FormatError::NotCbor { part: "document" }
    );
    let payload = [cbor(&Value::Map(forge.fields.clone())), vec![0]].concat();
    for (part, document) in [
        ("payload", forge.sign(&payload)),
        ("document", [forge.document(), vec![0]].concat()),
    ] {
        assert_eq!(
            refusal(&forge, &document),
            FormatError::TrailingBytes { part, found: 1 }
        );
    }
}

#[test]
fn fields_are_checked() {
    for (field, value, message) in [
        ("module_id", Value::from(""), "malformed module_id"),
        (
            "digest",
            "\x1b[2J".into(),
            r#"expected SHA384, found the text "\u{1b}[2J""#,
        ),
        ("timestamp", (-1).into(), "malformed timestamp"),
        ("timestamp", Value::Null, "timestamp is missing"),
        ("pcrs", pcrs(&[(1, 1)]), "PCR0 is missing"),
        ("pcrs", pcrs(&[(0, 1), (32, 1)]), "malformed PCR index"),
        ("pcrs", pcrs(&[(0, 1), (0, 0xa0)]), "\"PCR0\" appears twice"),
        (
            "pcrs",
            Value::Map(vec![(0.into(), vec![1_u8; 47].into())]),
            "found 47 bytes",
        ),
        ("cabundle", Value::Array(vec![]), "malformed cabundle"),
        ("certificate", vec![0_u8; 1025].into(), "found 1025 bytes"),
        ("nonce", vec![0_u8; 1025].into(), "malformed nonce"),
        (
            "user_data",
            cbor(&Value::Map(vec![("vsockv".into(), 2.into())])).into(),
            "expected version 1",
        ),
    ] {
        let forge = Forge::new().with(field, value);
        let found = refusal(&forge, &forge.document()).to_string();
        assert!(found.contains(message), "{found}");
    }
    let mut forge = Forge::new();
    forge.fields.push(("nonce".into(), Value::Null));
    assert_eq!(
        refusal(&forge, &forge.document()),
        FormatError::Duplicate {
            key: "nonce".into()
        }
    );
}

#[test]
fn a_binding_skips_new_keys_and_needs_all_of_its_own() {
    let binding = Binding::new([1; 16], [2; 32], b"abc", b"", true);
    assert!(hex::encode(binding.leaf_sha256).starts_with("ba7816bf"));
    let map: Value = ciborium::from_reader(&binding.encode()[..]).unwrap();
    let mut entries = map.into_map().unwrap();
    for index in 0..entries.len() {
        let mut fewer = entries.clone();
        fewer.remove(index);
        assert!(matches!(
            Binding::decode(&cbor(&Value::Map(fewer))),
            Err(FormatError::Missing { .. })
        ));
    }
    entries.push(("later".into(), 1.into()));
    assert_eq!(Binding::decode(&cbor(&Value::Map(entries))), Ok(binding));
}

#[test]
fn a_saved_document_may_be_text() {
    let document = Forge::new().document();
    let base64 = BASE64_STANDARD.encode(&document);
    let wrapped = format!("\u{feff}{}\r\n{}\r\n", &base64[..70], &base64[70..]);
    let utf16 = wrapped.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let url = BASE64_URL_SAFE_NO_PAD.encode(&document);
    for file in [
        document.clone(),
        hex::encode_upper(&document).into(),
        wrapped.into(),
        utf16,
        url.into(),
    ] {
        assert_eq!(read_document(&file).unwrap(), document);
    }
    for file in [&b""[..], b"844", b"what?", b"\x80\x81"] {
        assert!(read_document(file).is_err());
    }
}

#[test]
fn other_headers_and_signature_sizes_are_refused() {
    let forge = Forge::new();
    for (index, value, part) in [
        (
            0,
            Value::from(vec![0xa1_u8, 0x01, 0x26]),
            "protected header",
        ),
        (
            1,
            Value::Map(vec![(7.into(), Value::Array(vec![]))]),
            "unprotected header",
        ),
        (2, Value::Null, "payload"),
        (3, vec![1_u8; 64].into(), "signature"),
    ] {
        let mut envelope: Vec<Value> = ciborium::from_reader(&forge.document()[..]).unwrap();
        envelope[index] = value;
        let found = refusal(&forge, &cbor(&envelope.into()));
        assert!(
            matches!(found, FormatError::Unexpected { field, .. } if field == part),
            "{found}"
        );
    }
}
