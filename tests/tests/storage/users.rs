//! Changes to the ACL are kept, and give way to a changed line in the configuration.

use anyhow::{Context, Result};
use vsockv_tests::storage::{ALWAYS, Disk, Keeper, Sealed};
use vsockv_tests::{Client, ask};

use crate::{MANUAL, OK, check_restart, check_start, run};

/// The log keeps the changes, or a snapshot does.
const WAYS: [(&[&str], &str); 2] = [(&ALWAYS, "PING"), (&MANUAL, "SAVE")];

/// Starts a server whose configuration has a `user` line for each name and password.
fn open(disk: Disk, flags: &[&str], users: &[(&str, &str)]) -> Result<Sealed> {
    let line = |(name, password): &(&str, &str)| format!("--user {name} on >{password} +@all");
    let lines = Vec::from_iter(users.iter().map(line)).join(" ");
    let flags = [flags, &Vec::from_iter(lines.split_whitespace())].concat();
    Sealed::open(disk, Keeper::Server, &flags)
}

fn check_logins(client: &mut Client, accepted: &[&str], refused: &[&str]) -> Result<()> {
    for (logins, reply) in [(accepted, OK), (refused, "-WRONGPASS")] {
        for login in logins {
            check_start(client, &format!("AUTH {login}"), reply)?;
        }
    }
    Ok(())
}

#[test]
fn users_are_kept_as_they_were_last_changed() -> Result<()> {
    for (flags, keep) in WAYS {
        let mut sealed = open(Disk::new()?, flags, &[("revoked", "r"), ("changed", "old")])?;
        let changes = "ACL SETUSER made on >m ~own:* +get (%W~jobs +lpush) &news; \
            ACL SETUSER made +config|get -@dangerous; ACL SETUSER brief on >b; ACL DELUSER brief; \
            MULTI; ACL SETUSER changed resetpass >new; ACL DELUSER revoked; EXEC; \
            ACL SETUSER default -lolwut; FLUSHALL";
        let mut client = sealed.client()?;
        run(&mut client, changes)?;
        check_start(&mut client, "ACL SETUSER made +@all nonsense", "-ERR")?;
        run(&mut client, keep)?;
        // The second start reads what the first has stored.
        for _ in 0..2 {
            check_restart(&mut sealed)?;
            run(&mut sealed.client()?, keep)?;
        }
        let mut client = sealed.client()?;
        let refused = ["revoked r", "changed old", "brief b"];
        check_logins(&mut client, &["changed new", "made m"], &refused)?;
        client.check(&["GET", "own:a"], "$-1\r\n")?;
        check_start(&mut client, "GET foreign", "-NOPERM")?;
    }
    Ok(())
}

#[test]
fn a_changed_line_wins_over_the_stored_change_of_that_user_alone() -> Result<()> {
    for (flags, keep) in WAYS {
        let lines = [("ann", "a1"), ("bob", "b1"), ("cy", "c1"), ("di", "d1")];
        let sealed = open(Disk::new()?, flags, &lines)?;
        let changes = "ACL SETUSER ann resetpass >a2; ACL SETUSER bob resetpass >b2; \
            ACL DELUSER cy; ACL SETUSER di >d2; ACL SETUSER eve on >e2; ACL SETUSER fay on >f2";
        run(&mut sealed.client()?, &format!("{changes}; {keep}"))?;

        // Three lines have changed or come, one has gone, and one is as it was.
        let lines = [("ann", "a3"), ("bob", "b1"), ("cy", "c3"), ("eve", "e3")];
        let mut sealed = open(sealed.crash()?, flags, &lines)?;
        let accepted = ["ann a3", "bob b2", "cy c3", "eve e3", "fay f2"];
        let refused = ["ann a1", "ann a2", "bob b1", "di d1", "di d2", "eve e2"];
        check_logins(&mut sealed.client()?, &accepted, &refused).context(keep)?;

        let mut client = sealed.client()?;
        run(&mut client, &format!("ACL SETUSER ann >a4; {keep}"))?;
        assert_eq!(ask(&mut client, "ACL USERS")?.items()?.len(), 6);
        check_restart(&mut sealed)?;
    }
    Ok(())
}
