//! Pins version 1 of the wire format, byte for byte, in both directions.
//!
//! An enclave image and a shim are upgraded separately, so every later release must still speak
//! this. Never change these bytes: give a new format a new version, and a test of its own.

use vsockv_link::{Endpoints, LinkError, Preface, Role};

use crate::subject::{Seen, Subject, id, windows};

// A batch's header is on its first line, and each frame on a line of its own.
const DIALER_PREFACE: &str =
    "f576736f636b760a 01000100 00000000 00000400 00000400 0000 0000 7e9d6e2e";
const ACCEPTOR_PREFACE: &str =
    "f576736f636b760a 01000100 00000000 00040000 00080000 0400 0000 c821e6dc";
const REQUEST: &str = "
    4600 b9ff 8a167c06
    0100 0800 00000000 00613a3120623a32
    0100 0800 01000000 00633a3320623a32
    0200 0600 01000000 50494e470d0a
    0300 0000 01000000
    0700 0000 00000000";
const REPLY: &str = "
    2700 d8ff ddf0a726
    0800 0000 00000000
    0200 0700 01000000 2b504f4e470d0a
    0400 0000 01000000";
const BULK_HEAD: &str = "
    7802 87fd c8e80eb9
    0400 0000 01000000
    0200 5802 00000000";
const BULK_TAIL: &str = "0700 0000 00000000";
const CREDIT: &str = "
    2800 d7ff 9fca1509
    0600 0400 00000000 5e020000
    0800 0000 00000000
    0500 0400 00000000 58020000";
const FAREWELL: &str = "
    1300 ecff 196f7a9e
    0900 0300 00000000 627965";

fn hex(text: &str) -> Vec<u8> {
    let digits: String = text.split_whitespace().collect();
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).expect("it is hex");
    (0..digits.len()).step_by(2).map(byte).collect()
}

fn bulk() -> Vec<u8> {
    [hex(BULK_HEAD), vec![b'x'; 600], hex(BULK_TAIL)].concat()
}

fn prefaces() -> (Preface, Preface) {
    let mut acceptor = windows(1024, 2048);
    acceptor.workers = 4;
    (windows(262_144, 262_144), acceptor)
}

fn output(subject: &mut Subject) -> Vec<u8> {
    subject.link.flush();
    subject.writes().concat()
}

#[test]
fn the_prefaces_are_those_of_version_1() {
    let (dialer, acceptor) = prefaces();
    for (preface, bytes) in [(dialer, DIALER_PREFACE), (acceptor, ACCEPTOR_PREFACE)] {
        assert_eq!(preface.encode(), hex(bytes));
        assert_eq!(Preface::decode(&hex(bytes)), Ok(Some(preface)));
    }
}

#[test]
fn a_dialer_speaks_version_1() -> Result<(), LinkError> {
    let (ours, theirs) = prefaces();
    let mut dialer = Subject::with(Role::Dialer, ours, theirs);
    dialer.link.open(&Endpoints::new("a:1", "b:2"));
    dialer.link.open(&Endpoints::new("c:3", "b:2"));
    dialer.link.send(id(1), b"PING\r\n");
    dialer.link.finish(id(1));
    assert_eq!(output(&mut dialer), hex(REQUEST));

    dialer.receive_bytes(&hex(REPLY))?;
    dialer.link.send(id(0), &[b'x'; 600]);
    assert_eq!(output(&mut dialer), bulk());

    dialer.receive_bytes(&hex(CREDIT))?;
    assert_eq!(dialer.link.sendable(id(0)), 1024);
    dialer.link.say_farewell("bye");
    assert_eq!(output(&mut dialer), hex(FAREWELL));

    let reply = Seen::Data(id(1), b"+PONG\r\n".into());
    assert_eq!(
        dialer.seen,
        [reply, Seen::Closed(id(1)), Seen::Writable(id(0))]
    );
    Ok(())
}

#[test]
fn an_acceptor_speaks_version_1() -> Result<(), LinkError> {
    let (theirs, ours) = prefaces();
    let mut acceptor = Subject::with(Role::Acceptor, ours, theirs);
    acceptor.receive_bytes(&hex(REQUEST))?;
    acceptor.link.send(id(1), b"+PONG\r\n");
    acceptor.link.close(id(1));
    assert_eq!(output(&mut acceptor), hex(REPLY));

    acceptor.receive_bytes(&bulk())?;
    acceptor.link.release(id(0), 600);
    assert_eq!(output(&mut acceptor), hex(CREDIT));

    let farewell = acceptor.receive_bytes(&hex(FAREWELL));
    assert_eq!(farewell, Err(LinkError::Farewell("bye".into())));
    let expected = [
        Seen::Opened(id(0), Endpoints::new("a:1", "b:2")),
        Seen::Opened(id(1), Endpoints::new("c:3", "b:2")),
        Seen::Data(id(1), b"PING\r\n".into()),
        Seen::Finished(id(1)),
        Seen::Data(id(0), vec![b'x'; 600]),
    ];
    assert_eq!(acceptor.seen, expected);
    Ok(())
}
