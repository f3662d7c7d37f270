//! A lane as its users see it: its lock, the start of sends and receives, and the work that needs no lock.

use super::*;

/// A rank that only sends must still hear when it is paused, so it polls after this many bytes.
const UNPOLLED_LIMIT: usize = 1 << 20;
/// A shorter message is copied even if it lies on the stage.
const WORTH_STAGING: usize = 4096;
/// One receive in so many takes the way that polls, so that other work has its turn.
const RECEIVES_PER_POLL: u32 = 128;
/// The messages for shorter and fewer receives fit the cells of any ring, and so need no helper thread.
const LONG_RECEIVE: usize = 128;
const MANY_RECEIVES: usize = 8;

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

/// The lock. Its release sends what is queued, and then makes the calls that had to wait for it.
pub struct Locked<'a>(ManuallyDrop<Guard<'a, LaneState>>);

deref!(Locked<'_>, 0: LaneState);

impl Drop for Locked<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let guard = unsafe { ManuallyDrop::take(&mut self.0) };
        if guard.has_output() | !guard.requests.deferred.is_empty() {
            release(guard, None);
        }
    }
}

#[cold]
#[inline(never)]
fn release(mut guard: Guard<'_, LaneState>, alarm: Option<&Waker>) {
    if guard.has_output() {
        guard.carry_out();
    }
    if guard.requests.deferred.is_empty() && alarm.is_none() {
        return;
    }
    let deferred: SmallVec<[_; 4]> = guard.requests.deferred.drain(..).collect();
    guard.requests.deferred.extend(alarm.cloned().map(Deferred::Alarm));
    drop(guard);
    for step in deferred {
        match step {
            Deferred::Alarm(_) if is_guest() => {}
            Deferred::Wake(waker) | Deferred::Alarm(waker) => waker.wake(),
            Deferred::Call(call) => call(),
        }
    }
}

/// Threads that count at once may lose each other's counts, but not all.
#[inline(always)]
fn count(counter: &AtomicU32) -> u32 {
    let next = counter.load(Ordering::Relaxed).wrapping_add(1);
    counter.store(next, Ordering::Relaxed);
    next
}

impl Lane {
    pub(super) fn new(state: LaneState) -> Arc<Self> {
        let (tasks, index) = (Tasks::new(state.doorbell.clone()), state.lane.into());
        let ((polls, events), round) = (Default::default(), (Instant::now(), [0; LANES]).into());
        Arc::new(Self { polls, events, tasks, index, lock: BiasedLock::new(state), round })
    }

