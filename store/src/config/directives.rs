//! The facts about each directive, stated once.

use std::num::NonZero;
use std::time::Duration;

use super::events::KeyspaceEvents;
use super::settings::{LOG_LEVELS, MIB, Settings};
use super::values::{Checked, choice, integer, memory, name_of, not_empty, refuse_if, yes_or_no};

/// The largest value of the directives that Redis keeps in a C `int`.
const INT_MAX: u32 = i32::MAX.unsigned_abs();
const WORKERS_MAX: u16 = 1024;
/// INFO and the expiry sweep visit every database.
const DATABASES_MAX: usize = 16_384;
/// Leaves room for a few heartbeats.
const LINK_TIMEOUT_MIN_SECONDS: u32 = 3;
const EVICTION_POLICIES: [&str; 8] = [
    "volatile-lru",
    "volatile-lfu",
    "volatile-random",
    "volatile-ttl",
    "allkeys-lru",
    "allkeys-lfu",
    "allkeys-random",
    "noeviction",
];

/// One setting, by its name.
pub(crate) struct Directive {
    /// In lower case.
    pub(crate) name: &'static str,
    /// What follows the name, such as `SECONDS`.
    pub(super) form: &'static str,
    pub(super) summary: &'static str,
    /// Whether CONFIG SET may change it.
    pub(crate) mutable: bool,
    /// Whether it takes several words, which reach `set` with spaces between them.
    pub(super) takes_list: bool,
    /// Changes nothing if it refuses the value.
    pub(crate) set: fn(&mut Settings, &str) -> Checked,
    pub(crate) show: fn(&Settings) -> String,
}

impl Directive {
    /// The directive called `name`, in any case.
    pub(crate) fn find(name: &[u8]) -> Option<&'static Self> {
        (DIRECTIVES.iter()).find(|directive| directive.name.as_bytes().eq_ignore_ascii_case(name))
    }
}

