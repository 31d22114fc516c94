//! The properties of commands.

/// A property of a command, in the order in which COMMAND lists them.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    Write,
    ReadOnly,
    DenyOom,
    Admin,
    PubSub,
    NoScript,
    Blocking,
    Loading,
    Stale,
    SkipMonitor,
    SkipSlowlog,
    Fast,
    NoAuth,
    NoMandatoryKeys,
    NoAsyncLoading,
    NoMulti,
    /// Its keys cannot be told by a first, a last and a step.
    MovableKeys,
    AllowBusy,
    /// It is no write, but may cause one or publish, so a pause of writes holds it up.
    MayWrite,
    /// It runs with the gate shut, because it may touch keys that it cannot lock in order.
    Exclusive,
    /// It runs at once after MULTI too.
    Unqueued,
    /// It is not called fast, yet takes as little time, so only a sample of its calls is timed.
    Brief,
    /// It is no write, but changes what is stored: users, or the slots.
    Stored,
    /// It changes how others are served, so it must wait until the stored users are in force.
    Configures,
}

/// The flags that COMMAND shows.
const NAMED: [(Flag, &str); 18] = [
    (Flag::Write, "write"),
    (Flag::ReadOnly, "readonly"),
    (Flag::DenyOom, "denyoom"),
    (Flag::Admin, "admin"),
    (Flag::PubSub, "pubsub"),
    (Flag::NoScript, "noscript"),
    (Flag::Blocking, "blocking"),
    (Flag::Loading, "loading"),
    (Flag::Stale, "stale"),
    (Flag::SkipMonitor, "skip_monitor"),
    (Flag::SkipSlowlog, "skip_slowlog"),
    (Flag::Fast, "fast"),
    (Flag::NoAuth, "no_auth"),
    (Flag::NoMandatoryKeys, "no_mandatory_keys"),
    (Flag::NoAsyncLoading, "no_async_loading"),
    (Flag::NoMulti, "no_multi"),
    (Flag::MovableKeys, "movablekeys"),
    (Flag::AllowBusy, "allow_busy"),
];

#[derive(Clone, Copy, Default)]
pub(crate) struct Flags(u32);

impl Flags {
    pub(super) const fn of(mut flags: &[Flag]) -> Self {
        let mut bits = 0;
        while let [flag, rest @ ..] = flags {
            bits |= 1 << *flag as u32;
            flags = rest;
        }
        Self(bits)
    }

    #[inline]
    pub(crate) const fn has(self, flag: Flag) -> bool {
        self.0 >> flag as u32 & 1 == 1
    }

    pub(crate) const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn names(self) -> impl Iterator<Item = &'static str> + Clone {
        let shown = NAMED.into_iter().filter(move |&(flag, _)| self.has(flag));
        shown.map(|(_, name)| name)
    }
}
