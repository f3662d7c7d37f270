//! Communicators: who the members are, and the context that their messages name.

mod context;
mod derived;
mod memory_wait;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use coll::Plan;
pub(crate) use context::Reserved;
pub(crate) use derived::digest;
use itertools::Itertools;
use rangemap::RangeMap;

use crate::goal::{Goal, Wait};
use crate::ids::LANES;
use crate::lane::{Lane, Origin, Runner};
use crate::matching::Key;
use crate::members::Members;
use crate::protocol::Sending;
use crate::request::{Envelope, Posting};
use crate::{
    ANY, CommId, Engine, Error, Group, Outcome, PeerId, RequestId, Result, Session, State, TAG_LIMIT,
};

struct Shared {
    context: Reserved,
    members: Arc<Members>,
    session: Session,
    rank: u32,
    /// An intercommunicator's own side.
    local: Option<Comm>,
    history: History,
}

/// What a communicator starts without.
#[derive(Default)]
struct History {
    /// How many blocking, non-blocking and persistent collectives have been made, and how many communicators.
    collectives: [AtomicU32; 3],
    children: AtomicU32,
    /// How many of them all check mode has compared.
    comparisons: AtomicU32,
    plan: OnceLock<Arc<Plan>>,
    /// How many partitioned requests have been made, by whether they send, the other rank and the tag. Consecutive
    /// tags with equal counts share an entry, so a program that takes a new tag each time needs no more memory.
    channels: Mutex<RangeMap<(bool, u32, u32), u64>>,
    /// Keeps the context that a derived one's messages name.
    parent: OnceLock<Comm>,
}

/// A communicator. Clones are the same communicator, and it is freed with the last of them.
#[derive(Clone)]
pub struct Comm(Arc<Shared>);

impl Drop for Shared {
    fn drop(&mut self) {
        if self.members.derived == 0 {
            self.session.engine.connections.stop_connecting_through(self.members.id, false);
        }
    }
}

impl Comm {
    /// With `local`, an intracommunicator for this side alone that nothing else uses, it is an intercommunicator
    /// and `members` are the remote group.
    pub(crate) fn new(session: &Session, context: Reserved, members: Members, local: Option<Self>) -> Self {
        let (engine, id) = (session.engine(), CommId { lane: context.lane.index as u8, context: context.id });
        let rank = local.as_ref().map(Self::rank).or_else(|| members.addressed.rank_of(engine.me()));
        let rank = rank.expect("a process is a member of its communicators");
        if members.derived == 0 {
            let outsiders = members.addressed.peers_from(engine.job().size);
            engine.connections.connect_through(id, outsiders.map(|peer| engine.process(peer).job).collect());
        }
        let own_side = local.as_ref().map(|local| local.0.members.clone());
        let may_send_at_once = members.derived == 0 && !engine.is_watched();
        let members =
            Arc::new(Members { id, session: session.id, local: own_side, may_send_at_once, ..members });
        context.lane.lock().attach(&members);
        let (session, history) = (session.clone(), History::default());
        Self(Arc::new(Shared { context, members, session, rank, local, history }))
    }

    /// The lane that this communicator's next child may have.
    pub(crate) fn next_lane(&self) -> usize {
        let made = self.0.history.children.fetch_add(1, Ordering::Relaxed);
        let number = (self.lane().index as u64 + u64::from(made)).wrapping_add(self.members().derived);
        1 + (number % (LANES as u64 - 1)) as usize
    }

    /// A context there, if this process has a use for lanes.
    pub(crate) fn reserve_on_lane(&self, lane: usize) -> Option<Reserved> {
        let engine = self.engine();
        (engine.allows_threads() && !engine.is_watched()).then_some(())?;
        Reserved::on(engine.lanes.open(lane)?).ok()
    }

