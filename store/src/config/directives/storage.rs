//! The directives of sealed storage.

use super::{Directive, INT_MAX, Takes, seconds};
use crate::access::Digest;
use crate::config::values::{
    Checked, Choices, choice, integer, memory, name_of, not_empty, show_yes_or_no, yes_or_no,
};
use crate::config::{Fsync, SealKey};

const FSYNC: &Choices<Fsync> = &[
    ("everysec", Fsync::EverySecond),
    ("always", Fsync::Always),
    ("no", Fsync::No),
];

pub(super) const DIRECTIVES: &[Directive] = &[
    Directive {
        name: "seal-key",
        form: "kms:ARN|owner|file:PATH",
        summary: "Turns storage on, and says where its key comes from",
        mutable: false,
        takes: Takes::Secret,
        set: |s, text| seal_key(text).map(|key| s.storage.seal_key = key),
        show: |s| match &s.storage.seal_key {
            None => String::new(),
            Some(SealKey::Kms(arn)) => format!("kms:{arn}"),
            Some(SealKey::Owner) => "owner".into(),
            Some(SealKey::File(path)) => format!("file:{path}"),
        },
    },
    Directive {
        name: "seal-owner",
        form: "HASH",
        summary: "Gives the SHA-256 of the credential that unlocks the data, rotates its key and changes a cluster's map",
        mutable: false,
        takes: Takes::Secret,
        set: |s, text| owner(text).map(|hash| s.storage.owner = hash),
        show: |s| s.storage.owner.map(Digest::to_hex).unwrap_or_default(),
    },
    Directive {
        name: "seal-tls-identity",
        form: "yes|no",
        summary: "Stores the TLS certificates and their key, so that they outlast a restart",
        mutable: false,
        takes: Takes::One,
        set: |s, text| yes_or_no(text).map(|on| s.storage.seals_tls_identity = on),
        show: |s| show_yes_or_no(s.storage.seals_tls_identity),
    },
    Directive {
        name: "dir",
        form: "DIR",
        summary: "Has the server keep its sealed files itself, instead of a shim",
        mutable: false,
        takes: Takes::One,
        set: |s, text| not_empty(text).map(|path| s.storage.directory = Some(path.into())),
        show: |s| s.storage.directory.clone().unwrap_or_else(|| "./".into()),
    },
    Directive {
        name: "storage-timeout",
        form: "SECONDS",
        summary: "Sets the silence after which the disk counts as stalled",
        mutable: false,
        takes: Takes::One,
        set: |s, text| seconds(text, 1).map(|timeout| s.storage.timeout = timeout),
        show: |s| s.storage.timeout.as_secs().to_string(),
    },
    Directive {
        name: "save",
        form: "[SECONDS CHANGES]...",
        summary: "Saves a snapshot after so long and so many changes; with a seal-key the default is 3600 1 300 100 60 10000",
        mutable: true,
        takes: Takes::List,
        set: |s, text| s.storage.set_save_rules(text),
        show: |s| {
            let rules = s.storage.save_rules().iter();
            Vec::from_iter(rules.map(|rule| format!("{} {}", rule.seconds, rule.changes))).join(" ")
        },
    },
    Directive {
        name: "stop-writes-on-bgsave-error",
        form: "yes|no",
        summary: "Refuses writes while there are save rules and the latest snapshot has failed",
        mutable: true,
        takes: Takes::One,
        set: |s, text| yes_or_no(text).map(|on| s.storage.stops_writes = on),
        show: |s| show_yes_or_no(s.storage.stops_writes),
    },
    Directive {
        name: "appendonly",
        form: "yes|no",
        summary: "Keeps a log of every change",
        mutable: true,
        takes: Takes::One,
        set: |s, text| {
            let is_on = yes_or_no(text)?;
            if is_on {
                s.storage.check_key()?;
            }
            s.storage.keeps_log = is_on;
            Ok(())
        },
        show: |s| show_yes_or_no(s.storage.keeps_log),
    },
    Directive {
        name: "appendfsync",
        form: "always|everysec|no",
        summary: "Says how soon the log must be on the disk",
        mutable: true,
        takes: Takes::One,
        set: |s, text| choice(text, FSYNC).map(|fsync| s.storage.fsync = fsync),
        show: |s| name_of(s.storage.fsync, FSYNC).into(),
    },
    Directive {
        name: "auto-aof-rewrite-percentage",
        form: "PERCENT",
        summary: "Replaces the log with a snapshot once it is this large beside the last one; 0 never does",
        mutable: true,
        takes: Takes::One,
        set: |s, text| integer(text, 0..=INT_MAX).map(|n| s.storage.rewrite_percentage = n),
        show: |s| s.storage.rewrite_percentage.to_string(),
    },
    Directive {
        name: "auto-aof-rewrite-min-size",
        form: "BYTES",
        summary: "Leaves the log alone while the files are smaller than this",
        mutable: true,
        takes: Takes::One,
        set: |s, text| {
            memory(text, 0..=isize::MAX.unsigned_abs()).map(|n| s.storage.rewrite_min_bytes = n)
        },
        show: |s| s.storage.rewrite_min_bytes.to_string(),
    },
];

fn seal_key(text: &str) -> Checked<Option<SealKey>> {
    let (kind, rest) = text.split_once(':').unzip();
    match (kind.unwrap_or(text).to_ascii_lowercase().as_str(), rest) {
        ("", None) => Ok(None),
        ("owner", None) => Ok(Some(SealKey::Owner)),
        ("kms", Some(arn)) if !arn.is_empty() => Ok(Some(SealKey::Kms(arn.into()))),
        ("file", Some(path)) if !path.is_empty() => Ok(Some(SealKey::File(path.into()))),
        _ => Err("argument must be kms:ARN, owner or file:PATH, and never the key itself".into()),
    }
}

fn owner(text: &str) -> Checked<Option<Digest>> {
    let digits = text.strip_prefix('#').unwrap_or(text).to_ascii_lowercase();
    match Digest::parse(digits.as_bytes()) {
        None if text.is_empty() => Ok(None),
        None => Err("argument must be a SHA-256 of 64 hexadecimal digits".into()),
        Some(hash) if hash == Digest::of(b"") => Err("this is the hash of nothing".into()),
        hash => Ok(hash),
    }
}
