//! Judges a request by the slot of its keys.

use crate::cluster::{Cluster, Route, slot_of};
use crate::commands::spec::Flag;
use crate::commands::{Call, Command, CommandError, Outcome};
use crate::persistence::Brake;
use crate::resp::Arguments;
#[cfg(feature = "scripting")]
use crate::scripting::ScriptFlags;

const CROSS_SLOT: CommandError =
    CommandError::new("CROSSSLOT Keys in request don't hash to the same slot");
const NOT_SERVED: CommandError = CommandError::new("CLUSTERDOWN Hash slot not served");
const MOVING: CommandError = CommandError::new(
    "TRYAGAIN slots are being moved; if that has stopped, run `vsockv cluster apply` again",
);

/// Not TRYAGAIN, for which clients would send again what has half run, or to the nodes of the old map.
const REFUSED_IN_MOVE: CommandError =
    CommandError::new("ERR this cannot be done while the cluster's slots are being moved");

/// Why a request cannot run here now.
enum Obstacle {
    SeveralSlots,
    Elsewhere(u16),
    /// Its slot is moving.
    Move,
    /// It writes to all slots, and some are moving.
    AnyMove,
}

impl Call<'_> {
    /// Whether the command may run now. If not, the client will be woken.
    #[inline]
    pub(in crate::commands) fn pass_slots(
        &mut self,
        command: &Command,
        is_queued: bool,
    ) -> Outcome<bool> {
        match &self.store.cluster {
            None => Ok(true),
            Some(cluster) => self.consult_routes(cluster, command, is_queued),
        }
    }

    /// A full or failing node still tells a client that it has come to the wrong one.
    #[cold]
    pub(in crate::commands) fn or_redirection(
        &self,
        command: &Command,
        error: CommandError,
    ) -> CommandError {
        let cluster = self
            .store
            .cluster
            .as_ref()
            .filter(|_| !self.store.is_loading());
        match cluster.map(|cluster| (cluster, self.find_obstacle(cluster, command))) {
            Some((cluster, Err(Obstacle::Elsewhere(slot)))) => redirection(cluster, slot),
            _ => error,
        }
    }

    #[inline(never)]
    fn consult_routes(
        &self,
        cluster: &Cluster,
        command: &Command,
        is_queued: bool,
    ) -> Outcome<bool> {
        let brakes = &self.store.keyspace.journal.brakes;
        match (self.find_obstacle(cluster, command), brakes.now()) {
            (Ok(()), _) => Ok(true),
            (Err(Obstacle::SeveralSlots), _) => Err(CROSS_SLOT),
            (Err(Obstacle::Elsewhere(slot)), _) => Err(redirection(cluster, slot)),
            (Err(Obstacle::AnyMove), _) => Err(REFUSED_IN_MOVE),
            // EXEC is judged again.
            (Err(Obstacle::Move), _) if is_queued => Ok(true),
            // Nobody would end the wait without an owner at work, or if it is the owner's own.
            (Err(Obstacle::Move), applied)
                if applied.has(Brake::Claimed) && !cluster.is_claimed_by(self.client.record.id) =>
            {
                self.client.record.labels.lock().awaits_move = true;
                brakes.hold(&self.client.record, applied);
                Ok(false)
            }
            (Err(Obstacle::Move), _) => Err(MOVING),
        }
    }

    #[inline]
    fn find_obstacle(&self, cluster: &Cluster, command: &Command) -> Result<(), Obstacle> {
        let mut slot = None;
        let routed = match &self.client.transaction.queue {
            Some(queue) if command.name == "exec" => {
                (queue.requests.iter()).try_for_each(|((_, queued), words)| {
                    join_slots(&mut slot, queued, words.arguments())
                })
            }
            _ => join_slots(&mut slot, command, self.arguments),
        };
        routed.and_then(|()| self.check_route(cluster, command, slot))
    }

    fn check_route(
        &self,
        cluster: &Cluster,
        command: &Command,
        slot: Option<u16>,
    ) -> Result<(), Obstacle> {
        let route = slot.map_or(Route::Served, |slot| cluster.route(slot));
        if route == Route::Served && !cluster.is_moving() {
            return Ok(());
        }
        let is_owner = cluster.is_claimed_by(self.client.record.id);
        let writes = || self.any_request(command, Self::may_change_keys);
        match (route, slot) {
            _ if !is_owner
                && cluster.is_moving()
                && self.any_request(command, Self::writes_to_all) =>
            {
                Err(Obstacle::AnyMove)
            }
            (Route::Served, _) | (_, None) => Ok(()),
            (Route::Arriving, _) if is_owner => Ok(()),
            _ if (is_owner || route == Route::Frozen) && !writes() => Ok(()),
            (Route::Frozen | Route::Withheld, _) => Err(Obstacle::Move),
            (Route::Arriving | Route::Elsewhere, Some(slot)) => Err(Obstacle::Elsewhere(slot)),
        }
    }

    fn may_change_keys(&self, command: &Command, request: Arguments<'_>) -> bool {
        self.may_write(command, request) && !command.flags.has(Flag::PubSub)
    }

    /// Such as FLUSHALL, which would reach the keys or their copies, but not both.
    fn writes_to_all(&self, command: &Command, _: Arguments<'_>) -> bool {
        command.flags.has(Flag::Write) && command.keys.is_empty()
    }
}