    #[inline]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.0.session.engine
    }

    pub fn session(&self) -> &Session {
        &self.0.session
    }

    #[inline(always)]
    pub(crate) fn lane(&self) -> &Lane {
        &self.0.context.lane
    }

    #[inline(always)]
    pub(crate) fn members(&self) -> &Members {
        &self.0.members
    }

    #[inline]
    pub fn id(&self) -> CommId {
        self.0.members.id
    }

    pub(crate) fn wait_for<'a>(&self, call: &'static str, goal: Goal<'a>) -> Wait<'a> {
        Wait { call, lanes: 1 << self.lane().index, goal }
    }

    /// Records a call, until the result is dropped, unless this thread is in one already.
    #[inline(always)]
    #[must_use]
    pub fn traced(&self, call: &str) -> Option<journal::Call> {
        journal::enter(call, || Some(self.members().for_journal()))
    }

    /// Records that a call has accessed so many bytes of a rank's window.
    pub fn trace_access(&self, call: &str, rank: u32, bytes: usize) {
        if journal::is_on() {
            let (_call, target) = (self.traced(call), self.engine().process(self.addressed().peer(rank)));
            journal::note_access(journal::Process { job: target.job, rank: target.rank }, bytes as u64);
        }
    }

    /// As [`crate::Progress::spawn`], for a future that runs none of the program's code, and so may go on while
    /// the program computes.
    pub fn start_task(&self, future: impl Future<Output = Outcome> + Send + 'static) -> RequestId {
        self.lane().spawn(Origin::Library, None, Box::pin(future))
    }

    #[inline]
    pub fn rank(&self) -> u32 {
        self.0.rank
    }

    /// The size of the local group.
    #[inline]
    pub fn size(&self) -> u32 {
        self.group().size()
    }

    #[inline]
    pub fn group(&self) -> &Group {
        self.0.local.as_ref().unwrap_or(self).addressed()
    }

    /// The group that ranks in sends and receives refer to: the remote one if there is one.
    #[inline]
    pub fn addressed(&self) -> &Group {
        &self.0.members.addressed
    }

    pub fn remote_group(&self) -> Option<&Group> {
        self.0.local.as_ref().map(|_| self.addressed())
    }

    /// For an intercommunicator, an intracommunicator of its own side.
    #[inline]
    pub fn local_side(&self) -> Option<&Comm> {
        self.0.local.as_ref()
    }

    /// 1 in the later group of an intercommunicator, by an order that both know, and otherwise 0.
    pub(crate) fn own_side(&self) -> usize {
        let first = |group: &Group| self.engine().process(group.peer(0));
        self.remote_group().is_some_and(|remote| first(remote) < first(self.group())).into()
    }

    /// The own and the addressed group, in that order which both know.
    pub(crate) fn both_groups(&self) -> [&Group; 2] {
        let (groups, side) = ([self.group(), self.addressed()], self.own_side());
        [groups[side], groups[1 - side]]
    }

    /// The ranks that sends and receives can name and that have left: by finalizing, or also by
    /// dying. All that they sent has arrived. It sends nothing and waits for nobody.
    pub fn departed(&self) -> Vec<(u32, State)> {
        self.lane().progress(Runner::Tester);
        let lane = self.lane().lock();
        let state = |peer| Some((self.addressed().rank_of(peer)?, lane.departure(peer, self.0.session.id)?));
        lane.peers.departed().filter_map(state).sorted().collect()
    }

    /// How far a process has come, as far as that has taken effect here. It makes no progress.
    pub fn state_of(&self, peer: PeerId) -> State {
        self.lane().lock().peers.state(peer)
    }

    /// Makes progress for a caller that is likely to be in a loop, waiting for another member.
    pub fn progress_while_polling(&self) {
        self.engine().poll_in_loop(self.lane());
    }

    /// A request that a task ends with [`crate::Progress::complete`], so that a wait for it can be in a deadlock.
    pub fn external_for_task(&self) -> RequestId {
        self.lane().external(ANY, None)
    }

    /// Keeps its messages out of check mode, and their tags out of reports.
    pub fn mark_internal(&self) {
        self.0.members.internal.store(true, Ordering::Relaxed);
    }

    /// Says whether the program goes on after an error here, so that a revocation could end a deadlock.
    pub fn set_returns_errors(&self, returns: bool) {
        self.0.members.sides().for_each(|side| side.returns_errors.store(returns, Ordering::Relaxed));
    }

    /// Names the communicator in errors and reports.
    pub fn set_name(&self, name: &str) {
        name.clone_into(&mut self.0.members.name.lock().unwrap());
    }

    pub fn name(&self) -> String {
        self.0.members.name.lock().unwrap().clone()
    }

    #[inline]
    pub(crate) fn plan_cell(&self) -> &OnceLock<Arc<Plan>> {
        &self.0.history.plan
    }

    pub(crate) fn count_persistent(&self) -> u32 {
        self.0.history.collectives[2].fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn count_comparison(&self) -> u32 {
        self.0.history.comparisons.fetch_add(1, Ordering::Relaxed)
    }

    /// The tag of the next blocking collective. Members start their collectives one at a time.
    #[inline]
    pub(crate) fn next_collective(&self) -> u32 {
        self.next_tag(false)
    }

    /// The two forms never match each other, so each is numbered alone, and a program that interleaves
    /// them differently on different ranks works as it does on other libraries.
    #[inline]
    pub(crate) fn next_tag(&self, nonblocking: bool) -> u32 {
        let count = &self.0.history.collectives[usize::from(nonblocking)];
        let number = count.load(Ordering::Relaxed);
        count.store(number.wrapping_add(2), Ordering::Relaxed);
        number & TAG_LIMIT | u32::from(nonblocking)
    }

    /// `kind` is 0, or `COLLECTIVE`. The rank and tag must be valid.
    #[inline(always)]
    pub(crate) fn sending(&self, kind: u32, rank: u32, tag: u32, flags: u16) -> Sending {
        let (context, derived) = (self.members().wire_id() | kind, self.members().derived);
        let envelope = Envelope { context, source: self.0.rank, tag, derived };
        Sending { posting: self.posting(kind, rank, tag).with(flags), envelope }
    }

    #[inline(always)]
    pub(crate) fn posting(&self, kind: u32, source: u32, tag: u32) -> Posting {
        let this = self.members();
        let peer = if source == ANY { ANY } else { this.addressed.peer(source) };
        let context = this.id.context | kind;
        Posting { peer, key: Key::new(source, tag), context, session: this.session, flags: 0 }
    }

    #[inline(always)]
    pub(crate) fn is_destination(&self, rank: u32, tag: u32) -> bool {
        rank < self.addressed().size() && tag <= TAG_LIMIT
    }

    /// Checks a destination and a tag, as a send would.
    #[inline(always)]
    pub fn check_destination(&self, rank: u32, tag: u32) -> Result<()> {
        if self.is_destination(rank, tag) { Ok(()) } else { Err(self.refusal("dest", rank, tag)) }
    }

    /// For an operation that needs no other rank, and so would not meet a revocation by itself.
    #[inline]
    pub fn check_not_revoked(&self) -> Result<()> {
        if self.members().is_revoked.load(Ordering::Relaxed) { Err(self.revocation()) } else { Ok(()) }
    }

    #[cold]
    #[inline(never)]
    fn revocation(&self) -> Error {
        error!(Revoked, "{} has been revoked", self.members().name()).on(self.id())
    }

    /// Checks a source and a tag, either of which may be [`ANY`], as a receive would.
    #[inline(always)]
    pub fn check_source(&self, rank: u32, tag: u32) -> Result<()> {
        let valid = rank.wrapping_add(1) <= self.addressed().size() && tag.wrapping_add(1) <= TAG_LIMIT + 1;
        if valid { Ok(()) } else { Err(self.refusal("source", rank, tag)) }
    }

    #[cold]
    #[inline(never)]
    fn refusal(&self, argument: &str, rank: u32, tag: u32) -> Error {
        let (name, size) = (self.members().name(), self.addressed().size());
        if rank < size || (rank == ANY && argument == "source") {
            return bad_tag(tag).on(self.id());
        }
        let (rank, last) = (rank as i32, i64::from(size) - 1);
        error!(Rank, "{argument} is {rank}, but the ranks of {name} are 0 to {last}").on(self.id())
    }

    /// Refuses an intercommunicator.
    #[inline]
    pub fn check_intra(&self) -> Result<()> {
        let is_intra = self.local_side().is_none();
        ensure!(is_intra, Comm, "the call is not defined on an intercommunicator; merge it first");
        Ok(())
    }
}

pub(crate) fn bad_tag(tag: u32) -> Error {
    error!(Tag, "tag is {}, but tags run from 0 to {TAG_LIMIT}", tag as i32)
}
