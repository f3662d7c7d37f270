//! Constructors that only the members of a group call.

use std::hash::Hash;

use crate::comm::bad_tag;
use crate::{Comm, Group, Result, Session, TAG_LIMIT};

pub(super) fn check_tag(tag: u32) -> Result<()> {
    if tag <= TAG_LIMIT { Ok(()) } else { Err(bad_tag(tag)) }
}

impl Comm {
    /// A passing communicator for `group`, whose members all give the same `purpose`.
    pub(super) fn meet(session: &Session, group: &Group, purpose: impl Hash) -> Result<Self> {
        let members: Vec<_> = group.peers().map(|peer| session.engine().process(peer)).collect();
        Self::rendezvous(session, group.clone(), (purpose, members))
    }

    /// What the member with an addressed `rank` calls this communicator.
    pub(super) fn known_to(&self, rank: u32) -> (u8, u32, u64) {
        (self.id().lane, self.members().context_of(rank), self.members().derived)
    }

    /// The communicator of `group`, a subset of this one, for its members. `tag` tells concurrent calls apart.
    pub fn create_group(&self, call: &'static str, group: &Group, tag: u32) -> Result<Option<Self>> {
        self.check_intra().and_then(|()| check_tag(tag)).and_then(|()| self.check_subgroup(group))?;
        let first = group.peers().next().and_then(|peer| self.group().rank_of(peer));
        let Some(first) = first.filter(|_| group.contains(self.engine().me())) else { return Ok(None) };
        Self::meet(self.session(), group, (self.known_to(first), tag))?.dup(call).map(Some)
    }

    /// The communicator of `group`, for its members. `tag` tells concurrent calls apart.
    pub fn from_group(
        call: &'static str,
        session: &Session,
        group: &Group,
        tag: &str,
    ) -> Result<Option<Self>> {
        group.contains(session.engine().me()).then(|| Self::meet(session, group, tag)?.dup(call)).transpose()
    }
}
