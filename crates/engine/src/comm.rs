//! Communicators: who the members are, and the context by which each knows this one.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::matching::Key;
use crate::protocol::contexts::{COLLECTIVE, ROOT};
use crate::protocol::wire::Envelope;
use crate::protocol::{Posting, Sending};
use crate::tag_counts::TagCounts;
use crate::{ANY, Class, Engine, Error, Group, Result, Session, State, TAG_LIMIT, collective};

/// Names a communicator within this process while it lives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommId(pub u32);

impl CommId {
    pub(crate) fn of(context: u32) -> Self {
        Self(context & !COLLECTIVE)
    }
}

/// What the protocols and reports need to know of a communicator.
pub(crate) struct Members {
    /// The group that ranks in sends and receives refer to.
    pub addressed: Group,
    pub session: u32,
    pub derived: u64,
    pub id: u32,
    /// An intercommunicator's own side.
    pub local: Option<Arc<Members>>,
    /// How many of its deaths the program has acknowledged.
    pub acknowledged: AtomicU32,
    /// Its messages are the library's own.
    pub internal: AtomicBool,
    /// For the context of a partitioned transfer: the program's communicator, and its tag.
    pub partitioned: OnceLock<(Arc<Members>, u32)>,
    returns_errors: AtomicBool,
    remote: Remote,
    name: Mutex<String>,
}

impl Members {
    pub fn sides(&self) -> impl Iterator<Item = &Self> {
        self.local.as_deref().into_iter().chain([self])
    }

    pub fn context_of(&self, rank: u32) -> u32 {
        self.remote.of(rank)
    }

    /// The communicator that the program knows this one's operations by.
    pub fn owner(&self) -> &Self {
        self.partitioned.get().map_or(self, |(owner, _)| owner)
    }

    pub fn returns_errors(&self) -> bool {
        self.owner().returns_errors.load(Ordering::Relaxed)
    }

    pub fn name(&self) -> String {
        let name = self.owner().name.lock().unwrap();
        if name.is_empty() { format!("a communicator of {}", self.addressed.size()) } else { name.clone() }
    }
}

/// The context ids of the addressed group.
#[derive(Clone)]
enum Remote {
    Same(u32),
    Each(Arc<[u32]>),
    /// Not known until a non-blocking duplication has ended.
    Later(Arc<OnceLock<Box<[u32]>>>),
}

impl Remote {
    #[inline(always)]
    fn of(&self, rank: u32) -> u32 {
        match self {
            Self::Same(id) => *id,
            Self::Each(ids) => ids[rank as usize],
            Self::Later(ids) => ids.get().map_or(ROOT, |ids| ids[rank as usize]),
        }
    }
}

struct Shared {
    engine: Arc<Engine>,
    /// The size, if the ranks are a range of peers that all know the context by one plain id; else 0.
    regular_size: u32,
    regular_context: u32,
    rank: u32,
    context: u32,
    derived: u64,
    session_id: u32,
    addressed: Group,
    remote: Remote,
    /// How many blocking, and how many non-blocking, collectives have been started.
    collectives: [AtomicU32; 2],
    collective_state: collective::State,
    channels: Mutex<TagCounts>,
    members: Arc<Members>,
    session: Session,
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
    engine: Arc<Engine>,
    id: Option<u32>,
}

impl Reserved {
    pub fn new(engine: &Arc<Engine>) -> Result<Self> {
        Ok(Self { engine: engine.clone(), id: Some(engine.lock().contexts.open()?) })
    }

    /// What the other members must be told.
    pub fn id(&self) -> u32 {
        self.id.unwrap_or_default()
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        self.id.into_iter().for_each(|id| release(&self.engine, id));
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.derived == 0 {
            self.engine.stop_connecting_through(CommId(self.context), false);
        }
        release(&self.engine, self.context);
    }
}

