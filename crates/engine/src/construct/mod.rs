//! Making communicators.
//!
//! Each member picks the context in which it will receive, and one allgather tells the others. Nothing has
//! to be agreed, so any number of constructions can be under way at once.

mod census;
mod contexts;
mod groups;
mod hardware;
mod join;

use std::sync::{Arc, OnceLock};

use census::{Census, Entry};
pub(crate) use contexts::Contexts;
pub use hardware::Resource;
pub(crate) use join::Swap;

use crate::members::{Members, Remote};
use crate::{Comm, Group, PeerId, RequestId, Result, Status};

/// Some ranks, each with its first or its second context.
fn members(ranks: &[(PeerId, Entry)], which: usize) -> Members {
    ranks.iter().map(|(peer, entry)| (*peer, entry.contexts[which])).collect()
}

impl Comm {
    pub fn dup(&self, call: &'static str) -> Result<Self> {
        let is_local = self.group().peers().all(|peer| self.engine().is_local(peer));
        Ok(self.divide(call, Entry::default(), is_local)?.expect("all ranks have one colour"))
    }

    /// Starts a duplication. The new communicator can communicate once the request is done.
    pub fn idup(&self) -> Result<(Self, RequestId)> {
        let contexts = Contexts::reserve(self.engine(), self.local_side().is_some());
        let census = self.later(Census::new(self, &contexts, Entry::default()));
        let (groups, ids) = ([self.group(), self.addressed()], <[Arc<OnceLock<_>>; 2]>::default());
        let remote = |side: usize| Remote { common: 0, each: Some(ids[side].clone()) };
        let duplicate =
            contexts.map(|it| it.assemble(self, |side| Members::new(groups[side].clone(), remote(side))));
        let (early, id) = (duplicate.clone(), self.id());
        let request = self.start_task(async move {
            let learn = |census: Census| {
                for (side, ranks) in census.sides(0).iter().enumerate() {
                    ids[side].get_or_init(|| ranks.iter().map(|(_, entry)| entry.contexts[side]).collect());
                }
                early.map(|_| Status::EMPTY)
            };
            census.await.and_then(learn).map_err(|error| error.on(id)).into()
        });
        duplicate.inspect_err(|_| self.engine().detach(request)).map(|duplicate| (duplicate, request))
    }

    /// One communicator for each colour, ordered by key and then by rank. A rank with no colour gets none,
    /// nor does one whose colour the other group of an intercommunicator lacks.
    pub fn split(&self, call: &'static str, colour: Option<u64>, key: i32) -> Result<Option<Self>> {
        let (has_no_colour, colour) = (colour.is_none().into(), colour.unwrap_or(0));
        self.divide(call, Entry { colour, has_no_colour, key, ..Entry::default() }, true)
    }

    /// Only ranks that share memory can have a lane to themselves, so `is_local` says whether they may.
    fn divide(&self, call: &'static str, mut entry: Entry, is_local: bool) -> Result<Option<Self>> {
        let (engine, is_inter) = (self.engine(), self.local_side().is_some());
        let on_lane = (is_local && !is_inter).then(|| self.reserve_on_next_lane()).flatten();
        (entry.lane, entry.contexts[1]) = on_lane.as_ref().map_or((0, 0), |it| (it.lane.index as u16, it.id));
        let contexts = Contexts::reserve(engine, is_inter);
        let census = Census::new(self, &contexts, entry);
        self.run(call, &census)?;
        let mut sides = census.sides(entry.colour);
        sides.iter_mut().for_each(|side| side.sort_by_key(|(_, entry)| entry.key));
        if entry.has_no_colour != 0 || (is_inter && sides[1].is_empty()) {
            return Ok(None);
        }
        let is_agreed = |(peer, other): &(_, Entry)| other.lane == entry.lane && engine.is_local(*peer);
        Ok(Some(match on_lane.filter(|_| sides[0].iter().all(is_agreed)) {
            Some(inner) => Contexts { inner, outer: None }.assemble(self, |_| members(&sides[0], 1)),
            None => contexts?.assemble(self, |side| members(&sides[side], side)),
        }))
    }

    /// The communicator of `group`, for its members. Ranks may give different groups, if those are disjoint.
    pub fn create(&self, call: &'static str, group: &Group) -> Result<Option<Self>> {
        self.check_subgroup(group)?;
        let (rank, is_inter) = (group.rank_of(self.engine().me()), self.local_side().is_some());
        let colour = rank.and_then(|_| if is_inter { Some(0) } else { self.group().rank_of(group.peer(0)) });
        self.split(call, colour.map(u64::from), rank.unwrap_or(0) as i32)
    }

    /// Both groups of an intercommunicator as one. The group that says `high` comes last.
    pub fn merge(&self, call: &'static str, high: bool) -> Result<Self> {
        ensure!(self.local_side().is_some(), Comm, "only an intercommunicator can be merged");
        let contexts = Contexts::reserve(self.engine(), false);
        let census = Census::new(self, &contexts, Entry { key: high.into(), ..Entry::default() });
        self.run(call, &census)?;
        let mut sides = census.sides(0);
        sides.sort_by_key(|side| (side[0].1.key, self.engine().process(side[0].0)));
        Ok(contexts?.assemble(self, |_| members(&sides.concat(), 0)))
    }

    fn check_subgroup(&self, group: &Group) -> Result<()> {
        let stranger = group.peers().position(|peer| !self.group().contains(peer));
        stranger.map_or(Ok(()), |it| Err(error!(Group, "rank {it} of the group is not in the communicator")))
    }
}