    #[inline(always)]
    pub fn lock(&self) -> Locked<'_> {
        self.lock_for(Purpose::Other)
    }

    /// The lock, for a thread that has no work of its own here.
    pub fn visit(&self) -> Locked<'_> {
        self.lock_for(Purpose::Visit)
    }

    #[inline(always)]
    pub fn lock_to_start(&self) -> Locked<'_> {
        self.lock_for(Purpose::Operation)
    }

    #[inline(always)]
    fn lock_for(&self, purpose: Purpose) -> Locked<'_> {
        Locked(ManuallyDrop::new(self.lock.lock(purpose)))
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        self.lock.is_shared()
    }

    #[inline]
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
    /// Sends a small plain message at once, if nothing stands before it. It then needs no request.
    #[inline(always)]
    pub fn try_send(&self, members: &Members, peer: PeerId, short: [u32; 3], buffer: &Buffer) -> bool {
        let (mut state, len) = (self.lock_to_start(), buffer.len());
        let clear = state.clear_route(peer, len).filter(|_| !members.is_revoked.load(Ordering::Relaxed));
        let Some((route, is_buffered)) = clear else { return false };
        let is_sent = match (route, &mut state.links.shm) {
            (Route::Shm(local), Some(shm))
                if len <= WORTH_STAGING || !shm.direct.is_on_stage(buffer.contiguous()) =>
            {
                shm.endpoint.try_send(
                    local.into(),
                    SHORT + len,
                    #[inline(always)]
                    move |frame| {
                        buffer.pack(0, &mut frame[SHORT..]);
                        frame[..SHORT].copy_from_slice(bytemuck::bytes_of(&short));
                    },
                )
            }
            (Route::Own, _) => send_to_self(&mut state, short, buffer),
            _ => false,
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
    pub fn start_send(
        &self,
        sending: &Sending,
        buffer: &Buffer,
        mut flags: u16,
        poison: Option<Error>,
    ) -> RequestId {
        let mut state = self.lock_to_start();
        let is_staged =
            state.links.shm.as_ref().is_some_and(|shm| shm.direct.is_on_stage(buffer.contiguous()));
        if is_staged
            && buffer.len() > WORTH_STAGING
            && matches!(state.peers.entry(sending.peer).route, Route::Shm(_))
        {
            flags |= flag::STAGED;
        }
        let id = state.start_send(sending, buffer, flags, poison);
        let slot = &state.requests[id];
        let (is_rendezvous, is_left) = (slot.rendezvous.is_some(), flags & flag::BLOCKING == 0);
        let awaits_match = is_rendezvous || slot.has(flag::SYNCHRONOUS);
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
        if state.unpolled > UNPOLLED_LIMIT {
            self.poll_out_of_line(state);
        }
    }

    #[cold]
    fn poll_out_of_line(&self, state: &mut LaneState) {
        self.poll(state, Runner::Tester);
    }

    /// Does all of a receive, if its message is a plain one that is here or comes within `patience` spins. It
    /// then needs no request.
    #[inline(always)]
    pub fn try_receive(
        &self,
        posting: &Posting,
        buffer: &Buffer,
        patience: impl FnOnce() -> u32,
    ) -> Option<Status> {
        let mut state = self.lock_to_start();
        if let Some(place) = state.find_waiting(posting) {
            return state.receive_waiting(posting.context, place, buffer);
        }
        self.take_next(
            &mut state,
            posting,
            patience,
            #[inline(always)]
            |protocol, _, status, bytes| protocol.receive_bytes(status, bytes, buffer),
        )
    }

    /// As `try_receive`, for a matched probe.
    #[inline]
    pub fn try_match(&self, posting: &Posting, patience: impl FnOnce() -> u32) -> Option<Probed> {
        let mut state = self.lock_to_start();
        if state.find_waiting(posting).is_some() {
            return state.match_message(posting);
        }
        self.take_next(&mut state, posting, patience, |protocol, peer, status, bytes| {
            Some(protocol.match_bytes(posting, peer, status, bytes))
        })
    }

    /// Offers the next frame in shared memory to `take`, if it is a plain message that no other receive could have.
    #[inline(always)]
    fn take_next<T>(
        &self,
        state: &mut Locked<'_>,
        posting: &Posting,
        patience: impl FnOnce() -> u32,
        take: impl FnOnce(&mut Protocol, PeerId, Status, &[u8]) -> Option<T>,
    ) -> Option<T> {
        let is_biased = state.0.is_biased();
        let LaneState { protocol, links, .. } = &mut **state;
        let shm = links.shm.as_mut().filter(|_| protocol.needs_no_requests())?;
        let source = match protocol.peers.known(posting.peer).map(|peer| peer.route) {
            Some(Route::Shm(local)) => Some(local.into()),
            _ if posting.peer == ANY && links.network.is_none() => None,
            _ => return None,
        };
        // The wait that follows must be the one to count a whole round.
        (!self.polls().wrapping_add(1).is_multiple_of(RECEIVES_PER_POLL)).then(|| count(&self.polls))?;
        let has_other_work = || protocol.has_backlog() || self.tasks.any_queued() || shm.direct.has_pieces();
        let spins = || if is_biased && !has_other_work() { patience() } else { 0 };
        let from = shm.endpoint.await_sender(source, spins)?;
        shm.endpoint.read(
            from,
            #[inline(always)]
            |frame| {
                let (status, bytes) = protocol.plain_message(posting, frame)?;
                take(protocol, shm.locals[from], status, bytes)
            },
        )
    }

    #[inline(always)]
    pub fn start_receive(
        &self,
        posting: &Posting,
        buffer: &Buffer,
        flags: u16,
        intake: Option<Intake>,
    ) -> RequestId {
        let mut state = self.lock_to_start();
        if posting.peer == ANY {
            state.hear_all_senders(posting.context);
        }
        let (id, pending) = state.post(posting, buffer, flags, intake);
        if flags & flag::BLOCKING == 0
            && state.summons.is_due()
            && pending >= if buffer.len() > LONG_RECEIVE { 1 } else { MANY_RECEIVES }
            && posting.peer != state.peers.me
        {
            state.summon_helper_for(posting.context);
        }
        id
    }

    /// Starts the receive of a message that a probe has matched.
    pub fn start_matched_receive(
        &self,
        message: MessageId,
        buffer: &Buffer,
        flags: u16,
    ) -> Option<RequestId> {
        let mut state = self.lock_to_start();
        let (posting, message) = state.matched.remove(&message)?;
        let id = state.new_receive(&posting, buffer, flags, None);
        state.deliver(id, message);
        (flags & flag::BLOCKING == 0 && !state.requests.is_over(id))
            .then(|| state.summon_helper_for(posting.context));
        Some(id)
    }

    /// A request that is done when `owner` calls [`Self::complete`]. A task is [`ANY`].
    pub fn external(&self, owner: PeerId, collective: Option<u32>) -> RequestId {
        let mut state = self.lock_to_start();
        let slot = state.requests.start(Work::External, collective.map_or(0, |_| flag::COLLECTIVE_TASK));
        (slot.peer, slot.session) = (owner, collective.unwrap_or_default());
        slot.id()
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
        self.tasks.start(request, origin, body, Some(&|id, outcome| _ = self.complete(id, outcome)));
        if origin == Origin::Library && self.tasks.any_alive() {
            self.lock().summon_helper();
        }
        request
    }
}

#[inline(never)]
fn send_to_self(state: &mut LaneState, [context, source, tag]: [u32; 3], buffer: &Buffer) -> bool {
    let (me, Some(start)) = (state.peers.me, buffer.contiguous()) else { return false };
    let start = if buffer.is_empty() { std::ptr::dangling() } else { start.cast_const() };
    // SAFETY: the caller has lent the buffer.
    let bytes = unsafe { std::slice::from_raw_parts(start, buffer.len()) };
    state.on_eager(me, &Envelope { context, source, tag, derived: 0 }, bytes.len(), NO_TOKEN, bytes);
    true
}

/// Making progress.
impl Lane {
    /// [`Self::work`] should follow.
    #[inline(always)]
    pub fn poll(&self, state: &mut LaneState, runner: Runner) -> bool {
        if runner != Runner::Helper {
            count(&self.polls);
        }
        state.poll().then(|| count(&self.events)).is_some()
    }

    /// Does all of [`Self::progress`] and gives the count of polls, if there is nothing to do and a goal `is_unmet`.
    #[inline(always)]
    pub fn pass_idle_turn(&self, is_unmet: impl FnOnce(&mut LaneState) -> bool) -> Option<u32> {
        let mut state = self.lock();
        let is_idle = !self.tasks.any_queued() && state.damage.changes == 0 && is_unmet(&mut state);
        (is_idle && state.pass_idle_poll()).then(|| count(&self.polls))
    }

    /// Releases the lock, and does the work that must not hold it. Says whether there was any.
    #[inline(always)]
    pub fn work(&self, state: Locked<'_>, runner: Runner) -> bool {
        let has_copied = if state.has_pieces() { self.copy_piece(state) } else { (drop(state), false).1 };
        (self.tasks.any_queued() && self.tasks.run(runner, &|id, outcome| _ = self.complete(id, outcome)))
            || has_copied
    }

    #[inline(never)]
    fn copy_piece(&self, mut state: Locked<'_>) -> bool {
        let Some(piece) = state.next_piece() else { return false };
        drop(state);
        // SAFETY: this rank's request is held, and the peer's is not done until it hears of these bytes.
        let has_worked = unsafe { piece.copy() };
        let mut state = self.visit();
        count(&self.events);
        state.finish_piece(piece, has_worked);
        true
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
        guard.prepare_sleep(readiness);
        readiness.has_work.then(|| count(&self.events));
        alarm.inspect(|_| guard.end_sleep());
        release(guard, alarm);
    }
}