fn release(engine: &Engine, context: u32) {
    let mut core = engine.lock();
    if core.contexts.leave(context) {
        core.close_context(context);
    }
    core.contexts.reclaim(context);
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
        mut own: Reserved,
        addressed: Group,
        ids: &[u32],
        local: Option<Comm>,
    ) -> Self {
        assert_eq!(ids.len(), addressed.size() as usize);
        let first = ids.first().copied().unwrap_or_default();
        let remote =
            if ids.iter().all(|&id| id == first) { Remote::Same(first) } else { Remote::Each(ids.into()) };
        Self::build(session, own.id.take().unwrap_or_default(), 0, addressed, remote, local, None)
    }

    /// As [`Self::assemble`], before the ids are known. What it sends until then is never received.
    pub(crate) fn assemble_early(
        session: &Session,
        mut own: Reserved,
        addressed: Group,
        local: Option<Comm>,
    ) -> Self {
        Self::build(
            session,
            own.id.take().unwrap_or_default(),
            0,
            addressed,
            Remote::Later(Arc::default()),
            local,
            None,
        )
    }

    pub(crate) fn learn_contexts(&self, ids: Vec<u32>) {
        if let Remote::Later(later) = &self.0.remote {
            later.get_or_init(|| ids.into());
        }
    }

    pub(crate) fn predefined(session: &Session, context: u32, group: Group, name: &str) -> Self {
        let comm = Self::build(session, context, 0, group, Remote::Same(context), None, None);
        comm.set_name(name);
        comm
    }

    /// A communicator that a group makes with no message and no parent. All members give the same
    /// `key`, and groups that are made at the same time give different ones. Its messages are a
    /// little slower, so it serves best to make a lasting one.
    pub fn rendezvous(session: &Session, group: Group, key: u64) -> Result<Self> {
        let derived = mix(0, key);
        let context = session.engine().lock().contexts.open_derived(ROOT, derived)?;
        Ok(Self::build(session, context, derived, group, Remote::Same(ROOT), None, None))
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
        if let Some(context) = self.0.engine.lock().contexts.get(channel.0.context) {
            context.reopens = sends && self.addressed().peer(other) == self.0.engine.me();
        }
        Ok(channel)
    }

    fn derive(&self, number: u64, local: Option<Comm>) -> Result<Self> {
        let this = &self.0;
        let derived = mix(this.derived, number);
        let parent = this.parent.as_ref().unwrap_or(self);
        let base = if parent.0.derived == 0 { parent.0.context } else { ROOT };
        let context = this.engine.lock().contexts.open_derived(base, derived)?;
        let (addressed, remote) = (this.addressed.clone(), this.remote.clone());
        Ok(Self::build(&this.session, context, derived, addressed, remote, local, Some(parent.clone())))
    }

    /// A number that all members of an intracommunicator get alike, and that no other call gives.
    /// It is ordered as a collective, but sends nothing.
    pub fn unique_key(&self) -> u64 {
        let this = &self.0;
        let seed = mix(this.derived, self.next_collective().into());
        this.addressed.peers().zip(0..).fold(seed, |key, (peer, rank)| {
            let process = this.engine.process(peer);
            mix(mix(key, process.job), u64::from(process.rank) << 32 | u64::from(this.remote.of(rank)))
        })
    }

    fn build(
        session: &Session,
        context: u32,
        derived: u64,
        addressed: Group,
        remote: Remote,
        local: Option<Comm>,
        parent: Option<Comm>,
    ) -> Self {
        let (engine, session_id) = (session.engine().clone(), session.id());
        let rank = local.as_ref().map(Self::rank).or_else(|| addressed.rank_of(engine.me()));
        let name = Mutex::default();
        let members = Arc::new(Members {
            addressed: addressed.clone(),
            session: session_id,
            derived,
            id: context,
            local: local.as_ref().map(|local| local.0.members.clone()),
            acknowledged: AtomicU32::new(0),
            internal: AtomicBool::new(false),
            partitioned: OnceLock::new(),
            returns_errors: AtomicBool::new(false),
            remote: remote.clone(),
            name,
        });
        let earlier = engine.lock().contexts.get(context).map(|it| it.members.replace(members.clone()));
        drop(earlier);
        if derived == 0 {
            engine.connect_through(CommId(context), &addressed);
            engine.lock().complete_revocation(&members);
        }
        let (regular_size, regular_context) = match remote {
            Remote::Same(id) if derived == 0 && addressed.is_range() => (addressed.size(), id),
            _ => (0, 0),
        };
        Self(Arc::new(Shared {
            engine,
            regular_size,
            regular_context,
            rank: rank.expect("a process is a member of its communicators"),
            context,
            derived,
            session_id,
            addressed,
            remote,
            collectives: Default::default(),
            collective_state: collective::State::default(),
            channels: Mutex::default(),
            members,
            session: session.clone(),
            local,
            parent,
        }))
    }

    #[inline]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    pub fn session(&self) -> &Session {
        &self.0.session
    }

    pub(crate) fn members(&self) -> &Members {
        &self.0.members
    }

    pub fn id(&self) -> CommId {
        CommId(self.0.members.id)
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
        &self.0.local.as_ref().unwrap_or(self).0.addressed
    }

    /// The group that ranks in sends and receives refer to: the remote one if there is one.
    #[inline]
    pub fn addressed(&self) -> &Group {
        &self.0.addressed
    }

    pub fn remote_group(&self) -> Option<&Group> {
        self.0.local.as_ref().map(|_| &self.0.addressed)
    }

    /// For an intercommunicator, an intracommunicator of its own side.
    #[inline]
    pub fn local_side(&self) -> Option<&Comm> {
        self.0.local.as_ref()
    }

    /// The ranks that sends and receives can name and that have left: by finalizing, or also by
    /// dying. All that they sent has arrived. It sends nothing and waits for nobody.
    pub fn departed(&self) -> Vec<(u32, State)> {
        self.engine().progress();
        let core = self.engine().lock_quietly();
        let state = |(peer, rank)| Some((rank, core.departure(peer, self.0.session_id)?));
        self.addressed().peers().zip(0..).filter_map(state).collect()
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
    pub(crate) fn collective_state(&self) -> &collective::State {
        &self.0.collective_state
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

    /// `lane` is 0, or `COLLECTIVE`. The rank and tag must be valid.
    #[inline(always)]
    pub(crate) fn sending(&self, lane: u32, rank: u32, tag: u32) -> Sending {
        let this = &self.0;
        let context = this.remote.of(rank);
        let envelope = Envelope { context: context | lane, source: this.rank, tag, derived: this.derived };
        Sending {
            peer: this.addressed.peer(rank),
            rank,
            envelope,
            context: this.context | lane,
            session: this.session_id,
        }
    }

    #[inline(always)]
    pub(crate) fn posting(&self, lane: u32, source: u32, tag: u32) -> Posting {
        let this = &self.0;
        let peer = if source == ANY { ANY } else { this.addressed.peer(source) };
        Posting { peer, key: Key::new(source, tag), context: this.context | lane, session: this.session_id }
    }

    /// The peer, and its id for the context, if the rank and tag are valid and need no look-up.
    #[inline(always)]
    pub(crate) fn regular(&self, rank: u32, tag: u32) -> Option<(Posting, u32)> {
        let this = &self.0;
        let (peer, key) = (this.addressed.first().wrapping_add(rank), Key::new(rank, tag));
        let posting = Posting { peer, key, context: this.context & !COLLECTIVE, session: this.session_id };
        (rank < this.regular_size && tag <= TAG_LIMIT).then_some((posting, this.regular_context))
    }

    /// Checks a destination and a tag, as a send would.
    #[inline(always)]
    pub fn check_destination(&self, rank: u32, tag: u32) -> Result<()> {
        if rank < self.0.addressed.size() && tag <= TAG_LIMIT {
            Ok(())
        } else {
            Err(self.refusal("dest", rank, tag))
        }
    }

    /// Checks a source and a tag, either of which may be [`ANY`], as a receive would.
    #[inline(always)]
    pub fn check_source(&self, rank: u32, tag: u32) -> Result<()> {
        let valid = rank.wrapping_add(1) <= self.0.addressed.size() && tag.wrapping_add(1) <= TAG_LIMIT + 1;
        if valid { Ok(()) } else { Err(self.refusal("source", rank, tag)) }
    }

    #[cold]
    #[inline(never)]
    fn refusal(&self, argument: &str, rank: u32, tag: u32) -> Error {
        let size = self.0.addressed.size();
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
