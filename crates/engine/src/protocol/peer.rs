//! What is kept for the other processes.

use rangemap::RangeMap;
use transport::ProcessId;

use super::*;

/// So many consecutive peers, or as many as this host has, are found with no hashing.
const NEAR: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Route {
    #[default]
    Own,
    /// By its number on this host.
    Shm(u16),
    Network(ProcessId),
}

impl Route {
    pub fn is_network(self) -> bool {
        matches!(self, Self::Network(_))
    }
}

/// A frame about a message, and the request that is not done until it is out.
pub struct Control(pub SmallVec<[u8; 64]>, pub Option<RequestId>);

/// Bytes of a send that its receiver has asked for.
pub struct Stream {
    pub send: Token,
    pub receive: Token,
    pub bytes: Range<usize>,
}

/// An eager message whose later frames are still to come.
pub enum Partial {
    Matched {
        receive: Token,
        send: Token,
        rest: Range<usize>,
    },
    /// It joins the queue only once it is whole; no other envelope of its sender comes between.
    Unmatched(Envelope, Message),
}

/// The side of a receiver that has paused a sender.
#[derive(Default)]
pub struct Paused {
    pub number: u64,
    pub wants: FxHashSet<(u32, u32)>,
    pub want_limit: usize,
    pub proposals: Vec<Proposal>,
}

pub struct Proposal {
    pub context: u32,
    pub is_oldest_of_context: bool,
    pub message: Message,
}

/// The side of a sender that is paused.
#[derive(Default)]
pub struct Holding {
    pub number: u64,
    /// A key's source is a number for the context.
    pub sends: Unexpected<Token>,
    pub contexts: FxHashMap<(u32, u64), u32>,
    pub wants: FxHashSet<Key>,
    /// Each send that has been proposed, and whether as the oldest of its context.
    pub proposed: FxHashMap<Token, bool>,
}

#[derive(Default)]
pub struct Peer {
    /// A shorter message needs no request: 0 while anything must precede it, and once the peer has departed.
    pub clear: usize,
    pub route: Route,
    pub ways: Ways,
    pub control: VecDeque<Control>,
    pub envelopes: VecDeque<Token>,
    pub streams: VecDeque<Stream>,
    /// Held until the network has passed their frames on.
    pub unflushed: Vec<RequestId>,
    /// Whether it is listed as having new frames to send, and as having some that found no room.
    pub is_fresh: bool,
    pub is_backlogged: bool,
    pub partial: Option<Partial>,
    pub unexpected_bytes: u64,
    pub paused: Option<Box<Paused>>,
    pub holding: Option<Box<Holding>>,
    /// `Hello` has been sent, `Welcome` has come, and the peer's own `Hello` has had no `Goodbye`.
    pub greeted: bool,
    pub welcomed: bool,
    pub talking: bool,
    pub said_goodbye: bool,
    /// Over a network. They show that none is in flight.
    pub frames_sent: u32,
    pub frames_received: u32,
    /// Why its connection has ended.
    pub lost: Option<String>,
}

#[derive(Default)]
pub struct Peers {
    pub me: PeerId,
    job: u64,
    pub job_size: u32,
    /// The processes of other jobs, which are numbered after this one's.
    strangers: Vec<ProcessId>,
    numbers: FxHashMap<ProcessId, PeerId>,
    /// The ranks that shared memory reaches, by their numbers on this host.
    pub locals: Arc<[PeerId]>,
    shm_ways: Ways,
    network_ways: Ways,
    /// The peers that have been met: those from `first_near` on by their place, and the others by their id.
    near: Vec<Option<Box<Peer>>>,
    first_near: PeerId,
    far: FxHashMap<PeerId, Box<Peer>>,
    /// What has taken effect here, which can be less than the launcher knows.
    states: RangeMap<PeerId, State>,
}

impl Peers {
    pub fn new(me: ProcessId, job_size: u32, locals: Arc<[PeerId]>, shm_ways: Ways) -> Self {
        let first_near = if job_size as usize <= NEAR { 0 } else { locals[0] };
        Self { me: me.rank, job: me.job, job_size, first_near, locals, shm_ways, ..Self::default() }
    }

