//! The table of a lane's requests, and the last steps of each one's life.

use std::ops::{Index, IndexMut};

use super::*;

/// The most requests that a lane holds.
const LIMIT: usize = RequestId::HANDLE_BIT as usize / LANES;

/// What must wait until the lane's lock is released, since it may block or call the engine.
pub enum Deferred {
    Wake(Waker),
    /// Left by the helper thread, for the next other thread that takes the lock.
    Alarm(Waker),
    Call(Box<dyn FnOnce() + Send>),
}

/// Takes the error of a detached request.
pub type Epilogue = Box<dyn FnOnce(Option<Error>) + Send>;

#[derive(Default)]
pub struct Requests {
    /// As many as a power of two. The first is never used, but for [`RequestId::SENT`].
    slots: Vec<Slot>,
    free: Vec<u32>,
    pub completions: u64,
    /// Set when a request completes whose caller is blocked on it.
    pub unblocked: bool,
    /// Completions of requests that have a hint, oldest first, and a count of the others.
    pub(super) recent: VecDeque<RequestId>,
    pub(super) unhinted: u64,
    /// Where the last scan saw sends that had left at once, and so have no slot for a hint.
    pub(super) sent_at: Vec<usize>,
    /// Requests found through `recent` since an array was last scanned.
    pub(super) since_scan: usize,
    /// To be woken by the next completion, unexpected message or departure.
    pub watchers: Vec<Waker>,
    pub deferred: Vec<Deferred>,
    /// What happens when a detached request is over, such as the end of its buffer.
    pub epilogues: FxHashMap<RequestId, Epilogue>,
}

impl Index<RequestId> for Requests {
    type Output = Slot;

    #[inline(always)]
    fn index(&self, id: RequestId) -> &Slot {
        // SAFETY: a place is below the length, which `new` makes more than zero.
        unsafe { self.slots.get_unchecked(self.place(id)) }
    }
}

impl IndexMut<RequestId> for Requests {
    #[inline(always)]
    fn index_mut(&mut self, id: RequestId) -> &mut Slot {
        let place = self.place(id);
        // SAFETY: as above.
        unsafe { self.slots.get_unchecked_mut(place) }
    }
}

impl Requests {
    pub fn new(lane: usize) -> Self {
        let phase = if lane == 0 { Phase::Done } else { Phase::Free };
        let first = Slot { token: lane as Token, phase, status: Status::EMPTY, ..Slot::default() };
        Self { slots: vec![first], ..Self::default() }
    }

    /// Whether an id is for this table to answer for. `open` has a bit for each lane that exists.
    #[inline(always)]
    pub fn owns(&self, id: RequestId, open: u8) -> bool {
        id.lane() == self.slots[0].id().lane() || open >> id.lane() & 1 == 0 || id == RequestId::SENT
    }

