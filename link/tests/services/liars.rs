//! A volume whose peer stalls, vanishes or lies.

use std::io::{self, ErrorKind, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use vsockv_link::service::pipe;
use vsockv_link::storage::Volume;

use crate::{message, read_all};

/// The replies are there before the requests, so only a call that must time out ever waits.
fn scripted(replies: &[u8]) -> io::Result<(Volume, UnixStream)> {
    let (near, mut far) = pipe()?;
    far.write_all(&[&message(129, &[1, 0]), replies].concat())?;
    Ok((Volume::new(near, Duration::from_millis(50))?, far))
}

#[test]
fn a_pipe_that_ends_within_a_file_is_never_its_end() -> io::Result<()> {
    let replies = [message(128, b""), message(131, b"abc"), message(131, b"")].concat();
    assert_eq!(read_all(&mut scripted(&replies)?.0, "snapshot")?, b"abc");
    for length in 0..replies.len() {
        let (mut volume, far) = scripted(&replies[..length])?;
        far.shutdown(Shutdown::Write)?;
        let error = read_all(&mut volume, "snapshot").expect_err("it is cut");
        assert_eq!(error.kind(), ErrorKind::ConnectionAborted);
    }
    Ok(())
}

#[test]
fn a_late_reply_is_not_taken_for_that_of_the_next_request() -> io::Result<()> {
    let (mut volume, mut far) = scripted(&[])?;
    let error = volume.sync().expect_err("nothing answers");
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    far.write_all(&message(128, b""))?;
    assert!(volume.sync().is_err());
    Ok(())
}

#[test]
fn an_append_that_nobody_takes_times_out() -> io::Result<()> {
    let (mut volume, _far) = scripted(&[])?;
    let error = volume.append(&vec![0; 16 << 20]).expect_err("it is full");
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    Ok(())
}

#[test]
fn a_failure_keeps_its_kind_and_cause_when_the_pipe_has_ended() -> io::Result<()> {
    let (mut volume, far) = scripted(&message(132, b"\x03no room"))?;
    drop(far);
    let error = volume.append(b"abc").expect_err("the pipe has ended");
    assert_eq!(error.kind(), ErrorKind::StorageFull);
    assert_eq!(error.to_string(), "no room");
    Ok(())
}

#[test]
fn a_reply_of_another_kind_is_no_success() -> io::Result<()> {
    for wrong in [message(130, b""), message(131, b""), message(7, b"")] {
        let error = scripted(&wrong)?.0.sync().expect_err("it is not DONE");
        assert!(error.to_string().contains("out of turn"), "{error}");
    }
    assert!(scripted(&message(128, b""))?.0.list().is_err());
    assert!(read_all(&mut scripted(&message(128, b"").repeat(2))?.0, "log-1").is_err());
    Ok(())
}
