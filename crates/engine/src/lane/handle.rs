//! A lane as its users see it: its lock, the start of sends and receives, and the work that needs no lock.

use super::*;

/// A rank that only sends must still hear when it is paused, so it polls after this many bytes.
const UNPOLLED_LIMIT: usize = 1 << 20;
/// One receive in so many takes the way that polls, so that other work has its turn.
const RECEIVES_PER_POLL: u32 = 128;
/// The messages for shorter and fewer receives fit the cells of any ring, and so need no helper thread.
const LONG_RECEIVE: usize = 128;
const MANY_RECEIVES: usize = 8;

/// How a caller passes the start of a wait, while it keeps the lock.
pub trait Spells: Copy {
    /// Each item is a number of times to spin. Asking for the next one may yield the core.
    fn make(self, may_yield: bool) -> impl Iterator<Item = u32>;
}

#[repr(C, align(128))]
pub struct Lane {
    /// Counts the program's polls, which show that the lane is attended, and all polls that found work.
    polls: AtomicU32,
    events: AtomicU32,
    pub tasks: Arc<Tasks>,
    pub index: usize,
    lock: BiasedLock<LaneState>,
    /// When this lane's users next visit the others, and the polls of each at the last visit.
    pub(super) round: Mutex<(Instant, [u32; LANES])>,
}

/// Threads that count at once may lose each other's counts, but not all.
#[inline(always)]
fn add(counter: &AtomicU32, by: u32) -> u32 {
    let next = counter.load(Ordering::Relaxed).wrapping_add(by);
    counter.store(next, Ordering::Relaxed);
    next
}

#[inline(always)]
fn count(counter: &AtomicU32) -> u32 {
    add(counter, 1)
}

impl Lane {
    pub(super) fn new(state: LaneState) -> Arc<Self> {
        let (tasks, index) = (Tasks::new(state.doorbell.clone()), state.lane.into());
        let ((polls, events), round) = (Default::default(), (Instant::now(), [0; LANES]).into());
        Arc::new(Self { polls, events, tasks, index, lock: BiasedLock::new(state), round })
    }

    #[inline(always)]
    pub fn lock(&self) -> Locked<'_> {
        Locked::new(self.lock.lock(Purpose::Other))
    }

    /// The lock, for a thread that has no work of its own here.
    pub fn visit(&self) -> Locked<'_> {
        Locked::new(self.lock.lock(Purpose::Visit))
    }

    #[inline(always)]
    pub fn lock_to_start(&self) -> Locked<'_> {
        Locked::new(self.lock.lock(Purpose::Operation))
    }

    pub fn is_shared(&self) -> bool {
        self.lock.is_shared()
    }

    pub fn polls(&self) -> u32 {
        self.polls.load(Ordering::Relaxed)
    }

    pub fn note_event(&self) {
        count(&self.events);
    }

    /// A count that moves whenever anything happens here.
    pub fn activity(&self) -> u32 {
        self.events.load(Ordering::Relaxed).wrapping_add(self.lock.operations())
    }
}

/// Starting operations.
impl Lane {
    /// Sends a small plain message at once, if nothing stands before it. It then needs no request. The `head`
    /// goes first, and costs nothing if it is an empty array.
    #[inline(always)]
    pub fn try_send(
        &self,
        members: &Members,
        peer: PeerId,
        context: u32,
        key: Key,
        head: impl AsRef<[u8]>,
        buffer: &Buffer,
    ) -> bool {
        let (mut state, head_len) = (self.lock_to_start(), head.as_ref().len());
        let len = head_len + buffer.len();
        let clear = state.clear_route(peer, len).filter(|_| !members.is_revoked.load(Ordering::Relaxed));
        let Some((route, is_buffered)) = clear else { return false };
        let is_sent = match (route, &mut state.links.shm) {
            (Route::Shm(local), Some(shm)) if !shm.sends_in_place(buffer) => shm.endpoint.try_send(
                local.into(),
                SHORT + len,
                #[inline(always)]
                move |frame| {
                    let head = head.as_ref();
                    buffer.pack(0, &mut frame[SHORT + head.len()..]);
                    frame[SHORT..][..head.len()].copy_from_slice(head);
                    write_short(frame, context, key);
                },
            ),
            _ => route == Route::Own && head_len == 0 && state.send_plain_to_self(context, key, buffer),
        };
        if is_sent {
            state.count_sent(len);
            state.counters.ways[usize::from(is_buffered)] += 1;
            self.poll_now_and_then(&mut state, len);
        }
        is_sent
    }