    #[inline(always)]
    fn place(&self, id: RequestId) -> usize {
        (id.0 as usize / LANES) & self.slots.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn start(&mut self, work: Work, posting: &Posting) -> &mut Slot {
        let place = self.free.pop().unwrap_or_else(|| self.grow());
        let slot = &mut self.slots[place as usize];
        (slot.phase, slot.work, slot.posting, slot.status) = (Phase::Waiting, work, *posting, Status::EMPTY);
        slot
    }

    /// Doubles the table, and gives a free place. One bit of each generation becomes part of the place.
    #[cold]
    fn grow(&mut self) -> u32 {
        let len = self.slots.len();
        assert!(len < LIMIT, "{LIMIT} requests are pending, which is the limit; complete or free some");
        self.slots.reserve_exact(len);
        for place in 0..len {
            let (token, bit) = (self.slots[place].token, (len * LANES) as Token);
            self.slots.push(Slot { token: token + bit, ..Slot::default() });
            if token & bit != 0 {
                self.slots.swap(place, len + place);
            }
            self.free.push(if token & bit == 0 { len + place } else { place } as u32);
        }
        self.free.reverse();
        self.free.pop().expect("the table has grown")
    }

    /// The slot of an id that a caller gave, which may be wrong.
    #[inline(always)]
    pub fn get(&self, id: RequestId) -> Option<&Slot> {
        Some(&self[id]).filter(|slot| slot.id() == id && slot.phase != Phase::Free)
    }

    /// The slot of a request that is neither done nor unknown.
    #[inline(always)]
    pub fn pending(&self, id: RequestId) -> Option<&Slot> {
        Some(&self[id]).filter(|slot| slot.phase < Phase::Done && slot.id() == id)
    }

    /// Whether there is nothing to wait for: the id is done, or wrong.
    #[inline(always)]
    pub fn is_over(&self, id: RequestId) -> bool {
        self.pending(id).is_none()
    }

    /// All that are in use.
    pub fn iter(&self) -> impl Iterator<Item = &Slot> {
        self.slots[1..].iter().filter(|slot| slot.phase != Phase::Free)
    }

    pub fn ids(&self, wanted: impl Fn(&Slot) -> bool) -> Vec<RequestId> {
        self.iter().filter(|slot| wanted(slot)).map(Slot::id).collect()
    }

    pub fn capacity(&self) -> usize {
        self.slots.len()
    }

    /// The request that a token names, if it is still at this work with this peer.
    #[inline]
    pub fn active(&self, token: Token, work: Work, peer: PeerId) -> Option<RequestId> {
        let slot = &self[RequestId::of(token)];
        (slot.token == token && slot.is_active() && slot.work == work && slot.peer == peer).then(|| slot.id())
    }

    /// Ends a request's work. It is done once nothing holds it.
    #[inline(always)]
    pub fn finish(&mut self, id: RequestId) {
        let (order, slot) = (self.completions + 1, &mut self[id]);
        if slot.holds != 0 {
            slot.phase = Phase::Settling;
            return;
        }
        (slot.phase, slot.order) = (Phase::Done, order);
        let is_noticed = slot.waker.is_some() | slot.hint.is_some() | slot.has(flag::DETACHED);
        self.unblocked |= slot.has(flag::BLOCKING);
        self.completions = order;
        if is_noticed | !self.watchers.is_empty() { self.announce(id) } else { self.unhinted += 1 }
    }

    pub fn release(&mut self, id: RequestId) {
        self[id].holds -= 1;
        if self[id].phase == Phase::Settling {
            self.finish(id);
        }
    }

    #[inline(never)]
    fn announce(&mut self, id: RequestId) {
        self.wake(id);
        self.wake_watchers();
        if self[id].has(flag::DETACHED) {
            self.discard(id);
        } else if self[id].hint.is_none() || self.recent.len() > self.slots.len() {
            self.unhinted += 1;
        } else {
            self.recent.push_back(id);
        }
    }

    pub fn wake(&mut self, id: RequestId) {
        let waker = self[id].waker.take();
        self.deferred.extend(waker.map(Deferred::Wake));
    }

    #[inline]
    pub fn wake_watchers(&mut self) {
        if !self.watchers.is_empty() {
            self.deferred.extend(self.watchers.drain(..).map(Deferred::Wake));
        }
    }

    pub fn defer(&mut self, call: impl FnOnce() + Send + 'static) {
        self.deferred.push(Deferred::Call(Box::new(call)));
    }

    /// Has `waker` woken when the request is done.
    pub fn notify(&mut self, id: RequestId, waker: &Waker) {
        if self.pending(id).is_some_and(|slot| !slot.waker.as_ref().is_some_and(|it| it.will_wake(waker))) {
            // Dropping a waker can drop a task, which must not happen under the lock.
            self.wake(id);
            self[id].waker = Some(waker.clone());
        }
    }

    pub fn watch(&mut self, waker: &Waker) {
        if !self.watchers.iter().rev().take(8).any(|known| known.will_wake(waker)) {
            self.watchers.push(waker.clone());
        }
    }

    /// The outcome of a request that is over, whose id is then void.
    #[inline(always)]
    pub fn take(&mut self, id: RequestId) -> Outcome {
        let slot = &mut self[id];
        match id {
            RequestId::SENT => Outcome::EMPTY,
            _ if slot.phase != Phase::Done || slot.id() != id => unknown_request(id),
            _ => Outcome { error: slot.error.take(), status: self.vacate(id) },
        }
    }

    #[inline(always)]
    pub fn take_if_over(&mut self, id: RequestId) -> Option<Outcome> {
        self.is_over(id).then(|| self.take(id))
    }

    /// As `take`, if the request has succeeded.
    #[inline(always)]
    pub fn take_success(&mut self, id: RequestId) -> Option<Status> {
        let has_succeeded =
            |slot: &Slot| slot.phase == Phase::Done && slot.id() == id && slot.error.is_none();
        if id == RequestId::SENT {
            Some(Status::EMPTY)
        } else {
            has_succeeded(&self[id]).then(|| self.vacate(id))
        }
    }

    #[inline(always)]
    fn vacate(&mut self, id: RequestId) -> Status {
        let (place, step) = (self.place(id), (self.slots.len() * LANES) as Token);
        let slot = &mut self[id];
        let status = slot.status;
        (slot.phase, slot.token) = (Phase::Free, slot.token + step);
        if slot.rendezvous.is_some() | slot.intake.is_some() | slot.buffer.datatype().is_some() {
            let_go(slot);
        }
        self.free.push(place as u32);
        status
    }

    pub fn discard(&mut self, id: RequestId) {
        let error = self.take(id).error;
        if let Some(epilogue) = self.epilogues.remove(&id) {
            self.defer(move || epilogue(error));
        }
    }
}

#[inline(never)]
fn let_go(slot: &mut Slot) {
    (slot.buffer, slot.rendezvous, slot.intake) = (Buffer::empty(), None, None);
}

#[cold]
pub fn unknown_request(id: RequestId) -> Outcome {
    let (handle, cause) = (id.handle(), "it has completed, or was never set");
    Err(error!(Request, "request is {handle:#x}, which is not in use: {cause}")).into()
}
