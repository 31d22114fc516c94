//! Starting and stopping.

use std::fs;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use anyhow::{Result, bail};
use tempfile::TempDir;
use vsockv_server::{Local, LocalError, Reply, Server, Settings};
use vsockv_tests::{PATIENCE, wait_for, wait_until};

use crate::{Embedded, ask, error_of, soon};

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_ends_every_handle_and_waits_for_none() -> Result<()> {
    let mut server = Embedded::start("")?;
    let mut waiting = server.local.open_another();
    let stop = async { server.stop.send(()) };
    let (push, _) = tokio::join!(biased; soon(waiting.next_push()), stop);
    assert_eq!(push?, Err(LocalError::Stopped));
    soon(server.running).await??;
    for local in [&mut server.local.open_another(), &mut server.local] {
        assert_eq!(error_of(ask(local, "PING").await), LocalError::Stopped);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn shutdown_ends_the_run_and_not_the_process() -> Result<()> {
    let mut server = Embedded::start("")?;
    let mut client = server.client()?;
    client.send(&["SHUTDOWN"])?;
    soon(server.running).await??;
    assert_eq!(
        error_of(ask(&mut server.local, "PING").await),
        LocalError::Stopped
    );
    client.expect_closed()?;

    let never_run = Server::without_listeners(Settings::default())?;
    assert_eq!(
        error_of(ask(&mut never_run.local(), "SHUTDOWN").await),
        LocalError::Stopped
    );
    Ok(())
}

/// Calls with no runtime at all.
fn call_now(local: &mut Local, words: &[&str]) -> Result<Reply> {
    match pin!(local.call(words)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(reply) => Ok(reply?),
        Poll::Pending => bail!("the call waits"),
    }
}

#[test]
fn a_server_without_listeners_needs_no_runtime_and_works_until_it_is_dropped() -> Result<()> {
    let (folder, mut settings) = (TempDir::new()?, Settings::default());
    settings.apply("listen", &[&format!("unix:{}/a", folder.path().display())])?;
    let server = Server::without_listeners(settings)?;
    assert_eq!(server.addresses().count(), 0);
    assert_eq!(fs::read_dir(&folder)?.count(), 0);

    let local = &mut server.local();
    call_now(local, &["SET", "key", "value", "PX", "1"])?;
    wait_until("the background work to expire the key", || {
        let info = call_now(local, &["INFO", "stats"])?;
        Ok(str::from_utf8(info.bytes().unwrap_or_default())?.contains("expired_keys:1\r"))
    })?;
    drop(server);
    assert_eq!(error_of(call_now(local, &["PING"])), LocalError::Stopped);
    Ok(())
}

#[tokio::test]
async fn a_server_that_is_dropped_while_it_loads_lets_go_of_its_files_and_keeps_them() -> Result<()>
{
    const KEYS: i64 = 50_000;
    let (folder, mut settings) = (TempDir::new()?, Settings::default());
    let path = folder.path().display();
    fs::write(folder.path().join("key"), "7".repeat(64))?;
    let lines =
        format!("dir {path}/data\nseal-key file:{path}/key\nappendonly yes\nappendfsync always");
    settings.load(lines.as_bytes())?;
    let open = || {
        wait_for("the directory to be free", PATIENCE, || {
            Ok(Server::without_listeners(settings.clone()).ok())
        })
    };
    let pairs: String = (0..KEYS).map(|n| format!(" key{n} value")).collect();
    ask(&mut open()?.local(), &format!("MSET{pairs}")).await?;
    for pause in [0, 1, 2, 4, 8, 16] {
        let server = open()?;
        server.local();
        std::thread::sleep(Duration::from_millis(pause));
    }
    assert_eq!(
        ask(&mut open()?.local(), "DBSIZE").await?,
        Reply::Integer(KEYS)
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_library_catches_no_signal_and_sets_no_logger() -> Result<()> {
    let mut server = Embedded::start("")?;
    server.client()?.check(&["PING"], "+PONG\r\n")?;
    ask(&mut server.local, "PING").await?;

    let status = fs::read_to_string("/proc/self/status")?;
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:"));
    let caught = u64::from_str_radix(caught.unwrap_or_default().trim(), 16)?;
    let (interrupt, terminate) = (1 << 1, 1 << 14);
    assert_eq!(caught & (interrupt | terminate), 0);
    assert!(!tracing::dispatcher::has_been_set());
    Ok(())
}