pub(crate) const DIRECTIVES: &[Directive] = &[
    Directive {
        name: "listen",
        form: "ADDR",
        summary: "Adds an address to listen on",
        mutable: false,
        takes_list: false,
        set: |s, text| not_empty(text).map(|address| s.listen.push(address.into())),
        show: |s| s.listen.join(" "),
    },
    Directive {
        name: "port",
        form: "PORT",
        summary: "Listens on this TCP port too, or with 0 on none",
        mutable: false,
        takes_list: false,
        set: |s, text| integer(text, 0..=u16::MAX).map(|port| s.port = Some(port)),
        show: |s| s.port.unwrap_or(0).to_string(),
    },
    Directive {
        name: "bind",
        form: "HOST...",
        summary: "Names the hosts to listen on at that port",
        mutable: false,
        takes_list: true,
        set: |s, text| {
            let hosts = not_empty(text)?.split_ascii_whitespace();
            s.bind = hosts.map(String::from).collect();
            Ok(())
        },
        show: |s| s.bind.join(" "),
    },
    Directive {
        name: "unixsocket",
        form: "PATH",
        summary: "Listens on this Unix socket too",
        mutable: false,
        takes_list: false,
        set: |s, path| {
            s.unix_socket = (!path.is_empty()).then(|| path.into());
            Ok(())
        },
        show: |s| s.unix_socket.clone().unwrap_or_default(),
    },
    Directive {
        name: "tcp-backlog",
        form: "COUNT",
        summary: "Bounds the connections that wait at each listener; the kernel may allow fewer",
        mutable: false,
        takes_list: false,
        set: |s, text| integer(text, 0..=INT_MAX).map(|count| s.backlog = Some(count)),
        show: |s| s.backlog.unwrap_or(INT_MAX).to_string(),
    },
    Directive {
        name: "workers",
        form: "COUNT",
        summary: "Sets the number of serving threads, from 1 to 1024",
        mutable: false,
        takes_list: false,
        set: |s, text| {
            let count = integer(text, 1..=WORKERS_MAX)?;
            s.workers = NonZero::new(count).unwrap_or(NonZero::<u16>::MIN);
            Ok(())
        },
        show: |s| s.workers.to_string(),
    },
    Directive {
        name: "link-timeout",
        form: "SECONDS",
        summary: "Closes a link to a shim after this much silence, at least 3 seconds",
        mutable: false,
        takes_list: false,
        set: |s, text| seconds(text, LINK_TIMEOUT_MIN_SECONDS).map(|time| s.link_timeout = time),
        show: |s| s.link_timeout.as_secs().to_string(),
    },
    Directive {
        name: "shutdown-timeout",
        form: "SECONDS",
        summary: "Bounds how long a stopping server waits for its replies to be delivered",
        mutable: false,
        takes_list: false,
        set: |s, text| seconds(text, 0).map(|time| s.shutdown_timeout = time),
        show: |s| s.shutdown_timeout.as_secs().to_string(),
    },
    Directive {
        name: "loglevel",
        form: "LEVEL",
        summary: "Sets how much is logged: debug, verbose, notice, warning or nothing",
        mutable: false,
        takes_list: false,
        set: |s, text| choice(text, LOG_LEVELS).map(|level| s.log_level = level),
        show: |s| name_of(s.log_level, LOG_LEVELS).into(),
    },
    Directive {
        name: "databases",
        form: "COUNT",
        summary: "Sets the number of databases, from 1 to 16384",
        mutable: false,
        takes_list: false,
        set: |s, text| integer(text, 1..=DATABASES_MAX).map(|count| s.databases = count),
        show: |s| s.databases.to_string(),
    },
    Directive {
        name: "maxclients",
        form: "COUNT",
        summary: "Refuses new clients while this many are connected",
        mutable: true,
        takes_list: false,
        set: |s, text| integer(text, 1..=u32::MAX as usize).map(|count| s.max_clients = count),
        show: |s| s.max_clients.to_string(),
    },
    Directive {
        name: "proto-max-bulk-len",
        form: "SIZE",
        summary: "Bounds one word of a request, and so a key or a string, from 1mb to under 4gb",
        mutable: true,
        takes_list: false,
        set: |s, text| memory(text, MIB..=u32::MAX as usize).map(|size| s.bulk_max_bytes = size),
        show: |s| s.bulk_max_bytes.to_string(),
    },
    Directive {
        name: "client-query-buffer-limit",
        form: "SIZE",
        summary: "Closes a client whose unfinished request passes this size, at least 1mb",
        mutable: true,
        takes_list: false,
        set: |s, text| {
            memory(text, MIB..=isize::MAX.unsigned_abs()).map(|size| s.query_limit_bytes = size)
        },
        show: |s| s.query_limit_bytes.to_string(),
    },
    Directive {
        name: "client-output-buffer-limit",
        form: "CLASS HARD-SIZE SOFT-SIZE SECONDS",
        summary: "Closes a client whose unread replies pass the hard size of the class normal",
        mutable: true,
        takes_list: true,
        set: |s, text| s.output_limits.update(text),
        show: |s| s.output_limits.to_string(),
    },
    Directive {
        name: "maxmemory-policy",
        form: "POLICY",
        summary: "Is kept and shown, but has no effect while there is no maxmemory",
        mutable: true,
        takes_list: false,
        set: |s, text| {
            let policies = EVICTION_POLICIES.map(|name| (name, name));
            choice(text, &policies).map(|policy| s.eviction_policy = policy)
        },
        show: |s| s.eviction_policy.into(),
    },
    Directive {
        name: "notify-keyspace-events",
        form: "LETTERS",
        summary: "Is kept and shown, but has no effect while there is no pub/sub",
        mutable: true,
        takes_list: false,
        set: |s, text| KeyspaceEvents::parse(text).map(|events| s.keyspace_events = events),
        show: |s| s.keyspace_events.to_string(),
    },
    Directive {
        name: "save",
        form: "\"\"",
        summary: "Confirms that no snapshots are saved",
        mutable: true,
        takes_list: true,
        set: |_, text| refuse_if(!text.is_empty(), "snapshots"),
        show: |_| String::new(),
    },
    Directive {
        name: "appendonly",
        form: "no",
        summary: "Confirms that no log of writes is kept",
        mutable: true,
        takes_list: false,
        set: |_, text| refuse_if(yes_or_no(text)?, "an append-only file"),
        show: |_| "no".into(),
    },
    Directive {
        name: "maxmemory",
        form: "0",
        summary: "Confirms that memory is not limited and no key is evicted",
        mutable: true,
        takes_list: false,
        set: |_, text| refuse_if(memory(text, 0..=usize::MAX)? > 0, "a memory limit"),
        show: |_| "0".into(),
    },
    Directive {
        name: "timeout",
        form: "0",
        summary: "Confirms that idle clients stay connected",
        mutable: true,
        takes_list: false,
        set: |_, text| refuse_if(!seconds(text, 0)?.is_zero(), "closing idle clients"),
        show: |_| "0".into(),
    },
    Directive {
        name: "daemonize",
        form: "no",
        summary: "Confirms that the server stays in the foreground",
        mutable: false,
        takes_list: false,
        set: |_, text| refuse_if(yes_or_no(text)?, "running in the background"),
        show: |_| "no".into(),
    },
    Directive {
        name: "cluster-enabled",
        form: "no",
        summary: "Confirms that the server stands alone",
        mutable: false,
        takes_list: false,
        set: |_, text| refuse_if(yes_or_no(text)?, "cluster mode"),
        show: |_| "no".into(),
    },
];

fn seconds(text: &str, least: u32) -> Checked<Duration> {
    integer(text, least..=INT_MAX).map(|seconds| Duration::from_secs(seconds.into()))
}
