//! Server, shim and clients all in one guest, so that both ends of the link are `AF_VSOCK`.

use std::time::Duration;

use anyhow::Result;
use vsockv_tests::guest::{Guest, GuestConfig};
use vsockv_tests::programs::find_tool;
use vsockv_tests::server::WORKERS;
use vsockv_tests::shim::{LINK_DOWN, LINK_UP};
use vsockv_tests::{PeerKind, Program};

use crate::{VSOCK_PORT, start_server, with_log};

#[test]
#[ignore = "needs QEMU, BusyBox, socat and Redis 8.8's tools"]
fn vsock_at_both_ends() -> Result<()> {
    let programs = vec![
        Program::Server.path()?,
        Program::Shim.path()?,
        PeerKind::Redis.tool("redis-cli")?,
        PeerKind::Redis.tool("redis-benchmark")?,
        find_tool("socat", "install Debian's socat")?,
    ];
    let guest = Guest::boot(&GuestConfig {
        programs,
        ..GuestConfig::default()
    })?;
    the_rig_reports_output_and_status(&guest)?;

    let server = start_server(&guest)?;
    let shim = guest.spawn(&format!(
        "vsockv-shim --listen tcp:127.0.0.1:6379 --upstream vsock:1:{VSOCK_PORT}"
    ))?;
    shim.wait_for_log_lines(LINK_UP, WORKERS)?;
    for check in [
        redis_cli_works_through_the_shim,
        redis_benchmark_works_through_the_shim,
        a_large_value_survives_the_link,
        plain_resp_needs_no_shim,
        a_client_that_goes_while_the_server_waits_for_credit_is_forgotten,
    ] {
        with_log(with_log(check(&guest), &server), &shim)?;
    }

    assert!(!shim.log()?.contains(LINK_DOWN), "{}", shim.describe());
    assert_eq!(shim.stop("TERM")?, 0, "{}", shim.describe());
    assert_eq!(server.stop("TERM")?, 0, "{}", server.describe());
    data_outlives_a_stop_request(&guest)
}

/// The value takes more than two windows of the service link.
fn data_outlives_a_stop_request(guest: &Guest) -> Result<()> {
    const LOADED: &str = r#"until [ "$(redis-cli --raw PING 2>&1)" = PONG ]; do sleep 0.1; done"#;
    let upstream = format!("--upstream vsock:1:{VSOCK_PORT}");
    guest.run("head -c 32 /dev/urandom >/tmp/key && head -c 600001 /dev/urandom >/tmp/sent")?;
    let shim = guest.spawn(&format!(
        "vsockv-shim --listen tcp:127.0.0.1:6379 {upstream} --dir /tmp/data"
    ))?;
    for script in [
        "redis-cli --raw -x SET large </tmp/sent",
        "redis-cli --raw -D '' GET large | cmp - /tmp/sent",
    ] {
        let server = guest.spawn(&format!(
            "vsockv-server --listen vsock:{VSOCK_PORT} --workers 1 --seal-key file:/tmp/key --storage-timeout 120"
        ))?;
        let script = format!("set -e; {LOADED}; {script}; vsockv-shim stop {upstream}");
        with_log(with_log(guest.run(&script), &server), &shim)?;
        assert_eq!(server.wait_for_exit()?, 0, "{}", server.describe());
    }
    Ok(())
}

/// Every other check relies on a failure in the guest being seen.
fn the_rig_reports_output_and_status(guest: &Guest) -> Result<()> {
    let mut output = String::new();
    let script = "echo 'a\\nb'\nprintf c >&2; exit 3";
    let status = guest.stream(script, Duration::from_secs(60), |text| {
        output.push_str(text)
    })?;
    assert_eq!((output.as_str(), status), ("a\\nb\nc", 3));
    assert!(guest.run("false").is_err());
    assert!(
        guest
            .spawn("false")?
            .wait_for_log_lines("never", 1)
            .is_err()
    );
    Ok(())
}

fn redis_cli_works_through_the_shim(guest: &Guest) -> Result<()> {
    let script = "redis-cli --raw SET colour teal && redis-cli --raw -3 GET colour";
    assert_eq!(guest.run(script)?, "OK\nteal\n");
    Ok(())
}

fn redis_benchmark_works_through_the_shim(guest: &Guest) -> Result<()> {
    guest.run("redis-benchmark --csv -c 50 -P 4 -n 4000 INCR hits")?;
    assert_eq!(guest.run("redis-cli --raw GET hits")?, "4000\n");
    Ok(())
}

fn a_large_value_survives_the_link(guest: &Guest) -> Result<()> {
    let script = "set -e
        head -c 3000001 /dev/urandom >/tmp/sent
        redis-cli --raw -x SET large </tmp/sent
        redis-cli --raw -D '' GET large | cmp - /tmp/sent";
    assert_eq!(guest.run(script)?, "OK\n");
    Ok(())
}

/// socat half-closes after its input, so this also needs the server to answer and then close.
fn plain_resp_needs_no_shim(guest: &Guest) -> Result<()> {
    let socat = format!("socat -b 32768 -t 600 - VSOCK-CONNECT:1:{VSOCK_PORT}");
    let requests = r"PING\r\n*3\r\n$3\r\nSET\r\n$6\r\ndirect\r\n$3\r\nyes\r\n";
    assert_eq!(
        guest.run(&format!("printf '{requests}' | {socat}"))?,
        "+PONG\r\n+OK\r\n"
    );
    assert_eq!(guest.run("redis-cli --raw GET direct")?, "yes\n");
    Ok(())
}

/// The reply is more than VSOCK's buffers hold. socat never reads it, and goes after its input.
fn a_client_that_goes_while_the_server_waits_for_credit_is_forgotten(guest: &Guest) -> Result<()> {
    let script = format!(
        r#"set -e
        is_listed() {{ redis-cli CLIENT LIST | grep -q 'name=deaf .*omem=[1-9]'; }}
        {{
            printf 'CLIENT SETNAME deaf\r\nGET large\r\nGET large\r\n'
            until is_listed; do sleep 0.1; done
        }} | socat -u - VSOCK-CONNECT:1:{VSOCK_PORT}
        while is_listed; do sleep 0.1; done
        redis-cli --raw PING"#
    );
    assert_eq!(guest.run(&script)?, "PONG\n");
    Ok(())
}
