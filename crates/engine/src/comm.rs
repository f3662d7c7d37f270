//! Communicators: who the members are, and the context by which each knows this one.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use coll::Plan;
use node_table::State;

use crate::engine::Engine;
use crate::error::{Class, Error, Result};
use crate::goal::{Goal, Wait};
use crate::group::Group;
use crate::ids::{CommId, LANES, PeerId};
use crate::lane::{Lane, Origin, Runner};
use crate::matching::Key;
use crate::members::{Members, ROOT, Remote};
use crate::protocol::{Posting, Sending};
use crate::request::{Envelope, RequestId};
use crate::session::Session;
use crate::status::{ANY, Outcome, TAG_LIMIT};
use crate::tag_counts::TagCounts;

struct Shared {
    lane: Arc<Lane>,
    members: Arc<Members>,
    session: Session,
    rank: u32,
    /// How many blocking, non-blocking and persistent collectives have been made, and how many communicators.
    collectives: [AtomicU32; 3],
    children: AtomicU32,
    plan: OnceLock<Arc<Plan>>,
    channels: Mutex<TagCounts>,
    /// An intercommunicator's own side.
    local: Option<Comm>,
    /// Keeps the context that a derived one's messages name.
    parent: Option<Comm>,
}

/// A communicator. Clones are the same communicator, and it is freed with the last of them.
#[derive(Clone)]
pub struct Comm(Arc<Shared>);

/// A context that can take messages, for a communicator that is being made.
pub struct Reserved {
    lane: Arc<Lane>,
    id: Option<u32>,
}

impl Reserved {
    pub fn new(engine: &Arc<Engine>) -> Result<Self> {
        Self::on(&engine.lanes.first)
    }

    fn on(lane: &Arc<Lane>) -> Result<Self> {
        Ok(Self { lane: lane.clone(), id: Some(lane.lock().contexts.open()?) })
    }

    /// A context on the lane that the parent's next child may have, if this process has a use for lanes.
    pub(crate) fn on_next_lane(parent: &Comm) -> Option<Self> {
        let (engine, made) = (parent.engine(), parent.0.children.fetch_add(1, Ordering::Relaxed));
        let number = (parent.lane().index as u64 + u64::from(made)).wrapping_add(parent.members().derived);
        (engine.allows_threads() && !engine.is_checking() && !engine.is_traced()).then_some(())?;
        Self::on(engine.lanes.open(1 + (number % (LANES as u64 - 1)) as usize)?).ok()
    }

    /// What the other members must be told.
    pub fn id(&self) -> u32 {
        self.id.unwrap_or_default()
    }

    pub(crate) fn lane(&self) -> usize {
        self.lane.index
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        self.id.into_iter().for_each(|id| release(&self.lane, id));
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.members.derived == 0 {
            self.session.engine.connections.stop_connecting_through(self.members.id, false);
        }
        release(&self.lane, self.members.id.context);
    }
}

fn release(lane: &Lane, context: u32) {
    let mut state = lane.lock();
    if state.contexts.leave(context) {
        state.close_context(context);
    }
    state.contexts.reclaim(context);
}

