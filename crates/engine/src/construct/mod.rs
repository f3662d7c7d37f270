//! Making communicators: finding their groups, and then a name for their context.

mod contexts;
mod groups;
mod hardware;
mod join;
mod naming;
mod sorting;

pub(crate) use contexts::Contexts;
pub use hardware::Resource;
pub(crate) use join::Swap;
pub(crate) use naming::Ballot;
use naming::{Bid, Count, Opinion};
use sorting::Sorting;

use crate::comm::digest;
use crate::{Comm, Group, RequestId, Result, Status};

/// The key of a new communicator, and its own and its addressed group.
type Part<'a> = (u64, [&'a Group; 2]);

impl Comm {
    pub fn dup(&self, call: &'static str) -> Result<Self> {
        self.dup_with(call, Ok(self.unique_key()))
    }

    fn dup_with(&self, call: &'static str, key: Result<u64>) -> Result<Self> {
        let (seed, whole) = (key.clone().unwrap_or(0), |key| Some((key, [self.group(), self.addressed()])));
        Ok(self.found(call, seed, key.map(whole))?.expect("every rank is a member"))
    }

    /// Starts a duplication. The new communicator can communicate once the request is done.
    pub fn idup(&self) -> Result<(Self, RequestId)> {
        let (key, id) = (self.next_key(true), self.id());
        let made = Contexts::bid(self.engine(), self.local_side().is_some(), key)
            .map(|(bid, contexts)| (bid, contexts.assemble(self, key, [self.group(), self.addressed()])));
        let count = self.later(Count::new(made.as_ref().map(|it| it.0.ballot()).map_err(Clone::clone)));
        let duplicate = made.as_ref().map(|it| it.1.clone()).map_err(Clone::clone);
        let request = self.start_task(async move {
            let settle = |count: Count| made.and_then(|(bid, comm)| bid.settle(&count.total(), &comm));
            count.await.and_then(settle).map(|()| Status::EMPTY).map_err(|error| error.on(id)).into()
        });
        duplicate.inspect_err(|_| self.engine().detach(request)).map(|duplicate| (duplicate, request))
    }

    /// One communicator for each colour, ordered by key and then by rank. A rank with no colour gets none,
    /// nor does one whose colour the other group of an intercommunicator lacks.
    pub fn split(&self, call: &'static str, colour: Option<u64>, key: i32) -> Result<Option<Self>> {
        let (seed, sorting) = (self.unique_key(), Sorting::new(self, colour, key));
        let sorted = self.run(call, &sorting);
        let groups = sorting.groups().filter(|[_, others]| self.local_side().is_none() || others.size() > 0);
        self.found(
            call,
            seed,
            sorted.map(|()| groups.as_ref().map(|it| (digest((seed, colour)), it.each_ref()))),
        )
    }

    /// Makes a communicator for each rank that has a `part`. All ranks call it, even those that have failed.
    fn found(&self, call: &'static str, seed: u64, part: Result<Option<Part<'_>>>) -> Result<Option<Self>> {
        let (engine, is_inter, lane) = (self.engine(), self.local_side().is_some(), self.next_lane());
        let reserve = |part| Contexts::reserve(engine, is_inter).map(|contexts| (part, contexts));
        let ((key, groups), contexts) = match part.and_then(|part| part.map(reserve).transpose()) {
            Ok(Some(reserved)) => reserved,
            none => return self.count(call, none.map(|_| Ballot::default())).map(|_| None),
        };
        // Only ranks that share memory can have a lane to themselves.
        let is_local = !is_inter && groups[0].peers().all(|peer| engine.is_local(peer));
        let on_lane = is_local.then(|| self.reserve_on_lane(lane)).flatten();
        let bid = Bid::new(seed, [Some(&contexts.inner), contexts.outer.as_ref().or(on_lane.as_ref())]);
        let mut ballot = bid.ballot();
        is_local.then(|| ballot.lane = Opinion::of(on_lane.as_ref().map_or(0, |it| it.lane.index as u32)));
        let total = self.count(call, Ok(ballot))?;
        let on_lane = on_lane.filter(|_| total.lane.is_shared()).map(|inner| Contexts { inner, outer: None });
        let comm = on_lane.unwrap_or(contexts).assemble(self, key, groups);
        bid.settle(&total, &comm).map(|()| Some(comm))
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
        let (key, mut sides) = (self.unique_key(), self.both_groups());
        let reserved = Contexts::bid(self.engine(), false, key);
        let mut ballot = reserved.as_ref().map(|it| it.0.ballot()).map_err(Clone::clone);
        ballot.iter_mut().for_each(|ballot| ballot.high[self.own_side()] = high.into());
        let (total, (bid, contexts)) = (self.count(call, ballot)?, reserved?);
        (total.high[0] > total.high[1]).then(|| sides.reverse());
        let comm = contexts.assemble(self, key, [&sides[0].followed_by(sides[1]); 2]);
        bid.settle(&total, &comm).map(|()| comm)
    }

    fn check_subgroup(&self, group: &Group) -> Result<()> {
        let stranger = group.first_outside(self.group());
        stranger.map_or(Ok(()), |it| Err(error!(Group, "rank {it} of the group is not in the communicator")))
    }
}