    /// With `poison`, the receiver gets that error in place of data, and the request ends with it too.
    #[inline(never)]
    pub fn start_send(&self, mut sending: Sending, buffer: &Buffer, poison: Option<Error>) -> RequestId {
        let mut state = self.lock_to_start();
        let is_staged = state.links.shm.as_ref().is_some_and(|shm| shm.sends_in_place(buffer));
        if is_staged && matches!(state.peers.entry(sending.peer).route, Route::Shm(_)) {
            sending.flags |= flag::STAGED;
        }
        let id = state.start_send(&sending, buffer, poison);
        let (is_rendezvous, is_left) =
            (state.requests[id].rendezvous.is_some(), !sending.has(flag::BLOCKING));
        let awaits_match = is_rendezvous || sending.has(flag::SYNCHRONOUS);
        (is_left && awaits_match).then(|| state.seal(id));
        state.carry_out();
        let is_stuck = state.is_backlogged(sending.peer) || state.peers.entry(sending.peer).holding.is_some();
        if is_left && (awaits_match || is_stuck) && sending.peer != state.peers.me {
            state.summon_helper_for(sending.context);
        }
        self.poll_now_and_then(&mut state, if is_rendezvous { 0 } else { buffer.len() });
        id
    }

    /// A small message takes more room in a queue than its bytes.
    #[inline(always)]
    fn poll_now_and_then(&self, state: &mut LaneState, len: usize) {
        state.unpolled += len + 128;
        (state.unpolled > UNPOLLED_LIMIT).then(|| self.poll(state, Runner::Tester));
    }

    /// Does all of a receive, if its message is a plain one that is here or comes within the `spells`. It
    /// then needs no request.
    #[inline(always)]
    pub fn try_receive(&self, posting: &Posting, into: &Buffer, spells: impl Spells) -> Option<Status> {
        let mut state = self.lock_to_start();
        if let Some(place) = state.find_waiting(posting) {
            return state.receive_waiting(posting.context, place, into);
        }
        self.take_next(
            &mut state,
            posting,
            spells,
            #[inline(always)]
            |protocol, _, key, bytes| protocol.receive_bytes(key, bytes, into),
        )
    }

    /// As `try_receive`, for a matched probe.
    #[inline]
    pub fn try_match(&self, posting: &Posting, spells: impl Spells) -> Option<Probed> {
        let mut state = self.lock_to_start();
        if state.find_waiting(posting).is_some() {
            return state.match_message(posting);
        }
        self.take_next(&mut state, posting, spells, |protocol, peer, key, bytes| {
            Some(protocol.match_bytes(posting, peer, key, bytes))
        })
    }

    /// Offers the next frame in shared memory to `take`, if it is a plain message that no other receive could have.
    #[inline(always)]
    fn take_next<T>(
        &self,
        state: &mut Locked<'_>,
        posting: &Posting,
        spells: impl Spells,
        take: impl FnOnce(&mut Protocol, PeerId, Key, &[u8]) -> Option<T>,
    ) -> Option<T> {
        let from = self.await_frame(state, posting.peer, spells)?;
        let LaneState { protocol, links, .. } = &mut **state;
        let shm = links.shm.as_mut()?;
        shm.endpoint.read(
            from,
            #[inline(always)]
            |frame| {
                let (key, bytes) = protocol.plain_message(posting, frame)?;
                take(protocol, shm.locals[from], key, bytes)
            },
        )
    }

    /// Reads only the ring that a receive's eager message must come by, and says whether that had frames within the
    /// `spells`. Other senders' messages stay in their rings, where they need no copy.
    #[inline(always)]
    pub fn read_for(&self, state: &mut Locked<'_>, id: RequestId, spells: impl Spells) -> bool {
        let slot =
            state.requests.pending(id).filter(|it| it.work == Work::Receive && it.rendezvous.is_none());
        let peer = slot.map(|slot| slot.peer).filter(|&peer| peer != ANY);
        let Some(from) = peer.and_then(|peer| self.await_frame(state, peer, spells)) else { return false };
        state.waiter_polled = true;
        state.read_ring(from, FRAMES_PER_TURN);
        self.note_event();
        true
    }

    /// Waits until `peer`, which may be any, has a frame in shared memory, while the lane has nothing else to do.
    #[inline(always)]
    fn await_frame(&self, state: &mut Locked<'_>, peer: PeerId, spells: impl Spells) -> Option<usize> {
        let is_biased = state.is_biased();
        let LaneState { protocol, links: Links { shm, network }, .. } = &mut **state;
        let shm = shm.as_mut().filter(|_| protocol.needs_no_requests())?;
        let source = match protocol.peers.known(peer).map(|peer| peer.route) {
            Some(Route::Shm(local)) => Some(local.into()),
            _ if peer == ANY && network.is_none() => None,
            _ => return None,
        };
        // The wait that follows must be the one to count a whole round.
        (!self.polls().wrapping_add(1).is_multiple_of(RECEIVES_PER_POLL)).then(|| count(&self.polls))?;
        shm.endpoint.await_sender(source, || {
            let has_frames = protocol.has_backlog() || protocol.has_output() || shm.direct.has_pieces();
            let has_tasks = self.tasks.any_queued() || !protocol.requests.deferred.is_empty();
            let may_yield = !self.is_shared() && network.is_none();
            spells.make(may_yield).take(if is_biased && !has_frames && !has_tasks { usize::MAX } else { 0 })
        })
    }