/// Spreads two numbers over one that is not zero.
fn mix(seed: u64, value: u64) -> u64 {
    let spread = |word: u64| (word ^ word >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    spread(spread(seed.wrapping_add(1)) ^ value).max(1)
}

impl Comm {
    /// Makes a communicator once every member of `addressed` has told its [`Reserved::id`], given
    /// in rank order. With `local`, an intracommunicator for this side alone that nothing else
    /// uses, it is an intercommunicator and `addressed` is the remote group.
    pub fn assemble(
        session: &Session,
        own: Reserved,
        addressed: Group,
        ids: &[u32],
        local: Option<Comm>,
    ) -> Self {
        assert_eq!(ids.len(), addressed.size() as usize);
        Self::build(session, own, 0, addressed, Remote::of(ids), local, None)
    }

    /// As [`Self::assemble`], before the ids are known. What it sends until then is never received.
    pub(crate) fn assemble_early(
        session: &Session,
        own: Reserved,
        addressed: Group,
        local: Option<Comm>,
    ) -> Self {
        Self::build(session, own, 0, addressed, Remote::Each(Arc::default()), local, None)
    }

    pub(crate) fn learn_contexts(&self, ids: Vec<u32>) {
        if let Remote::Each(later) = &self.members().remote {
            later.get_or_init(|| ids.into());
        }
    }

    pub(crate) fn predefined(session: &Session, context: u32, group: Group, name: &str) -> Self {
        let own = Reserved { lane: session.engine.lanes.first.clone(), id: Some(context) };
        let comm = Self::build(session, own, 0, group, Remote::Same(context), None, None);
        comm.set_name(name);
        comm
    }

    /// A communicator that a group makes with no message and no parent. All members give the same
    /// `key`, and groups that are made at the same time give different ones. Its messages are a
    /// little slower, so it serves best to make a lasting one.
    pub fn rendezvous(session: &Session, group: Group, key: u64) -> Result<Self> {
        let (derived, lane) = (mix(0, key), session.engine.lanes.first.clone());
        let id = Some(lane.lock().contexts.open_derived(ROOT, derived)?);
        Ok(Self::build(session, Reserved { lane, id }, derived, group, Remote::Same(ROOT), None, None))
    }

    /// The same members with a matching context of their own. All call this in the same order as
    /// their collectives, but it sends nothing and waits for nobody.
    pub fn private(&self) -> Result<Self> {
        let local = self.0.local.as_ref().map(Self::private).transpose()?;
        self.derive(self.next_collective().into(), local)
    }

    /// A context for one pair of partitioned requests, which match in the order of their making.
    pub(crate) fn channel(&self, sends: bool, other: u32, tag: u32) -> Result<Self> {
        let earlier = self.0.channels.lock().unwrap().count((sends, other), tag);
        let ends = if sends { Key::new(self.rank(), other) } else { Key::new(other, self.rank()) };
        let channel =
            self.derive([ends.0, tag.into(), earlier].into_iter().fold(0, mix), self.0.local.clone())?;
        channel.0.members.partitioned.get_or_init(|| (self.0.members.clone(), tag));
        // Both ends of a pair within one process share the context, and the send may be freed first.
        if let Some(context) = self.lane().lock().contexts.get(channel.id().context) {
            context.reopens = sends && self.addressed().peer(other) == self.engine().me();
        }
        Ok(channel)
    }

    fn derive(&self, number: u64, local: Option<Comm>) -> Result<Self> {
        let (this, parent) = (self.members(), self.0.parent.as_ref().unwrap_or(self));
        let derived = mix(this.derived, number);
        let base = if parent.members().derived == 0 { parent.id().context } else { ROOT };
        let own = Reserved {
            lane: self.0.lane.clone(),
            id: Some(self.lane().lock().contexts.open_derived(base, derived)?),
        };
        let (addressed, remote) = (this.addressed.clone(), this.remote.clone());
        Ok(Self::build(self.session(), own, derived, addressed, remote, local, Some(parent.clone())))
    }

    /// A number that all members of an intracommunicator get alike, and that no other call gives.
    /// It is ordered as a collective, but sends nothing.
    pub fn unique_key(&self) -> u64 {
        let this = self.members();
        let seed = mix(mix(this.derived, this.id.lane.into()), self.next_collective().into());
        this.addressed.peers().zip(0..).fold(seed, |key, (peer, rank)| {
            let process = self.engine().process(peer);
            mix(mix(key, process.job), u64::from(process.rank) << 32 | u64::from(this.context_of(rank)))
        })
    }

    fn build(
        session: &Session,
        mut own: Reserved,
        derived: u64,
        addressed: Group,
        remote: Remote,
        local: Option<Comm>,
        parent: Option<Comm>,
    ) -> Self {
        let (engine, lane) = (session.engine(), own.lane.clone());
        let id = CommId { lane: lane.index as u8, context: own.id.take().unwrap_or_default() };
        let rank = local.as_ref().map(Self::rank).or_else(|| addressed.rank_of(engine.me()));
        if derived == 0 && !addressed.is_below(engine.job().size) {
            let outsiders = addressed.peers().filter(|&peer| peer >= engine.job().size);
            engine.connections.connect_through(id, outsiders.map(|peer| engine.process(peer).job).collect());
        }
        let own_side = local.as_ref().map(|local| local.0.members.clone());
        let members =
            Arc::new(Members { derived, local: own_side, ..Members::new(id, session.id, addressed, remote) });
        lane.lock().attach(&members);
        let (rank, session) = (rank.expect("a process is a member of its communicators"), session.clone());
        let (collectives, children, plan, channels) = Default::default();
        Self(Arc::new(Shared {
            lane,
            members,
            session,
            rank,
            collectives,
            children,
            plan,
            channels,
            local,
            parent,
        }))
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
        &self.0.lane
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
        journal::enter(call, || Some(self.members().name()))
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

    /// The ranks that sends and receives can name and that have left: by finalizing, or also by
    /// dying. All that they sent has arrived. It sends nothing and waits for nobody.
    pub fn departed(&self) -> Vec<(u32, State)> {
        self.lane().progress(Runner::Tester);
        let lane = self.lane().lock();
        let state = |(peer, rank)| Some((rank, lane.departure(peer, self.0.session.id)?));
        self.addressed().peers().zip(0..).filter_map(state).collect()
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
        &self.0.plan
    }

    pub(crate) fn count_persistent(&self) -> u32 {
        self.0.collectives[2].fetch_add(1, Ordering::Relaxed)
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
        let count = &self.0.collectives[usize::from(nonblocking)];
        let number = count.load(Ordering::Relaxed);
        count.store(number.wrapping_add(2), Ordering::Relaxed);
        number & TAG_LIMIT | u32::from(nonblocking)
    }

    /// `kind` is 0, or `COLLECTIVE`. The rank and tag must be valid.
    #[inline(always)]
    pub(crate) fn sending(&self, kind: u32, rank: u32, tag: u32) -> Sending {
        let this = self.members();
        let envelope = Envelope {
            context: this.context_of(rank) | kind,
            source: self.0.rank,
            tag,
            derived: this.derived,
        };
        Sending {
            peer: this.addressed.peer(rank),
            rank,
            envelope,
            context: this.id.context | kind,
            session: this.session,
        }
    }

    #[inline(always)]
    pub(crate) fn posting(&self, kind: u32, source: u32, tag: u32) -> Posting {
        let this = self.members();
        let peer = if source == ANY { ANY } else { this.addressed.peer(source) };
        Posting { peer, key: Key::new(source, tag), context: this.id.context | kind, session: this.session }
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

    /// Checks a source and a tag, either of which may be [`ANY`], as a receive would.
    #[inline(always)]
    pub fn check_source(&self, rank: u32, tag: u32) -> Result<()> {
        let valid = rank.wrapping_add(1) <= self.addressed().size() && tag.wrapping_add(1) <= TAG_LIMIT + 1;
        if valid { Ok(()) } else { Err(self.refusal("source", rank, tag)) }
    }

    #[cold]
    #[inline(never)]
    fn refusal(&self, argument: &str, rank: u32, tag: u32) -> Error {
        let size = self.addressed().size();
        let error = if rank >= size && (rank != ANY || argument == "dest") {
            let (name, last) = (self.0.members.name(), i64::from(size) - 1);
            Error::new(
                Class::Rank,
                format!("{argument} is {}, but the ranks of {name} are 0 to {last}", rank as i32),
            )
        } else {
            Error::new(Class::Tag, format!("tag is {}, but tags run from 0 to {TAG_LIMIT}", tag as i32))
        };
        error.on(self.id())
    }
}
