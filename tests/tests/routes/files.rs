//! What the file may say, and what is refused. No route is started here.

use std::fs;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tempfile::NamedTempFile;
use vsockv_shim::config::Config;
use vsockv_shim::egress::CredentialSource;

use crate::outcome;

const TWO: &str = "\
route a
listen unix:/none/a
upstream unix:/none/a-server
dir /none/data
route b
listen unix:/none/b
upstream unix:/none/b-server
";
const TWO_CHECKED: &str = "\
route a: unix:/none/a to unix:/none/a-server, files in /none/data
route b: unix:/none/b to unix:/none/b-server
";

/// The status and the output of `--check`, in which the file is called FILE.
fn check(text: impl AsRef<[u8]>) -> Result<(Option<i32>, String)> {
    let file = NamedTempFile::new()?;
    fs::write(&file, text)?;
    let (status, said) = outcome(&["--check"], file.path(), &[])?;
    Ok((
        status,
        said.replace(&file.path().display().to_string(), "FILE"),
    ))
}

fn check_refused(text: impl AsRef<[u8]>, start: &str) -> Result<()> {
    let (status, said) = check(text)?;
    let is_expected = said.starts_with(&format!("vsockv-shim: FILE{start}"));
    assert!(
        status == Some(1) && is_expected,
        "expected {start:?}, got {said:?}"
    );
    assert_eq!(said.lines().count(), 1);
    Ok(())
}

#[test]
fn every_option_reaches_its_own_route_and_no_other() -> Result<()> {
    let own = "links 3\nlink-timeout 4\nshutdown-timeout 5\nmax-clients 6\nmax-reply-memory 7\n\
               allow-egress localhost:8\nallow-egress localhost:9\naws-credentials 'file:/a #b'\n";
    let text = format!(
        "verbose\nlog-format JSON\n{}",
        TWO.replace("route b", &format!("{own}route b"))
    );
    let config = Config::parse(text.as_bytes()).map_err(|mistake| anyhow!("{mistake:?}"))?;
    assert!(config.common.verbose);
    assert_eq!(config.common.log_format, vsockv_link::log::Format::Json);
    let [(_, a), (_, b)] = &config.routes[..] else {
        panic!("{config:?}");
    };
    assert_eq!((a.links, a.max_clients, a.max_reply_bytes), (3, 6, 7 << 20));
    assert_eq!(
        [a.link_timeout, a.shutdown_timeout],
        [4, 5].map(Duration::from_secs)
    );
    assert_eq!(a.egress.allowed.len(), 2);
    assert_eq!(
        a.egress.credentials,
        Some(CredentialSource::File("/a #b".into()))
    );
    let defaults = vsockv_shim::Options::new(b.listen.clone(), b.upstream.clone());
    assert_eq!(format!("{b:?}"), format!("{defaults:?}"));
    Ok(())
}

#[test]
fn a_file_means_the_same_however_it_is_saved_or_laid_out() -> Result<()> {
    let marked = format!("\u{feff}{TWO}");
    for text in [
        TWO.trim_end().into(),
        TWO.replace('\n', "\r\n"),
        TWO.replace('\n', "\r"),
        TWO.replace('\n', " \t# a 'remark\n\n  "),
        TWO.replace(' ', "\u{a0}\t "),
        TWO.replace("route", "\u{feff}ROUTE"),
        TWO.replace("/none/data", "\"/none/data\""),
        format!("verbose no\n{TWO}"),
    ]
    .map(String::into_bytes)
    .into_iter()
    .chain([marked.into(), [b"# caf\xe9\n", TWO.as_bytes()].concat()])
    {
        assert_eq!(check(text)?, (Some(0), TWO_CHECKED.into()));
    }
    Ok(())
}

