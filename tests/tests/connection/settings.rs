//! Flags and redis.conf, as the real program reads them, and the settings that CONFIG refuses.

use std::fs;

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::address::ANY_PORT;
use vsockv_tests::{Address, Client, PATIENCE, Peer, PeerKind, Process, Program, Reply, Server};

use crate::{OK, PONG, ask, entries, setting};

/// Writes a redis.conf, and returns its path.
fn write_file(folder: &TempDir, text: &str) -> Result<String> {
    let path = folder.path().join("redis.conf");
    fs::write(&path, text)?;
    Ok(path.display().to_string())
}

/// Starts a server that must refuse `arguments`, and returns what it said.
fn refusal(arguments: &[&str]) -> Result<String> {
    let mut command = Program::Server.command()?;
    let process = Process::spawn(command.args(arguments).args(["--listen", ANY_PORT]))?;
    let status = process.wait_for_exit(PATIENCE)?;
    let log = process.log()?;
    assert!(status.code().is_some_and(|code| code != 0), "{status}");
    assert!(
        !log.contains("listening on") && !log.contains("panicked"),
        "{log}"
    );
    Ok(log)
}

#[test]
fn flags_override_the_file() -> Result<()> {
    let folder = TempDir::new()?;
    let text = "\u{feff}# Saved on Windows.\r\nMaxClients 7\r\ndatabases 2\r\n\r\nsave \"\"\r\n\
                proto-max-bulk-len 2MB\r\nnotify-keyspace-events 'Ex'\r\n\
                client-output-buffer-limit pubsub 1k 0 0\r\n";
    let file = write_file(&folder, text)?;
    let mut flags = vec![file.as_str(), "--save", ""];
    flags.extend("--maxclients 8 --maxclients 9 --link-timeout 3".split(' '));
    flags.extend("--client-output-buffer-limit normal 5mb 0 0".split(' '));
    let server = Server::start_with(&flags)?;
    let mut client = server.client()?;
    for (directive, expected) in [
        ("maxclients", "9"),
        ("link-timeout", "3"),
        ("proto-max-bulk-len", "2097152"),
        ("notify-keyspace-events", "xE"),
        (
            "client-output-buffer-limit",
            "normal 5242880 0 0 slave 268435456 67108864 60 pubsub 1000 0 0",
        ),
    ] {
        assert_eq!(setting(&mut client, directive)?, expected);
    }
    client.check(&["SELECT", "1"], OK)?;
    client.check(&["SELECT", "2"], "-ERR DB index is out of range\r\n")
}

#[test]
fn listen_port_and_unixsocket_add_up() -> Result<()> {
    let folder = TempDir::new()?;
    let [listed, socket] = ["a b.sock", "c.sock"].map(|name| folder.path().join(name));
    let tcp = Address::free_port()?;
    let text = format!(
        "listen 'unix:{}'\nunixsocket {}\nbind 127.0.0.1\nport {}\n",
        listed.display(),
        socket.display(),
        tcp.port()?
    );
    let file = write_file(&folder, &text)?;
    let flagged = Address::Unix(folder.path().join("d.sock"));
    let mut command = Program::Server.command()?;
    let process = Process::spawn(command.args([&file, "--listen", &flagged.to_string()]))?;
    process.wait_for_log_lines("listening on", 4, PATIENCE)?;
    for address in [Address::Unix(listed), Address::Unix(socket), tcp, flagged] {
        Client::connect(&address)?.check(&["PING"], PONG)?;
    }
    Ok(())
}

#[test]
fn config_get_gives_the_real_port() -> Result<()> {
    let server = Server::start_at(ANY_PORT, &[])?;
    assert_eq!(
        setting(&mut server.client()?, "port")?,
        server.address().port()?.to_string()
    );
    assert_eq!(setting(&mut Server::start()?.client()?, "port")?, "0");
    Ok(())
}

#[test]
fn a_directive_that_only_vsockv_cannot_change_takes_the_value_that_it_has() -> Result<()> {
    let server = Server::start_at(ANY_PORT, &[])?;
    let mut client = server.client()?;
    let before = ask(&mut client, "CONFIG GET *")?;
    for name in ["listen", "port", "bind", "workers", "tls-required"] {
        let value = setting(&mut client, name)?;
        client.check(&["CONFIG", "SET", name, &value], OK)?;
    }
    assert_eq!(ask(&mut client, "CONFIG GET *")?, before);
    Ok(())
}

#[test]
fn config_set_changes_how_much_is_logged() -> Result<()> {
    const MALFORMED: &str = "malformed request";
    let server = Server::start()?;
    let mut owner = server.client()?;
    for level in ["notice", "verbose", "warning", "debug"] {
        owner.check(&["CONFIG", "SET", "loglevel", level], OK)?;
        let mut client = server.client()?;
        client.send_raw("*x\r\n")?;
        client.read_raw()?;
        client.expect_eof()?;
    }
    server.process.wait_for_log_lines(MALFORMED, 2, PATIENCE)?;
    assert_eq!(server.process.log()?.matches(MALFORMED).count(), 2);
    Ok(())
}

