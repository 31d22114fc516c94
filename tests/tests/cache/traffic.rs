//! A tunnel that parses its clients' bytes still carries them in any form, size and pace.

use anyhow::Result;
use vsockv_tests::{bulk, encode, wait_until};

use crate::rig::{Rig, send, text};
use crate::{MIB, OK, ONE_WORKER};

#[test]
fn inline_empty_and_malformed_requests_get_what_the_server_gives() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    let get = "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n";
    for input in [
        "GET k\r\n",
        "get \"k\"\nSET k 'two words'\r\n",
        "\r\n\r\n*0\r\n*-1\r\n",
        "\"\\x53ELECT\" 1\r\n",
        "multi\r\n",
        "*1\r\n$3\r\nGET\r\n*3\r\n$3\r\nGET\r\n$1\r\nk\r\n$1\r\nk\r\n",
        "*2\r\n$4\r\nECHO\r\n$20\r\n*2\r\n$3\r\nGET\r\n$1\r\nk\r\n\r\n",
        "*2\r\n$3\r\nGET\r\n$01\r\nk\r\n",
        "*2\r\n$3\r\nGET\r\n:1\r\n",
        "*99999999999999999999\r\n",
        "GET \"k\r\n",
        "QUIT\r\n",
    ] {
        let mut outputs = Vec::new();
        for is_tunnelled in [true, false] {
            let mut client = rig.client("SET k v")?;
            rig.warm(&mut client, "GET k")?;
            if !is_tunnelled {
                client = rig.stack.client()?;
            }
            client.send_raw([get, input, get, get].concat())?;
            client.half_close()?;
            outputs.push(std::io::read_to_string(client)?);
        }
        assert_eq!(outputs[0], outputs[1], "{input:?}");
    }
    Ok(())
}

#[test]
fn a_request_may_be_cut_at_any_byte() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    let (mut client, mut other) = (rig.client("SET k 0")?, rig.client("PING")?);
    let wire = crate::rig::encode_all("GET k; INCR k; GET k").concat();
    for cut in 0..wire.len() {
        rig.warm(&mut client, "GET k")?;
        client.send_raw(&wire[..cut])?;
        // By the end of this round trip the tunnel has read the first part.
        other.check(&["PING"], "+PONG\r\n")?;
        client.send_raw(&wire[cut..])?;
        client.expect(text(cut))?;
        client.expect(format!(":{}\r\n", cut + 1))?;
        client.expect(text(cut + 1))?;
    }
    Ok(())
}

#[test]
fn keys_and_values_of_any_size_and_content_come_back_whole() -> Result<()> {
    let rig = Rig::start(ONE_WORKER)?;
    let (mut client, mut random) = (rig.client("PING")?, fastrand::Rng::with_seed(1));
    let near = |edge: usize| (edge - 60..edge + 10).step_by(9);
    let sizes = [1024, 16_384, 32_768, 262_144].into_iter().flat_map(near);
    for size in sizes.chain([0, 3 * MIB]) {
        let mut bytes = vec![0; size];
        random.fill(&mut bytes);
        let long_key = &bytes[..size.min(MIB)];
        for (key, value) in [(&b"k"[..], &bytes[..]), (long_key, b"1"), (long_key, b"2")] {
            client.check(&[b"SET", key, value], OK)?;
            (0..3).try_for_each(|_| client.check(&[b"GET", key], bulk(value)))?;
        }
    }
    Ok(())
}

#[test]
fn a_pipeline_that_is_written_before_any_read_is_answered_in_order_to_its_half_close() -> Result<()>
{
    let mut rig = Rig::start(ONE_WORKER)?;
    let (key, value) = ("k".repeat(200), "v".repeat(400));
    let get = encode(&["GET", &key]);
    // Hits alone, more than the sockets hold; then with requests that cross among them.
    for hits_in_a_row in [30_000, 7] {
        let mut client = rig.client(&format!("SET {key} {value}"))?;
        rig.warm(&mut client, &format!("GET {key}"))?;
        let rounds = (5000 / hits_in_a_row).max(1);
        let round = |n: usize| [get.repeat(hits_in_a_row), encode(&["ECHO", &n.to_string()])];
        client.send_raw(Vec::from_iter((0..rounds).flat_map(round)).concat())?;
        client.send_raw(&get)?;
        client.half_close()?;
        let reply = text(&value);
        for number in 0..rounds {
            (0..hits_in_a_row).try_for_each(|_| client.expect(&reply))?;
            client.expect(text(number))?;
        }
        client.expect(&reply)?;
        client.expect_eof()?;
    }
    Ok(())
}

#[test]
fn a_client_that_leaves_in_the_middle_of_a_write_does_not_stop_the_caching() -> Result<()> {
    let mut rig = Rig::start(ONE_WORKER)?;
    let mut stayer = rig.client("SET k v")?;
    for last_words in [
        "BLPOP k2 0",
        "MULTI; SET k never",
        "CLIENT REPLY OFF; SET k v",
    ] {
        let mut leaver = rig.client("PING")?;
        send(&mut leaver, last_words)?;
        leaver.send_raw("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9\r\nhalf")?;
        drop(leaver);
        wait_until("it to be gone", || {
            Ok(rig.outsider.info::<u8>("clients", "connected_clients")? == 2)
        })?;
        assert_eq!(rig.warm(&mut stayer, "GET k")?, text("v"));
    }
    Ok(())
}