#[test]
fn a_bad_line_is_refused_with_its_number_and_the_remedy() -> Result<()> {
    for (line, cause) in [
        (
            "route A",
            "line 1 already has a route A; give each its own name",
        ),
        ("route", "'' cannot name a route; start with a letter"),
        ("route a/b", "'a/b' cannot name a route"),
        ("route ..", "'..' cannot name a route"),
        ("route c", "route c has no listen; add `listen ADDR`"),
        (
            "route c\nlisten unix:c",
            "route c has no upstream; add `upstream ADDR`",
        ),
        (
            "dir /none//data/",
            "line 4 has the directory /none/data too; give each",
        ),
        (
            "listen unix:c",
            "line 6 has already set listen; remove one, or start",
        ),
        (
            "maxclients 5",
            "there is no option 'maxclients'; write NAME VALUE, with one of: metrics,",
        ),
        ("--links 5", "there is no option '--links'"),
        ("config other.conf", "there is no option 'config'"),
        ("[c]", "there is no option '[c]'"),
        (
            "metrics unix:m",
            "metrics is for all routes together; move it above",
        ),
        ("links", "links has no value; write `links N`"),
        ("dir ''", "dir has no value"),
        (
            "links 257",
            "`links N` cannot take '257': 257 is not in 1..=256",
        ),
        ("max-clients 0", "`max-clients N` cannot take '0'"),
        (
            "max-reply-memory 64mb",
            "`max-reply-memory MIB` cannot take '64mb'",
        ),
        (
            "allow-egress *",
            "`allow-egress HOST:PORT` cannot take '*': expected",
        ),
        (
            "links = 2",
            "expected NAME VALUE, with one value and no `=`",
        ),
        ("dir /my files", "expected NAME VALUE"),
        ("dir \"/my files", "a quote is not closed"),
        ("dir /a\x1b[2J", "the value is not plain UTF-8 text"),
    ] {
        for ending in ["\n", "\r\n"] {
            let text = format!("{TWO}{line}\n").replace('\n', ending);
            check_refused(text, &format!(", line 8: {cause}"))?;
        }
    }
    Ok(())
}

#[test]
fn a_directory_does_not_repeat_through_a_symbolic_link() -> Result<()> {
    let folder = tempfile::TempDir::new()?;
    std::os::unix::fs::symlink(".", folder.path().join("link"))?;
    let [one, other] = ["new", "link/new"].map(|it| folder.path().join(it).display().to_string());
    let text = format!("{}dir {other}", TWO.replace("/none/data", &one));
    check_refused(text, ", line 8: line 4 has the directory")
}

#[test]
fn no_address_serves_twice() -> Result<()> {
    for (text, line, first) in [
        (TWO.replace("/b\n", "/a\n"), 6, 2),
        (TWO.replace("b-server", "a-server"), 7, 3),
        (TWO.replace("b-server", "a"), 7, 2),
        (format!("metrics unix:/none/b\n{TWO}"), 7, 1),
    ] {
        check_refused(
            text,
            &format!(", line {line}: line {first} has the address unix:/none/"),
        )?;
    }
    Ok(())
}

#[test]
fn a_file_that_is_wrong_as_a_whole_is_refused() -> Result<()> {
    let route = |n| format!("route r{n}\nlisten unix:/none/{n}\nupstream unix:/none/s{n}\n");
    let routes = |count| String::from_iter((0..count).map(route));
    assert_eq!(check(routes(16))?.0, Some(0));
    check_refused(routes(17), ", line 49: a shim has at most 16 routes")?;
    check_refused("", ": it has no route; write `route NAME`")?;
    check_refused("verbose\n# route a\n", ": it has no route")?;
    check_refused("verbose perhaps", ", line 1: verbose takes yes or no")?;
    check_refused(
        format!("links 2\n{TWO}"),
        ", line 1: links is for one route",
    )?;
    check_refused(
        format!("{TWO}{}", "#".repeat(1 << 16)),
        ": it has over 65536 bytes",
    )?;
    let utf16 = Vec::from_iter(TWO.encode_utf16().flat_map(u16::to_le_bytes));
    check_refused(utf16, ": it is binary or UTF-16; save it as UTF-8")?;
    let (status, said) = outcome(&[], "/none/shim.conf".as_ref(), &[])?;
    assert!(status == Some(1) && said.contains("cannot read /none/shim.conf: No such"));
    Ok(())
}

#[test]
fn no_flag_is_mixed_with_the_file() -> Result<()> {
    for (command, flag) in [
        (&[][..], "--links=2"),
        (&[], "--listen=unix:/none/a"),
        (&[], "--verbose"),
        (&[], "--log-format=text"),
        (&["--check"], "--metrics=unix:/none/m"),
        (&["stop", "--route=a"], "--upstream=unix:/none/a"),
    ] {
        let (status, said) = outcome(command, "/none/shim.conf".as_ref(), &[flag])?;
        assert!(
            status == Some(2) && said.contains("cannot be used with"),
            "{said}"
        );
    }
    Ok(())
}