#[test]
fn config_get_joins_its_patterns() -> Result<()> {
    let server = Server::start()?;
    let reply = ask(
        &mut server.client()?,
        "CONFIG GET max*ry max*y-po* save *-policy",
    )?;
    let names: Vec<String> = entries(&reply)?.into_keys().collect();
    assert_eq!(names, ["maxmemory", "maxmemory-policy", "save"]);
    assert_eq!(reply.items()?.len(), 2 * names.len());
    Ok(())
}

#[test]
fn a_wrong_flag_names_the_mistake_and_the_right_form() -> Result<()> {
    for (flags, mistake, remedy) in [
        (
            "--maxclient 5",
            "no directive \"maxclient\"",
            "did you mean \"maxclients\"?",
        ),
        (
            "--masterauth secret",
            "masterauth: ",
            "does not support replication",
        ),
        (
            "--nonsense secret",
            "no directive \"nonsense\"",
            "remove it",
        ),
        ("--workers 0", "between 1 and 1024", "`workers COUNT`"),
        ("--workers", "the value is missing", "`workers COUNT`"),
        (
            "--link-timeout 2",
            "between 3 and",
            "`link-timeout SECONDS`",
        ),
        ("--port 65536", "between 0 and 65535", "`port PORT`"),
        (
            "--databases 16385",
            "between 1 and 16384",
            "`databases COUNT`",
        ),
        (
            "--proto-max-bulk-len 4gb",
            "and 4294967295",
            "`proto-max-bulk-len SIZE`",
        ),
        (
            "--loglevel loud",
            "loglevel \"loud\"",
            "debug, verbose, notice",
        ),
        ("--daemonize yes", "does not support", "`daemonize no`"),
        (
            "--cluster-enabled yes",
            "nothing can give this node its slots",
            "`cluster-map PATH`",
        ),
    ] {
        let log = refusal(&flags.split(' ').collect::<Vec<_>>())?;
        assert!(log.contains(mistake) && log.contains(remedy), "{log}");
        assert!(!log.contains("secret"), "{log}");
    }
    Ok(())
}

#[test]
fn a_wrong_file_is_named_with_its_line() -> Result<()> {
    let folder = TempDir::new()?;
    for (line, mistake) in [
        (
            "daemonize yes",
            "does not support running in the background",
        ),
        ("include other.conf", "other.conf: there is no such file"),
        ("rename-command KEYS \"\"", "deny them with ACL rules"),
        ("replicaof host 1", "replicaof: vsockv does not support"),
        ("maxclients \"5", "a quote is unbalanced"),
    ] {
        let file = write_file(&folder, &format!("# A comment.\n\n{line}\n"))?;
        let log = refusal(&[&file])?;
        assert!(
            [&file, "line 3", mistake]
                .iter()
                .all(|part| log.contains(part)),
            "{log}"
        );
    }
    let absent = folder.path().join("absent.conf").display().to_string();
    assert!(refusal(&[&absent])?.contains(&absent));
    Ok(())
}

#[test]
fn config_set_refuses_by_name_what_vsockv_lacks() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    let before = ask(&mut client, "CONFIG GET *")?;
    for (directive, value, reason) in [
        ("save", "60 1", "seal-key"),
        ("appendonly", "yes", "seal-key"),
        ("maxmemory-clients", "101%", "less or equal to 100"),
        (
            "proto-max-bulk-len",
            "4gb",
            "between 1048576 and 4294967295",
        ),
        ("masterauth", "secret", "does not support replication"),
        ("workers", "1", "immutable"),
        ("listen", ANY_PORT, "immutable"),
        ("lua-memory-limit", "2gb", "between 1048576 and 2147483647"),
    ] {
        let reply = client.query(&["CONFIG", "SET", "maxclients", "5", directive, value])?;
        let explains =
            |text: &str| text.contains(&format!("'{directive}'")) && text.contains(reason);
        assert!(
            matches!(&reply, Reply::Error(text) if explains(text)),
            "{reply:?}"
        );
    }
    assert_eq!(ask(&mut client, "CONFIG GET *")?, before);
    Ok(())
}

#[test]
#[ignore = "needs Redis 7.4"]
fn every_directive_of_redis_is_known_and_takes_its_default() -> Result<()> {
    /// The rig sets these, or their values name addresses.
    const SET_APART: [&str; 5] = ["bind", "port", "unixsocket", "logfile", "tls-auth-clients"];
    let redis = Peer::start(PeerKind::Redis74)?;
    let mut theirs = entries(&ask(&mut redis.client()?, "CONFIG GET *")?)?;
    theirs.retain(|name, _| !SET_APART.contains(&name.as_str()));
    let ours = entries(&ask(&mut Server::start()?.client()?, "CONFIG GET *")?)?;
    let (mut text, mut differing) = (String::new(), Vec::new());
    for (name, value) in &theirs {
        text += &format!("{name} {:?}\n", value.text()?);
        if ours.get(name) != Some(value) {
            differing.push(name.as_str());
        }
    }
    assert_eq!(
        differing,
        [
            "client-output-buffer-limit",
            "dir",
            "disable-thp",
            "tcp-backlog"
        ]
    );

    let folder = TempDir::new()?;
    let server = Server::start_with(&[&write_file(&folder, &text)?])?;
    let loaded = entries(&ask(&mut server.client()?, "CONFIG GET *")?)?;
    for (name, value) in &theirs {
        assert_eq!(&loaded[name], value, "{name}");
    }
    Ok(())
}
