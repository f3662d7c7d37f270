//! The protocol's state, and what it asks of and shows to its owner.

use std::any::Any;

use super::*;

/// Traffic since the start, and the queues as they stand.
///
/// Two that are counted together are kept apart, or the compiler would add them as a slower vector.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
pub struct Counters {
    pub messages_sent: u64,
    pub messages_received: u64,
    pub posted_receives: u64,
    pub bytes_sent: u64,
    /// The messages that have been sent each way.
    pub ways: [u64; 4],
    pub bytes_received: u64,
    pub unexpected_messages: u64,
    /// The memory that unexpected messages take.
    pub unexpected_bytes: u64,
    /// How often that has passed its budget, and a sender has been told to hold its messages.
    pub senders_paused: u64,
    /// Sent over a network by way of its own buffers, headers included.
    pub network_staged_bytes: u64,
    /// Received over a network straight from the sender's buffer into the user's.
    pub network_direct_bytes: u64,
    /// What windows have done over a fabric, with no part for their targets.
    pub rdma_get_bytes: u64,
    pub rdma_put_bytes: u64,
    pub fabric_atomics: u64,
}

impl Counters {
    pub(crate) fn plus(self, other: Self) -> Self {
        let [ours, theirs]: [[u64; size_of::<Self>() / 8]; 2] = bytemuck::cast([self, other]);
        bytemuck::cast(std::array::from_fn::<_, { size_of::<Self>() / 8 }, _>(|at| ours[at] + theirs[at]))
    }
}

/// What the owner must do, in order and before it next transmits.
pub enum Action {
    /// Give a send's buffer a ticket, if its peer could reach it.
    Expose(RequestId),
    /// Void that ticket, and release the request.
    Withdraw(RequestId),
    /// Fill a receive with its ticket, and call `on_copied`.
    Fetch(RequestId),
    /// Copy pieces of a send's first bytes with the receiver's ticket, as far as the receiver leaves any.
    Help(RequestId, usize, Ticket),
    /// Let go of a process that has ended.
    Abandon(PeerId),
    /// Find out what has become of a process that has said goodbye, or whose connection has ended.
    Inquire(PeerId),
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Send(RequestId),
    Post(RequestId),
    /// A receive, and the peer's send if that waits to hear.
    Match(RequestId, Token),
    /// A message from a peer, with its context and its send, has found no receive.
    Unexpected(PeerId, u32, Status, Token),
    Refusal(RequestId),
    End(RequestId),
    Close(u32),
    /// A frame from the peer's observer.
    Note(PeerId, Kind, &'a Header, &'a [u8]),
}

/// Check mode, tracing, a sanitizer or a tool. While there is one, every message has a request.
pub trait Observer: Any + Send {
    fn see(&mut self, protocol: &mut Protocol, event: Event<'_>);
}

#[derive(Default)]
pub struct Protocol {
    pub requests: Requests,
    pub contexts: Contexts,
    pub peers: Peers,
    pub counters: Counters,
    pub actions: VecDeque<Action>,
    pub observers: Vec<Box<dyn Observer>>,
    pub lane: u8,
    /// The peers with new frames to send, and those whose frames have had to wait.
    pub(super) fresh: Vec<PeerId>,
    pub(super) backlog: Vec<PeerId>,
    /// Counts messages as they come.
    pub arrivals: u64,
    /// Where the unexpected messages lie whose senders could retract them.
    pub(super) retractable: FxHashMap<(PeerId, Token), (u32, Place)>,
    /// The messages that probes have matched, and the number of the last.
    pub matched: FxHashMap<MessageId, (Posting, Message)>,
    pub(super) last_matched: u32,
    pub(super) spares: Spares,
    pub(super) flow: Flow,
    pub damage: Damage,
}

#[derive(Default)]
pub(super) struct Flow {
    pub budget: u64,
    /// A sender whose messages take less than this is never paused.
    pub share: u64,
    pub paused: Vec<PeerId>,
}

/// What departures and revocations have left.
#[derive(Default)]
pub struct Damage {
    /// Counts them, for whoever must look again after each.
    pub changes: u64,
    /// The processes that have died, in the order in which that took effect here.
    pub dead: Vec<PeerId>,
    /// The contexts that are revoked and not yet freed.
    pub(super) revoked: BTreeSet<u32>,
    /// What this process has said of itself on the network.
    pub(super) own_state: State,
    /// Queries whether a communicator is closed, whose answers are held back.
    pub(super) close_queries: Vec<(PeerId, Token)>,
}

impl Protocol {
    /// `budget` is the memory for the unexpected messages of all senders.
    pub fn new(lane: usize, peers: Peers, budget: u64) -> Self {
        let flow = Flow { budget, share: budget / 4 / u64::from(peers.job_size), ..Flow::default() };
        let (requests, contexts, lane) = (Requests::new(lane), Contexts::new(), lane as u8);
        Self { requests, contexts, peers, lane, flow, ..Self::default() }
    }

    pub fn comm_id(&self, context: u32) -> CommId {
        CommId { lane: self.lane, context: context & !COLLECTIVE }
    }

    #[inline(always)]
    pub fn observe(&mut self, event: impl FnOnce() -> Event<'static>) {
        if !self.observers.is_empty() {
            self.show(event());
        }
    }

    #[cold]
    pub fn show(&mut self, event: Event<'_>) {
        let mut observers = take(&mut self.observers);
        observers.iter_mut().for_each(|observer| observer.see(self, event));
        self.observers = observers;
    }

    /// Lends out the observer of a type, if there is one.
    pub fn with_observer<O: Observer, T>(&mut self, work: impl FnOnce(&mut O, &mut Self) -> T) -> Option<T> {
        let mut observers = take(&mut self.observers);
        let found = observers.iter_mut().find_map(|it| (&mut **it as &mut dyn Any).downcast_mut());
        let result = found.map(|observer| work(observer, self));
        self.observers = observers;
        result
    }

    /// Ends a request's work, with the error that stopped it if any.
    pub fn end(&mut self, id: RequestId, error: Option<Error>) {
        self.observe(|| Event::End(id));
        let comm = self.comm_id(self.requests[id].context);
        let slot = &mut self.requests[id];
        slot.error = error.map(|error| error.on(comm)).or(slot.error.take());
        if slot.work == Work::Send && slot.rendezvous.as_ref().is_some_and(|it| !it.ticket.is_empty()) {
            slot.holds += 1;
            self.actions.push_back(Action::Withdraw(id));
        }
        self.requests.finish(id);
    }

    pub fn end_cancelled(&mut self, id: RequestId) {
        self.requests[id].status.cancelled = true;
        self.end(id, None);
    }
}
