//! Servers that stall, close in mid-reply or send nonsense. Each must cause a typed error, on the
//! handle and on both kinds of dedicated connection.

use std::io::Write;
use std::net::{Shutdown, TcpListener};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use redis::{ErrorKind, RedisError, Value, pipe};
use vsockv_client::dial::{DialError, Dialer};
use vsockv_client::{Builder, Client, Policy, Verifier};
use vsockv_tests::impostor::listen;
use vsockv_tests::{Address, PATIENCE};

use crate::scripted::{saying, serve};
use crate::{ask, in_time, plain};

/// Long enough for a login on a loaded machine.
const SHORT: Duration = Duration::from_secs(2);

/// The errors of the handle, a dedicated connection and a subscriber. The handle must then work.
async fn errors(builder: Builder) -> Result<[RedisError; 3]> {
    let mut client = builder.connect().await?;
    let (mut own, mut subscriber) = (client.dedicated().await?, client.pubsub().await?);
    let (shared, dedicated, subscribing) = in_time(async {
        tokio::join!(
            ask::<Value>(&mut client, "ACT"),
            ask::<Value>(&mut own, "ACT"),
            subscriber.subscribe(&["a", "b"]),
        )
    })
    .await?;
    assert_eq!(ask::<String>(&mut client, "ECHO mine").await?, "mine");
    Ok([
        shared.err().context("the handle accepted it")?,
        dedicated.err().context("the connection accepted it")?,
        subscribing.err().context("the subscriber accepted it")?,
    ])
}