    pub fn process(&self, peer: PeerId) -> ProcessId {
        peer.checked_sub(self.job_size)
            .map_or(ProcessId { job: self.job, rank: peer }, |it| self.strangers[it as usize])
    }

    pub fn identify(&mut self, process: ProcessId) -> PeerId {
        if process.job == self.job && process.rank < self.job_size {
            return process.rank;
        }
        *self.numbers.entry(process).or_insert_with(|| {
            self.strangers.push(process);
            self.job_size + self.strangers.len() as PeerId - 1
        })
    }

    #[inline(always)]
    fn place(&self, peer: PeerId) -> usize {
        peer.wrapping_sub(self.first_near) as usize
    }

    #[inline(always)]
    pub fn known(&self, peer: PeerId) -> Option<&Peer> {
        self.near.get(self.place(peer)).map_or_else(|| self.known_far(peer), Option::as_deref)
    }

    #[cold]
    #[inline(never)]
    fn known_far(&self, peer: PeerId) -> Option<&Peer> {
        self.far.get(&peer).map(|peer| &**peer)
    }

    pub fn iter(&self) -> impl Iterator<Item = (PeerId, &Peer)> {
        let near = (self.first_near..).zip(&self.near).filter_map(|(id, peer)| Some((id, peer.as_deref()?)));
        near.chain(self.far.iter().map(|(&id, peer)| (id, &**peer)))
    }

    pub fn ids(&self, wanted: impl Fn(&Peer) -> bool) -> Vec<PeerId> {
        self.iter().filter(|(_, peer)| wanted(peer)).map(|(id, _)| id).collect()
    }

    #[inline]
    pub fn state(&self, peer: PeerId) -> State {
        if self.states.is_empty() { State::Running } else { self.state_on_record(peer) }
    }

    #[inline(never)]
    fn state_on_record(&self, peer: PeerId) -> State {
        self.states.get(&peer).copied().unwrap_or(State::Running)
    }

    /// All that are past [`State::Running`].
    pub fn departed(&self) -> impl Iterator<Item = PeerId> {
        self.departed_spans().flatten()
    }

    /// The same, in spans whose members have one state.
    pub fn departed_spans(&self) -> impl Iterator<Item = Range<PeerId>> {
        self.states.iter().map(|(peers, _)| peers.clone())
    }

    pub(super) fn set_state(&mut self, peer: PeerId, state: State) {
        self.states.insert(peer..peer + 1, state);
    }

    pub fn set_network_ways(&mut self, ways: Ways) {
        self.network_ways = ways;
        let all = self.near.iter_mut().flatten().chain(self.far.values_mut());
        all.filter(|it| it.route.is_network()).for_each(|it| it.ways = ways);
    }

    #[cold]
    #[inline(never)]
    fn meet(&mut self, peer: PeerId) -> &mut Peer {
        if !self.far.contains_key(&peer) {
            let (route, ways) = match self.locals.binary_search(&peer) {
                _ if peer == self.me => (Route::Own, Ways::OWN),
                Ok(local) => (Route::Shm(local as u16), self.shm_ways),
                Err(_) => (Route::Network(self.process(peer)), self.network_ways),
            };
            let (new, place) = (Box::new(Peer { route, ways, ..Peer::default() }), self.place(peer));
            if place < NEAR.max(self.locals.len()) {
                self.near.resize_with(self.near.len().max(place + 1), || None);
                return self.near[place].insert(new);
            }
            self.far.insert(peer, new);
        }
        self.far.get_mut(&peer).expect("it has been met")
    }

    #[inline]
    pub fn entry(&mut self, peer: PeerId) -> &mut Peer {
        let place = self.place(peer);
        if !matches!(self.near.get(place), Some(Some(_))) {
            return self.meet(peer);
        }
        self.near[place].as_mut().expect("it has been met")
    }
}
