//! The directives that bound memory, and choose which keys go when it is full.

use super::{Directive, INT_MAX, Takes};
use crate::config::memory::{Amount, POLICIES};
use crate::config::values::{choice, integer, show_yes_or_no, yes_or_no};

pub(super) const DIRECTIVES: &[Directive] = &[
    Directive {
        name: "maxmemory",
        form: "SIZE|PERCENT%",
        summary: "Evicts keys or refuses writes past this much memory; in an enclave, 60% of the machine's by default",
        mutable: true,
        takes: Takes::One,
        set: |s, text| Amount::parse(text).map(|amount| s.memory.limit = Some(amount)),
        show: |s| s.memory_limit_bytes().to_string(),
    },
    Directive {
        name: "maxmemory-ceiling",
        form: "SIZE|PERCENT%",
        summary: "Refuses a write that would pass this much, even within a script or a transaction; in an enclave, 80% by default",
        mutable: true,
        takes: Takes::One,
        set: |s, text| Amount::parse(text).map(|amount| s.memory.ceiling = Some(amount)),
        show: |s| s.memory_ceiling_bytes().to_string(),
    },
    Directive {
        name: "maxmemory-policy",
        form: "POLICY",
        summary: "Chooses which keys are evicted at maxmemory, if any",
        mutable: true,
        takes: Takes::One,
        set: |s, text| choice(text, POLICIES).map(|policy| s.memory.policy = policy),
        show: |s| s.memory.policy.name().into(),
    },
    Directive {
        name: "maxmemory-samples",
        form: "COUNT",
        summary: "Makes eviction choose better and cost more, from 1 to 64",
        mutable: true,
        takes: Takes::One,
        set: |s, text| integer(text, 1..=64).map(|count| s.memory.samples = count),
        show: |s| s.memory.samples.to_string(),
    },
    Directive {
        name: "maxmemory-prefault",
        form: "yes|no",
        summary: "Touches all of maxmemory at the start, so that requests meet no page faults",
        mutable: false,
        takes: Takes::One,
        set: |s, text| yes_or_no(text).map(|answer| s.memory.is_prefaulted = answer),
        show: |s| show_yes_or_no(s.memory.is_prefaulted),
    },
    Directive {
        name: "disable-thp",
        form: "yes|no",
        summary: "Keeps a large server from using transparent huge pages",
        mutable: false,
        takes: Takes::One,
        set: |s, text| yes_or_no(text).map(|answer| s.disables_huge_pages = answer),
        show: |s| show_yes_or_no(s.disables_huge_pages),
    },
    Directive {
        name: "lfu-log-factor",
        form: "NUMBER",
        summary: "Slows the rise of OBJECT FREQ; at 0 every use counts",
        mutable: true,
        takes: Takes::One,
        set: |s, text| integer(text, 0..=INT_MAX).map(|factor| s.memory.lfu_log_factor = factor),
        show: |s| s.memory.lfu_log_factor.to_string(),
    },
    Directive {
        name: "lfu-decay-time",
        form: "MINUTES",
        summary: "Lowers OBJECT FREQ by one for each such span that a key lies idle; 0 never does",
        mutable: true,
        takes: Takes::One,
        set: |s, text| {
            integer(text, 0..=INT_MAX).map(|minutes| s.memory.lfu_decay_minutes = minutes)
        },
        show: |s| s.memory.lfu_decay_minutes.to_string(),
    },
];