#[tokio::test]
async fn nonsense_fails_at_once() -> Result<()> {
    let (deep, endless) = ("*1\r\n".repeat(100_000), "+".repeat(100_000));
    for (nonsense, cause) in [
        ("HTTP/1.1 400 Bad Request", "not RESP"),
        (":twelve\r\n", "not RESP"),
        ("$2\r\nlonger\r\n", "not RESP"),
        ("!-1\r\n", "not RESP"),
        ("*1\r\n>1\r\n+message\r\n", "not RESP"),
        ("$9223372036854775807\r\n", "larger than"),
        ("%4611686018427387904\r\n", "larger than"),
        ("*999999999999999999999999999999\r\n", "larger than"),
        (&deep, "nested"),
        (&endless, "line is longer"),
        ("+first\r\n+second\r\n", "no call waits"),
        ("+first\r\n-ERR go \x1b[2J away\r\n", r"ERR go \x1b[2J away"),
    ] {
        let builder = plain(&saying(nonsense)?)?.response_timeout(Duration::MAX);
        let [shared, others @ ..] = errors(builder).await.context(cause)?;
        assert_eq!(shared.kind(), ErrorKind::Parse, "{shared}");
        assert!(shared.to_string().contains(cause), "{shared}");
        for error in others {
            assert!(
                matches!(error.kind(), ErrorKind::Io | ErrorKind::Parse),
                "{error}"
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn only_a_confirmation_passes_for_a_subscription() -> Result<()> {
    for reply in [
        "+OK\r\n",
        ":1\r\n",
        "$-1\r\n",
        "*2\r\n$4\r\npong\r\n$0\r\n\r\n",
    ] {
        let client = plain(&saying(reply)?)?.connect().await?;
        let mut subscriber = client.pubsub().await?;
        subscriber.ping::<()>().await?;
        let outcome = in_time(subscriber.subscribe("a")).await?;
        assert!(outcome.is_err(), "{reply}");
    }
    Ok(())
}

#[tokio::test]
async fn a_status_that_is_no_utf8_costs_no_connection() -> Result<()> {
    let mut client = plain(&saying(b"+a\xff\r\n")?)?.connect().await?;
    assert_eq!(ask::<String>(&mut client, "ACT").await?, "a\u{fffd}");
    Ok(())
}

#[tokio::test]
async fn the_time_behind_a_blocked_write_counts_towards_the_timeout() -> Result<()> {
    let address = serve(|socket| {
        std::thread::sleep(SHORT * 6 / 10);
        socket.write_all(b"+OK\r\n")
    })?;
    let mut first = plain(&address)?.response_timeout(SHORT).connect().await?;
    let mut second = first.clone();
    let mut blocking = pipe();
    (blocking.cmd("ACT").cmd("PING")).arg("x".repeat(32 << 20));
    let (_, behind) = tokio::join!(blocking.exec_async(&mut first), async {
        tokio::time::sleep(SHORT / 100).await;
        ask::<()>(&mut second, "ACT").await
    });
    assert!(behind.unwrap_err().is_timeout());
    Ok(())
}

#[tokio::test]
async fn the_deepest_allowed_reply_fits_the_stack() -> Result<()> {
    let address = saying("*1\r\n".repeat(32) + ":7\r\n")?;
    let mut client = plain(&address)?.connect().await?;
    let expected = (0..32).fold(Value::Int(7), |inner, _| Value::Array(vec![inner]));
    assert_eq!(ask::<Value>(&mut client, "ACT").await?, expected);
    assert_eq!(
        ask::<Value>(&mut client.dedicated().await?, "ACT").await?,
        expected
    );
    Ok(())
}

#[tokio::test]
async fn a_reply_that_never_ends_meets_the_limit() -> Result<()> {
    let address = serve(|socket| {
        socket.write_all(b"*10000\r\n")?;
        (0..10_000).try_for_each(|_| socket.write_all(&vsockv_tests::bulk([0; 1000])))
    })?;
    for error in errors(plain(&address)?.reply_limit(100_000)).await? {
        assert!(error.to_string().contains("reply_limit"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn a_close_at_any_byte_of_a_reply_is_a_dropped_connection() -> Result<()> {
    let reply = b"*2\r\n$3\r\nabc\r\n:1\r\n";
    let cuts = (0..reply.len()).map(async |cut| {
        let address = serve(move |socket| {
            socket.write_all(&reply[..cut])?;
            socket.shutdown(Shutdown::Both)
        })?;
        for error in errors(plain(&address)?).await? {
            assert!(error.is_connection_dropped(), "{cut}: {error}");
        }
        anyhow::Ok(())
    });
    join_all(cuts).await.into_iter().collect()
}

#[tokio::test]
async fn silence_a_trickle_and_a_flood_of_pushes_all_time_out() -> Result<()> {
    let trickle = serve(|socket| {
        socket.write_all(b"$100000\r\n")?;
        (0..10 * PATIENCE.as_secs()).try_for_each(|_| {
            std::thread::sleep(Duration::from_millis(100));
            socket.write_all(b"x")
        })
    })?;
    let flood = serve(|socket| {
        let pushes = ">3\r\n$7\r\nmessage\r\n$1\r\na\r\n$4000\r\n".to_owned() + &"x".repeat(4000);
        let pushes = (pushes + "\r\n").repeat(10);
        (0..2000).try_for_each(|_| socket.write_all(pushes.as_bytes()))
    })?;
    // To a subscriber this is one confirmation of two, and to the others no reply at all.
    let half = saying(">3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1\r\n")?;
    let stalls = [saying("")?, saying("$5\r\nab")?, trickle, flood, half];
    let outcomes = stalls.iter().map(async |address| {
        for error in errors(plain(address)?.response_timeout(SHORT)).await? {
            assert!(error.is_timeout(), "{error}");
        }
        anyhow::Ok(())
    });
    join_all(outcomes).await.into_iter().collect()
}

#[tokio::test]
async fn a_late_reply_never_reaches_the_next_call() -> Result<()> {
    let gate = Arc::new(Barrier::new(2));
    let theirs = Arc::clone(&gate);
    let address = serve(move |socket| {
        theirs.wait();
        socket.write_all(b"+late\r\n")
    })?;
    let mut client = plain(&address)?.response_timeout(SHORT).connect().await?;
    let mut own = client.dedicated().await?;

    assert!(
        ask::<()>(&mut client, "ACT")
            .await
            .unwrap_err()
            .is_timeout()
    );
    gate.wait();
    assert_eq!(ask::<String>(&mut client, "ECHO mine").await?, "mine");
    assert!(ask::<()>(&mut own, "ACT").await.unwrap_err().is_timeout());
    gate.wait();
    assert_eq!(ask::<String>(&mut own, "ECHO mine").await?, "mine");

    let mut abandoned = pipe();
    abandoned.cmd("PING").cmd("ACT").cmd("PING");
    let mut client = plain(&address)?.connect().await?;
    let cancelled = tokio::time::timeout(SHORT / 10, abandoned.exec_async(&mut client));
    assert!(cancelled.await.is_err());
    gate.wait();
    assert_eq!(ask::<String>(&mut client, "ECHO mine").await?, "mine");
    Ok(())
}

#[tokio::test]
async fn a_reply_that_comes_unasked_ends_an_idle_connection() -> Result<()> {
    for unasked in ["+stray\r\n", "$5\r\nstr"] {
        let (report, mut closed) = tokio::sync::mpsc::unbounded_channel();
        let gate = Arc::new(Barrier::new(2));
        let theirs = Arc::clone(&gate);
        let address = serve(move |socket| {
            socket.write_all(b"+OK\r\n")?;
            theirs.wait();
            socket.write_all(unasked.as_bytes())?;
            let _ = report.send(std::io::Read::read(socket, &mut [0])?);
            Ok(())
        })?;
        let mut client = plain(&address)?.connect().await?;
        let mut own = client.dedicated().await?;
        ask::<()>(&mut client, "ACT").await?;
        gate.wait();
        assert_eq!(in_time(closed.recv()).await?, Some(0));
        assert_eq!(ask::<String>(&mut client, "ECHO mine").await?, "mine");

        ask::<()>(&mut own, "ACT").await?;
        gate.wait();
        assert_eq!(in_time(closed.recv()).await?, Some(0));
        assert!(ask::<String>(&mut own, "ECHO mine").await.is_err());
    }
    Ok(())
}

#[tokio::test]
async fn a_server_that_answers_early_and_stops_reading_holds_up_no_later_call() -> Result<()> {
    let address = serve(|socket| {
        socket.write_all(b"+OK\r\n-ERR too large\r\n")?;
        std::thread::sleep(2 * PATIENCE);
        Ok(())
    })?;
    let mut client = plain(&address)?.response_timeout(SHORT).connect().await?;
    let mut more_than_the_sockets_hold = pipe();
    (more_than_the_sockets_hold.cmd("ACT")).set("large", "x".repeat(32 << 20));
    let refusal = more_than_the_sockets_hold.exec_async(&mut client).await;
    assert!(refusal.unwrap_err().to_string().contains("too large"));
    let next = in_time(ask::<String>(&mut client, "ECHO mine")).await?;
    assert_eq!(next?, "mine");
    Ok(())
}

#[tokio::test]
async fn pushes_are_never_taken_for_replies() -> Result<()> {
    let address = saying(">3\r\n+subscribe\r\n+a\r\n:1\r\n+mine\r\n>1\r\n+invalidate\r\n")?;
    let mut client = plain(&address)?.connect().await?;
    let mut own = client.dedicated().await?;
    for _ in 0..2 {
        assert_eq!(ask::<String>(&mut client, "ACT").await?, "mine");
        assert_eq!(ask::<String>(&mut own, "ACT").await?, "mine");
    }
    Ok(())
}

#[tokio::test]
async fn a_bad_start_is_typed_too() -> Result<()> {
    let mut policy = Policy::default();
    policy.allow_empty = true;
    let verifier = Verifier::new(policy)?;
    let attest = async |address: Address, limit| {
        let dialer = Dialer::attested(address.to_string().parse()?, verifier.clone(), None);
        let connecting = Client::builder(dialer).connect_timeout(limit).connect();
        in_time(connecting).await?.err().context("it connected")
    };
    let deaf = TcpListener::bind("127.0.0.1:0")?;
    let deaf = Address::Tcp(deaf.local_addr()?);
    let error = attest(deaf.clone(), SHORT / 10).await?;
    assert!(error.is_timeout());
    assert!(matches!(
        DialError::behind(&error),
        Some(DialError::TimedOut { .. })
    ));
    let connecting = plain(&deaf)?.response_timeout(SHORT / 10).connect();
    assert!(in_time(connecting).await?.unwrap_err().is_timeout());

    let greeting = |words: &'static [u8]| {
        listen(move |mut socket| {
            socket.write_all(words)?;
            socket.shutdown(Shutdown::Write)?;
            Ok(std::io::copy(&mut socket, &mut std::io::sink())?)
        })
    };
    let error = attest(greeting(b"-ERR no TLS\r\n")?.0, PATIENCE).await?;
    assert!(matches!(
        DialError::behind(&error),
        Some(DialError::PlainText(_))
    ));
    let error = attest(greeting(b"\x16\x03\x03\x10")?.0, PATIENCE).await?;
    assert!(matches!(DialError::behind(&error), Some(DialError::Closed)));
    let error = plain(&greeting(b"+PONG\r\n+PONG\r\n")?.0)?.connect().await;
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Parse);
    Ok(())
}
