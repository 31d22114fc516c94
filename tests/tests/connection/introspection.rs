//! COMMAND and the HELP subcommands.

use std::collections::BTreeSet;

use anyhow::Result;
use vsockv_tests::{Client, Peer, PeerKind, Reply, Server};

use crate::{ask, entries};

// The places of some facts in a record of COMMAND INFO.
const NAME: usize = 0;
const ARITY: usize = 1;
const KEY_SPECS: usize = 8;
const SUBCOMMANDS: usize = 9;

fn listed(client: &mut Client, filter: &str) -> Result<BTreeSet<String>> {
    let names = ask(client, &format!("COMMAND LIST {filter}"))?;
    names
        .items()?
        .iter()
        .map(|name| Ok(name.text()?.into()))
        .collect()
}

fn record(client: &mut Client, name: &str) -> Result<Vec<Reply>> {
    Ok(client.query(&["COMMAND", "INFO", name])?.items()?[0]
        .items()?
        .to_vec())
}

#[test]
fn every_view_of_the_table_has_the_same_commands() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    for hello in ["HELLO 2", "HELLO 3"] {
        ask(&mut client, hello)?;
        let records = ask(&mut client, "COMMAND")?;
        assert_eq!(ask(&mut client, "COMMAND INFO")?, records);
        let count = ask(&mut client, "COMMAND COUNT")?.integer()?;
        assert_eq!(records.items()?.len(), usize::try_from(count)?);

        let mut described = BTreeSet::new();
        for record in records.items()? {
            for member in [record]
                .into_iter()
                .chain(record.items()?[SUBCOMMANDS].items()?)
            {
                described.insert(member.items()?[NAME].text()?.to_owned());
            }
        }
        let mut documented = BTreeSet::new();
        for (name, docs) in entries(&ask(&mut client, "COMMAND DOCS")?)? {
            let subcommands = entries(&docs)?
                .get("subcommands")
                .map(entries)
                .transpose()?;
            for (name, docs) in subcommands.into_iter().flatten().chain([(name, docs)]) {
                assert!(entries(&docs)?["summary"].text()?.ends_with('.'), "{name}");
                documented.insert(name);
            }
        }
        assert!(described.contains("get") && described.contains("client|kill"));
        assert_eq!(described, documented);
        assert_eq!(described, listed(&mut client, "")?);
    }
    Ok(())
}

#[test]
fn a_category_includes_the_commands_whose_flags_imply_it() -> Result<()> {
    let server = Server::start()?;
    let dangerous = listed(&mut server.client()?, "FILTERBY ACLCAT Dangerous")?;
    assert!(dangerous.contains("info") && dangerous.contains("config|set"));
    assert!(!dangerous.contains("get") && !dangerous.contains("config|help"));
    Ok(())
}

#[test]
fn docs_give_the_arguments_as_a_tree() -> Result<()> {
    let server = Server::start()?;
    let docs = entries(&ask(&mut server.client()?, "COMMAND DOCS CLIENT|UNBLOCK")?)?;
    let docs = entries(&docs["client|unblock"])?;
    assert_eq!(docs["group"].text()?, "connection");
    let arguments = docs["arguments"].items()?;
    let (id, reason) = (entries(&arguments[0])?, entries(&arguments[1])?);
    assert_eq!([id["name"].text()?, id["type"].text()?], ["id", "string"]);
    assert_eq!(reason["type"].text()?, "oneof");
    assert_eq!(reason["flags"].items()?, [Reply::Simple("optional".into())]);
    assert_eq!(
        entries(&reason["arguments"].items()?[1])?["token"].text()?,
        "ERROR"
    );
    Ok(())
}

#[test]
fn help_names_every_subcommand() -> Result<()> {
    let server = Server::start()?;
    let mut client = server.client()?;
    for container in ["client", "command", "config", "latency", "slowlog"] {
        let mut named = BTreeSet::new();
        let help = client.query(&[container, "HELP"])?;
        let (heading, entries) = help.items()?.split_at(1);
        let rest = " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:";
        assert_eq!(heading[0].text()?, container.to_uppercase() + rest);
        for lines in entries.chunks(2) {
            let name = lines[0].text()?.split(' ').next().unwrap_or_default();
            named.insert(format!("{container}|{}", name.to_lowercase()));
        }
        assert!(named.contains(&format!("{container}|help")));
        assert_eq!(
            named,
            listed(&mut client, &format!("FILTERBY PATTERN {container}|*"))?
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs Redis 7.4"]
fn every_command_has_the_facts_that_redis_gives_it() -> Result<()> {
    const OWN: [&str; 7] = [
        "attest",
        "seal",
        "cluster|claim",
        "cluster|map",
        "cluster|prepare",
        "cluster|purge",
        "cluster|step",
    ];
    let (server, redis) = (Server::start()?, Peer::start(PeerKind::Redis74)?);
    let (mut ours, mut theirs) = (server.client()?, redis.client()?);
    for hello in ["HELLO 2", "HELLO 3"] {
        ask(&mut ours, hello)?;
        ask(&mut theirs, hello)?;
        // MIGRATE is refused, so it names no keys.
        let mut differences = String::new();
        for name in listed(&mut ours, "")? {
            if name != "migrate" && !OWN.iter().any(|own| name.starts_with(own)) {
                let (own, expected) = (facts(&mut ours, &name)?, facts(&mut theirs, &name)?);
                for (own, expected) in own.iter().zip(&expected).filter(|(a, b)| a != b) {
                    differences += &format!("{name}: {own:?}, but in Redis {expected:?}\n");
                }
            }
        }
        assert!(differences.is_empty(), "{differences}");
    }
    Ok(())
}

#[test]
#[ignore = "needs Redis 7.4"]
fn only_the_documented_commands_are_absent() -> Result<()> {
    let (server, redis) = (Server::start()?, Peer::start(PeerKind::Redis74)?);
    let (ours, theirs) = (
        listed(&mut server.client()?, "")?,
        listed(&mut redis.client()?, "")?,
    );
    let absent: Vec<_> = theirs.difference(&ours).map(String::as_str).collect();
    assert_eq!(absent.join(" "), "pfselftest restore-asking");
    Ok(())
}

/// All that COMMAND says of one command, but for prose and for its subcommands' own records.
fn facts(client: &mut Client, name: &str) -> Result<Vec<Reply>> {
    let mut facts = record(client, name)?;
    if let Reply::Array(subcommands) = &mut facts[SUBCOMMANDS] {
        subcommands.clear();
    }
    if let Reply::Array(specs) | Reply::Set(specs) = &mut facts[KEY_SPECS] {
        specs.iter_mut().for_each(remove_notes);
    }
    let docs = entries(&client.query(&["COMMAND", "DOCS", name])?)?;
    facts.push(entries(&docs[name])?["group"].clone());

    let arity = facts[ARITY].integer()?;
    let word_count = if arity < 0 { 4 - arity } else { arity };
    let words: Vec<_> = (1..word_count).map(|index| index.to_string()).collect();
    let request = format!(
        "COMMAND GETKEYSANDFLAGS {} {}",
        name.replace('|', " "),
        words.join(" ")
    );
    facts.push(ask(client, &request)?);
    Ok(facts)
}

fn remove_notes(spec: &mut Reply) {
    let notes = Reply::Bulk(b"notes".into());
    match spec {
        Reply::Map(pairs) => pairs.retain(|(key, _)| *key != notes),
        Reply::Array(items) if items[0] == notes => *items = items.split_off(2),
        _ => {}
    }
}
