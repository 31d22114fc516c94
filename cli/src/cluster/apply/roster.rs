//! Finds, proves and claims the nodes of the new map and of the old one.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use tokio::time::timeout;
use vsockv_client::dial::Stream;
use vsockv_link::Address;
use vsockv_store::cluster::{Membership, SlotMap};
use zeroize::Zeroizing;

use super::Flags;
use super::member::Member;
use crate::cluster::course::{Reports, is_spare};
use crate::cluster::maps;
use crate::login::Credentials;
use crate::upstream::{Dialers, proof_of, with_remedy};
use crate::{exchange, files, owner, report};

/// The new map's nodes, those of the maps that they report, and those of a move that these are in.
const ROUNDS_MAX: usize = 4;

type BootId = [u8; 16];

#[derive(Default)]
pub(super) struct Roster {
    /// In the order of their names.
    pub(super) members: Vec<Member>,
    pub(super) reports: Reports,
    /// What their proofs do not show.
    pub(super) warnings: BTreeSet<String>,
}

struct Caller<'a> {
    flags: &'a Flags,
    dialers: Dialers,
    credentials: Credentials<'a>,
    credential: Zeroizing<String>,
    boots: RefCell<BTreeMap<BootId, String>>,
    warnings: RefCell<BTreeSet<String>>,
}

impl Roster {
    /// A node that cannot be had is only reported. One that refuses the owner ends the run.
    pub(super) async fn call(flags: &Flags, target: &SlotMap) -> Result<Self> {
        let caller = Caller {
            flags,
            dialers: flags.terms.dialers()?,
            credentials: flags.user.credentials()?,
            credential: files::read_password("--owner-file", &flags.owner_file)?,
            boots: RefCell::default(),
            warnings: RefCell::default(),
        };
        let mut wanted = BTreeMap::new();
        note(&mut wanted, target);
        let guide = caller.ask_guide(&mut wanted).await?;
        let mut roster = Self::default();
        // The new map's come first, since one of them may be at the address of a dead old node.
        let mut names = Vec::from_iter(target.nodes().iter().map(|node| node.name.clone()));
        for _ in 0..ROUNDS_MAX {
            let round = wanted.iter().filter(|(name, _)| names.contains(name));
            let reached = try_join_all(round.map(|(name, at)| caller.reach(name, at))).await?;
            for (name, member) in names.into_iter().zip(reached) {
                let report = member.as_ref().map(|it| it.membership.clone());
                roster.reports.insert(name, report.map_err(String::clone));
                roster.members.extend(member);
            }
            for node in roster.reports.values().flatten() {
                if !is_spare(node) || node.change.as_ref().is_some_and(|(to, _)| to == target) {
                    note_maps(&mut wanted, node);
                }
            }
            let is_new = |name: &&String| !roster.reports.contains_key(*name);
            names = wanted.keys().filter(is_new).cloned().collect();
        }
        if let Some((boot, name)) = guide {
            // Without its report, the new nodes would pass for a new cluster.
            if let Some(Err(cause)) = roster.reports.get(&name) {
                bail!("--upstream leads to node {name}, which is out of reach {cause}");
            }
            ensure!(
                caller.boots.borrow().get(&boot) == Some(&name),
                "--upstream leads to node {name}, and the map's address for that to another \
                 enclave; a new enclave needs a new name to take keys over"
            );
        }
        // Only if all claims held at one instant do the reports describe one state.
        let confirm = async |it: &mut Member| it.confirm().await.with_context(|| it.to_string());
        try_join_all(roster.members.iter_mut().map(confirm)).await?;
        roster
            .members
            .sort_by(|left, right| left.name.cmp(&right.name));
        roster.warnings = caller.warnings.take();
        Ok(roster)
    }
}

impl Caller<'_> {
    /// Notes the nodes that `--upstream` knows. Gives its boot and its name, if it has slots.
    async fn ask_guide(
        &self,
        wanted: &mut BTreeMap<String, Address>,
    ) -> Result<Option<(BootId, String)>> {
        let minimum = self.flags.minimums.of(None)?;
        let Some(address) = &self.flags.upstream else {
            ensure!(
                minimum.is_none(),
                "give each --min-position as NAME=POSITION"
            );
            return Ok(None);
        };
        let (stream, node) = self.visit(address, minimum).await.context("--upstream")?;
        let guide = (!is_spare(&node)).then_some((proof_of(&stream)?.boot_id, node.name.clone()));
        if guide.is_some() {
            wanted.entry(node.name.clone()).or_insert(address.clone());
        }
        note_maps(wanted, &node);
        Ok(guide)
    }

    async fn reach(&self, name: &str, address: &Address) -> Result<Result<Member, String>> {
        let minimum = self.flags.minimums.of(Some(name))?;
        let visited = self.visit(address, minimum).await;
        match visited.and_then(|(stream, node)| self.recognise(name, stream, &node)) {
            Ok(stream) => {
                let claimed = self.claim(name, address, stream).await;
                claimed
                    .map(Ok)
                    .with_context(|| format!("node {name} at {address}"))
            }
            Err(cause) => Ok(Err(format!("at {address}: {cause:#}"))),
        }
    }

    async fn visit(
        &self,
        address: &Address,
        minimum: Option<&str>,
    ) -> Result<(Stream, Membership)> {
        let dialed = self.dialers.to(address, minimum).dial().await;
        let mut stream = dialed.map_err(with_remedy)?;
        let node = maps::ask(&mut stream, self.dialers.timeout).await?;
        let why_none = maps::why_none(&proof_of(&stream)?.role, None);
        Ok((stream, node.context(why_none)?))
    }

    /// Fails unless the server may be called `name`.
    fn recognise(&self, name: &str, stream: Stream, node: &Membership) -> Result<Stream> {
        ensure!(node.name == name || is_spare(node), maps::other_node(node));
        let (proof, mut boots) = (proof_of(&stream)?, self.boots.borrow_mut());
        let first = boots.entry(proof.boot_id).or_insert_with(|| name.into());
        ensure!(first == name, maps::same_enclave(first));
        let warnings = report::warnings(&proof.document, &self.flags.terms.trust);
        self.warnings
            .borrow_mut()
            .extend(warnings.map(String::from));
        Ok(stream)
    }

    async fn claim(&self, name: &str, address: &Address, mut stream: Stream) -> Result<Member> {
        let patience = self.dialers.timeout;
        self.credentials.log_in(&mut stream, patience).await?;
        let request = ["CLUSTER", "CLAIM", &self.credential];
        let answer = timeout(patience, exchange::ask_for_text(&mut stream, &request)).await;
        match answer.context("no answer to the claim; raise --timeout")?? {
            Ok(text) => Member::new(name, address, maps::parse(&text)?, stream).await,
            Err(error) => bail!(owner::refusal(&error)),
        }
    }
}

/// The first address that is noted for a name holds.
fn note(wanted: &mut BTreeMap<String, Address>, map: &SlotMap) {
    for node in map.nodes() {
        (wanted.entry(node.name.clone())).or_insert_with(|| maps::address(node));
    }
}

fn note_maps(wanted: &mut BTreeMap<String, Address>, node: &Membership) {
    node.change.iter().for_each(|(next, _)| note(wanted, next));
    note(wanted, &node.map);
}
