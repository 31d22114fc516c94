//! The files show no content, and no two chunks are encrypted alike.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result, ensure};
use vsockv_tests::storage::{ALWAYS, Disk, Files, Keeper, Sealed};

use crate::parts::{PREFIX_BYTES, Parts, last_log};
use crate::run;

const MARK: &str = "nightingale";
/// Random bytes never agree for this long.
const BLOCK_BYTES: usize = 16;

#[test]
fn no_name_value_or_key_shows_in_the_files_or_the_logs() -> Result<()> {
    let sealed = Sealed::start(Keeper::Shim, &ALWAYS)?;
    let writes = "SET @1 @; RPUSH @2 @; SADD @3 @; HSET @4 @ @; ZADD @5 1 @; XADD @6 * @ @; \
        XGROUP CREATE @6 @{} 0; ACL SETUSER @ on >@ ~@; \
        FUNCTION LOAD REPLACE \"#!lua name=@\\nredis.register_function('@', function() end)\"";
    let writes = writes.replace('@', MARK);
    let both = format!("{}; SAVE; {}", writes.replace("{}", "a"), writes);
    run(&mut sealed.client()?, &both)?;
    let key = fs::read(sealed.disk.key_file())?;
    let mut files = sealed.disk.files()?;
    let is_written = |content: &&Vec<u8>| content.len() > 10 * MARK.len();
    assert!(files.values().filter(is_written).count() >= 2);
    files.insert("the server's log".into(), sealed.server.log()?.into());
    files.insert("the shim's log".into(), sealed.keeper().log()?.into());
    for (name, content) in files {
        for secret in [
            MARK.as_bytes(),
            &key[..8],
            hex::encode(&key[..8]).as_bytes(),
        ] {
            let shows = content.windows(secret.len()).any(|part| part == secret);
            ensure!(!shows, "{name} shows {}", secret.escape_ascii());
        }
    }
    Ok(())
}

/// Makes the same writes each time. Gives the files after the writes, and after a snapshot.
fn live_on(disk: Disk) -> Result<[Files; 2]> {
    let sealed = Sealed::open(disk, Keeper::Server, &ALWAYS)?;
    let mut client = sealed.client()?;
    let write = format!("SET key {}", "0".repeat(500));
    (0..3).try_for_each(|_| run(&mut client, &write))?;
    let logged = sealed.disk.files()?;
    run(&mut client, "SAVE")?;
    run(&mut client, &write)?;
    Ok([logged, sealed.crash()?.files()?])
}

#[test]
fn runs_from_the_same_files_never_repeat_a_ciphertext() -> Result<()> {
    let empty = Disk::new()?;
    let [start, later] = live_on(empty.with_files(&Files::new())?)?;
    let mut torn = start.clone();
    let log = torn.get_mut(&last_log(&start)?).context("no log")?;
    log.truncate(log.len() - 100);

    let mut runs = vec![(Files::new(), [start.clone(), later])];
    for files in [Files::new(), start.clone(), start, torn] {
        let outcome = live_on(empty.with_files(&files)?)?;
        runs.push((files, outcome));
    }
    let mut blocks = HashSet::new();
    for (given, [logged, saved]) in &runs {
        for (before, after) in [(given, logged), (logged, saved)] {
            let inherited = |chunk: &[u8]| {
                let holds = |file: &Vec<u8>| file.windows(chunk.len()).any(|part| part == chunk);
                before.values().any(holds)
            };
            for (name, content) in after {
                if before.get(name) == Some(content) {
                    continue;
                }
                let chunks = Parts::of(content)?.chunks;
                // A log that was only cut or lengthened keeps its earlier chunks.
                let is_old_log = name.starts_with("log-") && before.contains_key(name);
                for chunk in chunks
                    .iter()
                    .filter(|chunk| !(is_old_log && inherited(chunk)))
                {
                    for block in chunk[PREFIX_BYTES..].windows(BLOCK_BYTES) {
                        ensure!(blocks.insert(block.to_vec()), "{name} repeats a ciphertext");
                    }
                }
            }
        }
    }
    assert!(blocks.len() > runs.len() * 2000);
    Ok(())
}