    #[inline(always)]
    pub fn start_receive(&self, posting: &Posting, buffer: &Buffer, intake: Option<Intake>) -> RequestId {
        let mut state = self.lock_to_start();
        state.waiter_polled = false;
        (posting.peer == ANY).then(|| state.hear_all_senders(posting.context));
        let (id, pending) = state.post(posting, buffer, intake);
        if !posting.has(flag::BLOCKING)
            && state.summons.is_due()
            && pending >= if buffer.len() > LONG_RECEIVE { 1 } else { MANY_RECEIVES }
            && posting.peer != state.peers.me
        {
            state.summon_helper_for(posting.context);
        }
        id
    }

    /// Starts the receive of a message that a probe has matched.
    pub fn start_matched(&self, message: MessageId, buffer: &Buffer, flags: u16) -> Option<RequestId> {
        let mut state = self.lock_to_start();
        let (posting, message) = state.matched.remove(&message)?;
        let id = state.requests.start_receive(&posting.with(flags), buffer).id();
        state.deliver(id, message);
        let is_left = flags & flag::BLOCKING == 0 && !state.requests.is_over(id);
        is_left.then(|| state.summon_helper_for(posting.context));
        Some(id)
    }

    /// A request that is done when `owner` calls [`Self::complete`]. A task is [`ANY`].
    pub fn external(&self, owner: PeerId, collective: Option<u32>) -> RequestId {
        let (session, flags) = collective.map_or((0, 0), |session| (session, flag::COLLECTIVE_TASK));
        let posting = Posting { peer: owner, session, flags, ..Posting::default() };
        self.lock_to_start().requests.start(Work::External, &posting).id()
    }

    /// Says no if the id is not of a pending request from [`Self::external`].
    pub fn complete(&self, id: RequestId, outcome: Outcome) -> bool {
        let requests = &mut self.lock_to_start().requests;
        requests.pending(id).is_some_and(|slot| slot.work == Work::External) && {
            (requests[id].status, requests[id].error) = (outcome.status, outcome.error);
            requests.finish(id);
            true
        }
    }

    /// Runs a future as a request. Its first steps are taken at once. A collective gives its session.
    pub fn spawn(&self, origin: Origin, collective: Option<u32>, body: TaskBody) -> RequestId {
        let request = self.external(ANY, collective);
        self.tasks.run_task(self.tasks.make(request, origin, body), &|id, end| _ = self.complete(id, end));
        if origin == Origin::Library && self.tasks.any_alive() {
            self.lock().summon_helper();
        }
        request
    }
}

/// Making progress.
impl Lane {
    /// [`Self::work`] should follow.
    #[inline(always)]
    pub fn poll(&self, state: &mut LaneState, runner: Runner) -> bool {
        if runner != Runner::Helper {
            count(&self.polls);
        }
        state.waiter_polled = runner == Runner::Waiter;
        state.poll().then(|| add(&self.events, state.eventfulness)).is_some()
    }

    /// Does all of [`Self::progress`] and gives the count of polls, if there is nothing to do and a goal `is_unmet`.
    #[inline(always)]
    pub fn pass_idle_turn(&self, is_unmet: impl FnOnce(&mut LaneState) -> bool) -> Option<u32> {
        // Nothing is queued here, so the bare lock will do.
        let mut state = self.lock.lock(Purpose::Other);
        let is_idle =
            !self.tasks.any_queued() && state.requests.deferred.is_empty() && state.damage.changes == 0;
        (is_idle && is_unmet(&mut state) && state.pass_idle_poll()).then(|| count(&self.polls))
    }

    /// Releases the lock, and does the work that must not hold it. Says whether there was any.
    #[inline(always)]
    pub fn work(&self, state: Locked<'_>, runner: Runner) -> bool {
        let has_copied = state.copy_piece(|| self.visit()).then(|| self.note_event()).is_some();
        (self.tasks.any_queued() && self.tasks.run(runner, &|id, outcome| _ = self.complete(id, outcome)))
            || has_copied
    }

    /// Does a bounded share of the work that is ready, and says whether there was any.
    pub fn progress(&self, runner: Runner) -> bool {
        let mut state = if runner == Runner::Visitor { self.visit() } else { self.lock() };
        self.poll(&mut state, runner) | self.work(state, runner)
    }

    /// For a thread that has armed the doorbell. With an `alarm`, that is woken as soon as the program is back,
    /// and otherwise [`LaneState::end_sleep`] must follow the sleep.
    pub fn prepare_sleep(&self, readiness: &mut Readiness, alarm: Option<&Waker>) {
        let mut guard = self.lock.lock(Purpose::Visit);
        guard.prepare_sleep(readiness).then(|| add(&self.events, guard.eventfulness));
        alarm.inspect(|_| guard.end_sleep());
        release(guard, alarm);
    }
}
