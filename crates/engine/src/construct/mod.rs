//! Making communicators.
//!
//! Each member picks the context in which it will receive, and one allgather tells the others. Nothing has
//! to be agreed, so any number of constructions can be under way at once.

mod census;
mod groups;
mod hardware;
mod join;
mod secrets;

pub use hardware::Resource;

use census::{Census, Entry};

use crate::{Class, Comm, Error, Group, RequestId, Result, Status};

impl Comm {
    pub fn dup(&self, call: &'static str) -> Result<Self> {
        let (census, contexts) = Census::new(self, Some(0), 0, self.engine().shares_memory(self.group()));
        self.run(call, &census)?;
        let (local, remote) = census.entries();
        let duplicate =
            contexts?.assemble(self, self.group().clone(), &local, self.remote_group().cloned(), &remote);
        duplicate.share_plan(self);
        Ok(duplicate)
    }

    /// Starts a duplication. The new communicator can communicate once the request is done.
    pub fn idup(&self) -> Result<(Self, RequestId)> {
        let (census, contexts) = Census::new(self, Some(0), 0, false);
        let (census, duplicate) = (self.later(census), contexts.map(|contexts| contexts.early_copy_of(self)));
        let early = duplicate.clone();
        let finish = async move {
            let (local, remote) = census.await?.entries();
            census::complete(&early?, &local, &remote);
            Ok(Status::EMPTY)
        };
        let id = self.id();
        let request =
            self.start_task(async move { finish.await.map_err(|error: Error| error.on(id)).into() });
        duplicate.inspect_err(|_| self.engine().detach(request)).map(|duplicate| (duplicate, request))
    }

    /// One communicator for each colour, ordered by key and then by rank. A rank with no colour gets none,
    /// nor does one whose colour the other group of an intercommunicator lacks.
    pub fn split(&self, call: &'static str, colour: Option<u64>, key: i32) -> Result<Option<Self>> {
        let (census, contexts) = Census::new(self, colour, key, true);
        self.run(call, &census)?;
        let Some(colour) = colour else { return Ok(None) };
        let select = |group: &Group, entries: Vec<Entry>| -> (Group, Vec<Entry>) {
            let mut chosen: Vec<_> =
                group.peers().zip(entries).filter(|(_, entry)| entry.has(colour)).collect();
            chosen.sort_by_key(|(_, entry)| entry.key);
            (chosen.iter().map(|&(peer, _)| peer).collect(), chosen.iter().map(|&(_, entry)| entry).collect())
        };
        let (local, remote) = census.entries();
        let ((group, local), (others, remote)) =
            (select(self.group(), local), select(self.addressed(), remote));
        match self.local_side() {
            Some(_) if remote.is_empty() => Ok(None),
            side => Ok(Some(contexts?.assemble(self, group, &local, side.map(|_| others), &remote))),
        }
    }

    /// The communicator of `group`, for its members. Ranks may give different groups, if those are disjoint.
    pub fn create(&self, call: &'static str, group: &Group) -> Result<Option<Self>> {
        self.check_subgroup(group)?;
        let rank = group.rank_of(self.engine().me());
        let first =
            || if self.local_side().is_some() { Some(0) } else { self.group().rank_of(group.peer(0)) };
        self.split(call, rank.and_then(|_| first()).map(u64::from), rank.unwrap_or(0) as i32)
    }

    /// Both groups of an intercommunicator as one. The group that says `high` comes last.
    pub fn merge(&self, call: &'static str, high: bool) -> Result<Self> {
        let Some(others) = self.remote_group() else {
            return Err(Error::new(Class::Comm, "only an intercommunicator can be merged"));
        };
        let (census, contexts) = Census::new(self, Some(0), high.into(), false);
        self.run(call, &census)?;
        let (local, remote) = census.entries();
        let mut sides = [(self.group(), local), (others, remote)];
        sides.sort_by_key(|(group, entries)| (entries[0].key, self.engine().process(group.peer(0))));
        let [(lower, first), (upper, second)] = sides;
        let group = lower.peers().chain(upper.peers()).collect();
        Ok(contexts?.assemble(self, group, &[first, second].concat(), None, &[]))
    }

    /// Refuses an intercommunicator.
    #[inline]
    pub fn check_intra(&self) -> Result<()> {
        match self.local_side() {
            None => Ok(()),
            Some(_) => Err(Error::new(
                Class::Comm,
                "the call is not defined on an intercommunicator; merge it first",
            )),
        }
    }

    fn check_subgroup(&self, group: &Group) -> Result<()> {
        match group.peers().position(|peer| !self.group().contains(peer)) {
            None => Ok(()),
            Some(rank) => {
                Err(Error::new(Class::Group, format!("rank {rank} of the group is not in the communicator")))
            }
        }
    }
}