/// The slot that a script's commands keep to.
#[cfg(feature = "scripting")]
#[derive(Clone, Copy, Default)]
pub(in crate::commands) enum ScriptSlot {
    /// Any of this node's will do.
    #[default]
    Any,
    /// That of its declared keys, or else of the first that it touches.
    One(Option<u16>),
}

#[cfg(feature = "scripting")]
impl ScriptSlot {
    pub(in crate::commands) fn new(
        call: &Call<'_>,
        flags: Option<ScriptFlags>,
        keys: Arguments<'_>,
    ) -> Outcome<Self> {
        const FORBIDDEN: &str = "ERR Can not run script on cluster, 'no-cluster' flag is set.";
        match flags.filter(|_| call.store.cluster.is_some()) {
            Some(flags) if flags.forbids_cluster() => Err(CommandError::new(FORBIDDEN)),
            Some(flags) if !flags.may_cross_slots() => Ok(Self::One(keys.get(0).map(slot_of))),
            _ => Ok(Self::Any),
        }
    }

    /// For a command that the script calls.
    pub(in crate::commands) fn check(&mut self, call: &Call<'_>, command: &Command) -> Outcome {
        let Some(cluster) = &call.store.cluster else {
            return Ok(());
        };
        let mut slot = None;
        let routed = join_slots(&mut slot, command, call.arguments);
        let attempt = match routed.and_then(|()| call.check_route(cluster, command, slot)) {
            Err(Obstacle::Move | Obstacle::AnyMove) => return Err(REFUSED_IN_MOVE),
            Err(Obstacle::SeveralSlots) => {
                let cause = "in script attempted to access keys that don't hash to the same slot";
                return Err(format!("ERR Command '{}' {cause}", command.name).into());
            }
            Err(Obstacle::Elsewhere(_)) if cluster.membership().map_in_force().is_empty() => {
                "a slot not served"
            }
            Err(Obstacle::Elsewhere(_)) => "a non local key in a cluster node",
            Ok(()) if slot.is_none_or(|slot| self.admits(slot)) => return Ok(()),
            Ok(()) => "keys that do not hash to the same slot",
        };
        Err(format!("ERR Script attempted to access {attempt}").into())
    }

    fn admits(&mut self, slot: u16) -> bool {
        match self {
            Self::Any => true,
            Self::One(kept) => *kept.get_or_insert(slot) == slot,
        }
    }
}

/// Sets `slot` to that of the request's keys or shard channels, unless it holds another.
#[inline]
fn join_slots(
    slot: &mut Option<u16>,
    command: &Command,
    request: Arguments<'_>,
) -> Result<(), Obstacle> {
    for index in command.keys.iter().flat_map(|spec| spec.positions(request)) {
        let found = slot_of(request.at(index));
        if *slot.get_or_insert(found) != found {
            return Err(Obstacle::SeveralSlots);
        }
    }
    Ok(())
}

pub(super) fn redirection(cluster: &Cluster, slot: u16) -> CommandError {
    // Clients take the last colon for the port's, and expect no brackets.
    (cluster.membership().map_in_force().owner(slot)).map_or(NOT_SERVED, |node| {
        format!("MOVED {slot} {}:{}", node.host, node.port).into()
    })
}

/// Clients act on such an error by its code, so nothing may be put before that.
pub(in crate::commands) fn is_redirection(error: &CommandError) -> bool {
    let codes = ["MOVED ", "CROSSSLOT ", "CLUSTERDOWN ", "TRYAGAIN "];
    (codes.iter()).any(|code| error.message().starts_with(code.as_bytes()))
}
