//! `--version`, `--help` and `--completions`, the last in real shells.

use std::fs;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::programs::{find_tool, output_of};
use vsockv_tests::{PATIENCE, Process, Program};

/// The words typed after a program's name, and what the last of them must become.
const COMPLETIONS: [(Program, &str, &str); 8] = [
    (Program::Server, "--maxcli", "--maxclients"),
    (Program::Server, "--port 1 --tls-requ", "--tls-required"),
    (Program::Server, "--tls-auth-clients opt", "optional"),
    (Program::Shim, "--upst", "--upstream"),
    (Program::Cli, "att", "attest"),
    (Program::Cli, "attest --write-c", "--write-ca"),
    (Program::Cli, "unlock --own", "--owner-file"),
    (Program::Cli, "tunnel --min-p", "--min-position"),
];

/// Each of these gets the completion script and the typed line, and prints the completion.
const BASH: &str = r#"
    source "$1"
    read -r -a COMP_WORDS <<<"$2"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    function=$(complete -p "${COMP_WORDS[0]}" | sed 's/.*-F \([^ ]*\).*/\1/')
    "$function" "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}""#;
const FISH: &str = r#"source $argv[1]; complete --do-complete $argv[2] | cut -f 1"#;
/// zsh completes only on a terminal. There the program is a function that shows its last word.
const ZSH: &str = r#"
    zmodload zsh/zpty
    zpty shell zsh -f -i
    zpty -w shell "autoload compinit; compinit -D -u; source $1; ${2%% *}() { echo \${@[-1]} >$1.out; exit }"
    zpty -w shell "$2"$'\t'
    while zpty -r shell >/dev/null; do :; done
    cat $1.out"#;

fn output(program: Program, words: &[&str]) -> Result<String> {
    output_of(program.command()?.args(words))
}

#[test]
fn every_program_gives_its_version() -> Result<()> {
    let version = |program: Program| format!("{} {}\n", program.name(), env!("CARGO_PKG_VERSION"));
    for program in Program::ALL {
        assert_eq!(output(program, &["--version"])?, version(program));
    }
    let after_a_directive = output(Program::Server, &["--port", "0", "--version"])?;
    assert_eq!(after_a_directive, version(Program::Server));
    Ok(())
}

#[test]
fn every_program_and_command_has_examples_in_its_help() -> Result<()> {
    let mut asked = Vec::from(Program::ALL.map(|program| (program, vec!["--help"])));
    let help = output(Program::Cli, &["--help"])?;
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let commands = listed.map_while(|line| line.split_whitespace().next());
    let commands = commands.filter(|&command| command != "help");
    asked.extend(commands.map(|command| (Program::Cli, vec![command, "--help"])));
    assert!(asked.len() > Program::ALL.len(), "no commands in: {help}");
    for (program, words) in asked {
        let help = output(program, &words)?;
        let examples = help.split_once("\nExample").map_or("", |(_, rest)| rest);
        assert!(examples.contains(program.name()), "no example in: {help}");
    }
    Ok(())
}

#[test]
fn a_program_that_is_given_too_little_shows_its_usage() -> Result<()> {
    for (program, words) in [
        (Program::Cli, &[][..]),
        (Program::Cli, &["--"]),
        (Program::Shim, &[]),
        (Program::Shim, &["--verbose"]),
    ] {
        let process = Process::spawn(program.command()?.args(words))?;
        assert_eq!(process.wait_for_exit(PATIENCE)?.code(), Some(2));
        assert!(process.log()?.contains("Usage:"), "{}", process.log()?);
    }
    Ok(())
}

#[test]
fn bash_completes() -> Result<()> {
    check_completions("bash", &["-c", BASH, "bash"])
}

#[test]
#[ignore = "needs zsh and fish"]
fn zsh_and_fish_complete() -> Result<()> {
    check_completions("zsh", &["-f", "-c", ZSH, "zsh"])?;
    check_completions("fish", &["--no-config", "-c", FISH])
}

fn check_completions(shell: &str, words: &[&str]) -> Result<()> {
    let path = find_tool(shell, &format!("install Debian's {shell}"))?;
    for (program, typed, expected) in COMPLETIONS {
        let folder = TempDir::new()?;
        let script = folder.path().join("script");
        fs::write(&script, output(program, &["--completions", shell])?)?;
        let mut command = Command::new(&path);
        command.current_dir(&folder).env("HOME", folder.path());
        command.args(words).arg(&script);
        command.arg(format!("{} {typed}", program.name()));
        let completed = Process::run(&mut command, PATIENCE)?;
        assert_eq!(completed.trim(), expected, "{shell} on {typed:?}");
    }
    Ok(())
}
