//! Constructors that only the members of a group call.

use std::hash::Hash;

use crate::comm::{bad_tag, digest};
use crate::runs::Run;
use crate::{Comm, Engine, Group, ProcessId, Result, Session, TAG_LIMIT};

pub(super) fn check_tag(tag: u32) -> Result<()> {
    if tag <= TAG_LIMIT { Ok(()) } else { Err(bad_tag(tag)) }
}

/// A group as any process can read it: runs of ranks, each with their job.
pub(super) fn describe(engine: &Engine, group: &Group) -> Vec<(u64, Run)> {
    if group.peers_from(engine.job().size).next().is_none() {
        return group.runs().map(|run| (engine.job().id, run)).collect();
    }
    let processes = group.peers().map(|peer| engine.process(peer));
    processes.map(|ProcessId { job, rank }| (job, Run::range(rank, 1))).collect()
}

impl Comm {
    /// A passing communicator for `group`, whose members all give the same `purpose`.
    pub(super) fn meet(session: &Session, group: &Group, purpose: impl Hash) -> Result<Self> {
        Self::rendezvous(session, group.clone(), (purpose, describe(session.engine(), group)))
    }

    /// As [`Self::unique_key`], for a passing communicator, which a later meeting may have again.
    pub(super) fn fresh_key(&self, call: &'static str) -> Result<u64> {
        let (engine, mut sessions) = (self.engine(), self.engine().sessions.lock().unwrap());
        sessions.keys_made += 1;
        let mut key = [digest((engine.job().id, engine.me(), sessions.keys_made))];
        drop(sessions);
        self.bcast_values(call, &mut key, 0).map(|()| key[0])
    }

    /// A lasting communicator for the members of `group`.
    fn of_group(
        call: &'static str,
        session: &Session,
        group: &Group,
        purpose: impl Hash,
    ) -> Result<Option<Self>> {
        let make =
            || Self::meet(session, group, purpose).and_then(|it| it.dup_with(call, it.fresh_key(call)));
        group.contains(session.engine().me()).then(make).transpose()
    }

    /// The communicator of `group`, a subset of this one, for its members. `tag` tells concurrent calls apart.
    pub fn create_group(&self, call: &'static str, group: &Group, tag: u32) -> Result<Option<Self>> {
        self.check_intra().and_then(|()| check_tag(tag)).and_then(|()| self.check_subgroup(group))?;
        Self::of_group(call, self.session(), group, (self.members().key, tag))
    }

    /// The communicator of `group`, for its members. `tag` tells concurrent calls apart.
    pub fn from_group(
        call: &'static str,
        session: &Session,
        group: &Group,
        tag: &str,
    ) -> Result<Option<Self>> {
        Self::of_group(call, session, group, tag)
    }
}
