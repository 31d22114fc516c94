//! How long a SYNC may keep others from capturing the keys.

use super::*;

#[test]
fn a_reader_is_closed_after_a_minute_of_silence_and_not_while_it_reads() {
    let mut fixture = Fixture::new();
    fixture.feed("SETRANGE large 5000000 x\nREPLCONF capa eof\nSYNC\n");
    let Fixture {
        executor, session, ..
    } = &mut fixture;
    let mut wake_at = |session: &mut Session, millis| {
        (0..2).for_each(|_| _ = executor.wake(session, at(millis)));
        session.ended()
    };
    assert_eq!(wake_at(session, 1000), None);
    assert_eq!(wake_at(session, 61_000), None);
    session.replies.consume(session.replies.len());
    assert_eq!(wake_at(session, 62_000), None);
    assert_eq!(wake_at(session, 122_000), None);
    assert_eq!(wake_at(session, 122_001), Some(Ending::SlowExport));
}
