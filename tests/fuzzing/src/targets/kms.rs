//! What the server reads from the shim and from KMS, and what the shim reads of credentials.

use super::{check_message, owned};
use crate::Verdict;
use crate::credential_formats::{self, body_of};
use crate::kms_wire::answer::{self, Credentials};
use crate::kms_wire::envelope::Envelope;
use crate::kms_wire::http::Response;
use crate::kms_wire::reply::{Delivery, Refusal};

/// The input is the shim's answer, and also a file or a response that the shim reads.
pub(super) fn credentials(input: &[u8]) -> Verdict {
    let from_file = credential_formats::Credentials::read(body_of(input).unwrap_or(input));
    match &from_file {
        Ok(found) => assert!(found.words().split(' ').count() <= 3 && is_one_line(&found.words())),
        Err(cause) => check_message(cause),
    }
    let words = answer::read(input).inspect_err(check_message);
    let from_shim = words.ok().and_then(Credentials::read);
    if let Some(Credentials { id, secret, token }) = &from_shim {
        let all = [id, secret].into_iter().chain(token);
        assert!(
            all.flat_map(|word| word.bytes())
                .all(|byte| byte.is_ascii_graphic())
        );
    }
    (from_file.is_ok() || from_shim.is_some()).into()
}

fn is_one_line(text: &str) -> bool {
    !text.contains(char::is_control)
}

pub(super) fn credential_seeds() -> Vec<Vec<u8>> {
    owned(&[
        "OK ID se/cret to+ken=\n",
        "ERR there are none\n",
        "[default]\naws_access_key_id = ID\naws_secret_access_key = secret\n",
        "HTTP/1.0 200 OK\r\n\r\n{\"AccessKeyId\":\"I\",\"SecretAccessKey\":\"s\",\"Token\":\"\\u0074\"}",
    ])
}

pub(super) fn envelope(input: &[u8]) -> Verdict {
    let Some(envelope) = Envelope::read(input) else {
        return Verdict::Refused;
    };
    assert!(envelope.key.len() + envelope.content.len() < input.len());
    assert_eq!(Envelope::read(&input[..input.len() - 1]), None);
    Verdict::Accepted
}

pub(super) fn envelope_seeds() -> Vec<Vec<u8>> {
    let start = b"\x30\x80\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x03\xa0\x80\x30\x80\x02\x01\x02\
        \x31\x81\x1a\x30\x18\x02\x01\x02\x80\x01N\
        \x30\x0b\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x07\x04\x03key\
        \x30\x80\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01\
        \x30\x1d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x01\x2a\x04\x10sixteen bytes ok";
    let contents: [&[u8]; 2] = [b"\x80\x04text", b"\xa0\x80\x04\x02te\x04\x02xt\0\0"];
    Vec::from(contents.map(|content| [start, content, &[0; 8]].concat()))
}

pub(super) fn response(input: &[u8]) -> Verdict {
    let Ok(Some(response)) = Response::read(input) else {
        return Verdict::Refused;
    };
    // The server reads what has arrived so far.
    let early = Response::read(&input[..input.len() / 2]);
    assert!(early.is_ok_and(|early| early.is_none_or(|early| early == response)));
    check_message(&Refusal::read(&response));
    Delivery::read(&response.body, "k").is_ok().into()
}

pub(super) fn response_seeds() -> Vec<Vec<u8>> {
    let bodies = [
        r#"{"KeyId":"k","CiphertextForRecipient":"MIA=","CiphertextBlob":"AQ==","Plaintext":null}"#,
        r#"{"__type":"a#ThrottlingException:b","message":"Rate\u0020exceeded"}"#,
    ];
    let framed = |body: &str| {
        let length = body.len();
        [
            format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n{body}"),
            format!(
                "HTTP/1.1 400 \r\nTransfer-Encoding: chunked\r\n\r\n{length:x}\r\n{body}\r\n0\r\n"
            ),
        ]
    };
    owned(bodies.map(framed).as_flattened())
}
