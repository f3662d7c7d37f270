//! The table of requests, and the last steps of each one's life.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::task::Waker;

use os::cache::copy_small;
use rustc_hash::FxHashMap;

use super::PeerId;
pub use super::slot::{NO_HINT, Phase, Slot, Work, flag};
use crate::{Class, Error, Outcome, Status};

/// Names an operation until its outcome is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[must_use]
pub struct RequestId(pub u32);

impl RequestId {
    /// Stands for every send that finished at once. It can be taken any number of times.
    pub const SENT: Self = Self(0);
    /// The bit that tells a request's number from the handles of other things.
    pub const HANDLE_BIT: u32 = 1 << 27;

    /// The number by which users know the request.
    #[inline]
    pub fn handle(self) -> u32 {
        self.0 | Self::HANDLE_BIT
    }
}

/// A request's id with the slot's serial number, so that late news cannot reach its next use.
pub type Token = u64;
pub const NO_TOKEN: Token = 0;
/// Names a request that no slot ever holds.
pub const STALE_TOKEN: Token = Token::MAX;
/// Ends the list of free slots.
const NO_SLOT: u32 = u32::MAX;

pub struct Slots {
    slots: Vec<Slot>,
    first_free: u32,
    in_use: usize,
    /// Also counts the arrivals of messages, so that it orders both.
    pub completions: u64,
    /// Set when a request completes whose caller is blocked on it.
    pub unblocked: bool,
    /// Completions of slots that have a hint, oldest first, and a count of the others.
    pub recent: VecDeque<RequestId>,
    pub unhinted: u64,
    /// Requests found through `recent` since an array was last scanned.
    pub since_scan: usize,
    /// To be woken by the next completion, unexpected message or departure.
    pub watchers: Vec<Waker>,
    /// To be woken once the lock is released.
    pub woken: Vec<Waker>,
    /// What detached requests keep alive. Each is a waker, so that it is dropped outside the lock.
    pub keepsakes: FxHashMap<RequestId, Waker>,
}

impl Index<RequestId> for Slots {
    type Output = Slot;

    #[inline]
    fn index(&self, id: RequestId) -> &Slot {
        &self.slots[id.0 as usize]
    }
}

impl IndexMut<RequestId> for Slots {
    #[inline]
    fn index_mut(&mut self, id: RequestId) -> &mut Slot {
        &mut self.slots[id.0 as usize]
    }
}

impl Slots {
    pub fn new() -> Self {
        Self {
            slots: vec![Slot { phase: Phase::Done, ..Slot::free() }],
            first_free: NO_SLOT,
            in_use: 0,
            completions: 0,
            unblocked: false,
            recent: VecDeque::new(),
            unhinted: 0,
            since_scan: 0,
            watchers: Vec::new(),
            woken: Vec::new(),
            keepsakes: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn start(&mut self, work: Work, flags: u8) -> (RequestId, &mut Slot) {
        if self.first_free == NO_SLOT {
            self.grow();
        }
        let id = RequestId(self.first_free);
        let slot = &mut self.slots[id.0 as usize];
        slot.begin(work, flags, false);
        (self.first_free, self.in_use) = (slot.next_free, self.in_use + 1);
        (id, slot)
    }

    /// Starts a plain receive, if a slot is free and `post` describes it and gives its ticket.
    #[inline(always)]
    pub fn try_start_plain(
        &mut self,
        post: impl FnOnce(RequestId, &mut Slot) -> Option<u64>,
    ) -> Option<RequestId> {
        let id = RequestId(self.first_free);
        let slot = self.slots.get_mut(id.0 as usize)?;
        slot.order = post(id, slot)?;
        slot.begin(Work::Receive, 0, true);
        (self.first_free, self.in_use) = (slot.next_free, self.in_use + 1);
        Some(id)
    }

    #[cold]
    fn grow(&mut self) {
        self.first_free = self.slots.len() as u32;
        self.slots.push(Slot { next_free: NO_SLOT, ..Slot::free() });
    }

    /// The slot of an id that a caller gave, which may be wrong.
    #[inline]
    pub fn get(&mut self, id: RequestId) -> Option<&mut Slot> {
        self.slots.get_mut(id.0 as usize).filter(|slot| slot.phase != Phase::Free)
    }

    /// Whether there is nothing to wait for: the id is done, or wrong.
    #[inline]
    pub fn is_over(&self, id: RequestId) -> bool {
        self.slots.get(id.0 as usize).is_none_or(|slot| slot.phase >= Phase::Done)
    }

    #[inline]
    pub fn are_all_free(&self) -> bool {
        self.in_use == 0
    }

    pub fn ids(&self) -> impl Iterator<Item = RequestId> + use<> {
        (1..self.slots.len() as u32).map(RequestId)
    }

    #[inline(always)]
    pub fn next_arrival(&mut self) -> u64 {
        self.completions += 1;
        self.completions
    }

    #[inline]
    pub fn token(&self, id: RequestId) -> Token {
        u64::from(self[id].serial) << 32 | u64::from(id.0)
    }

    /// The request that a token names, if it is still at this work with this peer.
    pub fn active(&self, token: Token, work: Work, peer: PeerId) -> Option<RequestId> {
        let slot = self.slots.get(token as u32 as usize)?;
        (slot.serial == (token >> 32) as u32 && slot.is_active() && slot.work == work && slot.peer == peer)
            .then_some(RequestId(token as u32))
    }

    /// Ends a request's work. It is done once nothing holds it.
    #[inline]
    pub fn finish(&mut self, id: RequestId) {
        (self[id].phase, self[id].is_plain) = (Phase::Settling, false);
        if self[id].holds == 0 {
            self.complete(id);
        }
    }

    pub fn release(&mut self, id: RequestId) {
        self[id].holds -= 1;
        if self[id].phase == Phase::Settling {
            self.finish(id);
        }
    }

    #[inline(always)]
    fn complete(&mut self, id: RequestId) {
        self.completions += 1;
        let slot = &mut self.slots[id.0 as usize];
        (slot.phase, slot.order) = (Phase::Done, self.completions);
        self.unblocked |= slot.has(flag::BLOCKING);
        if slot.waker.is_none()
            && slot.hint == NO_HINT
            && !slot.has(flag::DETACHED)
            && self.watchers.is_empty()
        {
            self.unhinted += 1;
        } else {
            self.announce(id);
        }
    }

    #[inline(never)]
    fn announce(&mut self, id: RequestId) {
        self.wake(id);
        self.wake_watchers();
        if self[id].has(flag::DETACHED) {
            self.discard(id);
        } else if self[id].hint == NO_HINT || self.recent.len() > self.slots.len() {
            self.unhinted += 1;
        } else {
            self.recent.push_back(id);
        }
    }

    pub fn wake(&mut self, id: RequestId) {
        self.woken.extend(self.slots[id.0 as usize].waker.take());
    }

    #[inline]
    pub fn wake_watchers(&mut self) {
        if !self.watchers.is_empty() {
            self.woken.append(&mut self.watchers);
        }
    }

    /// Has `waker` woken when the request is done.
    pub fn notify(&mut self, id: RequestId, waker: &Waker) {
        if !self.is_over(id) && !self[id].waker.as_ref().is_some_and(|known| known.will_wake(waker)) {
            // Dropping a waker can drop a task, which must not happen under the lock.
            self.wake(id);
            (self[id].waker, self[id].is_plain) = (Some(waker.clone()), false);
        }
    }

    pub fn watch(&mut self, waker: &Waker) {
        if !self.watchers.iter().rev().take(8).any(|known| known.will_wake(waker)) {
            self.watchers.push(waker.clone());
        }
    }

    /// The outcome of a request that is over, whose id is then free.
    #[inline]
    pub fn take(&mut self, id: RequestId) -> Outcome {
        let Some(slot) = self.get(id) else { return unknown_request(id) };
        let error = slot.error.take();
        Outcome { status: self.take_success(id).unwrap_or(Status::EMPTY), error }
    }

    /// As `take`, if the request is done and has no error.
    #[inline(always)]
    pub fn take_success(&mut self, id: RequestId) -> Option<Status> {
        let slot = self.slots.get_mut(id.0 as usize).filter(|it| it.phase == Phase::Done)?;
        if !slot.is_plain {
            if id == RequestId::SENT {
                return Some(Status::EMPTY);
            }
            slot.error.is_none().then_some(())?;
            if slot.transfer.is_some() || slot.buffer.contiguous().is_none() {
                slot.let_go();
            }
        }
        (slot.phase, slot.next_free) = (Phase::Free, self.first_free);
        (self.first_free, self.in_use) = (id.0, self.in_use - 1);
        Some(slot.status)
    }

    /// Lets `work` complete plain receives, and says how many it did.
    #[inline(always)]
    pub fn fill_with(&mut self, work: impl FnOnce(Filler<'_>) -> u64) -> usize {
        let (completions, recent) = (self.completions, self.recent.len());
        self.completions = work(Filler { slots: &mut self.slots, recent: &mut self.recent, completions });
        let count = (self.completions - completions) as usize;
        self.unhinted += (count - (self.recent.len() - recent)) as u64;
        if count > 0 {
            self.wake_watchers();
        }
        count
    }

    pub fn discard(&mut self, id: RequestId) {
        drop(self.take(id));
        if !self.keepsakes.is_empty() {
            self.woken.extend(self.keepsakes.remove(&id));
        }
    }
}

/// Completes plain receives in few instructions, for [`Slots::fill_with`].
pub struct Filler<'a> {
    slots: &'a mut [Slot],
    recent: &'a mut VecDeque<RequestId>,
    pub completions: u64,
}

impl Filler<'_> {
    /// Completes a receive with the bytes of a cell, if it is plain and has room.
    #[inline(always)]
    pub fn fill(&mut self, id: RequestId, source: u32, tag: u32, bytes: &[u8]) -> Option<&mut Slot> {
        let (len, slots) = (bytes.len(), self.slots.len());
        let slot = self
            .slots
            .get_mut(id.0 as usize)
            .filter(|it| it.is_plain && it.flags == 0 && len <= it.buffer.len())?;
        self.completions += 1;
        (slot.phase, slot.order) = (Phase::Done, self.completions);
        (slot.status.source, slot.status.tag, slot.status.len) = (source, tag, len);
        // SAFETY: a plain receive's buffer is one run, valid for its length, and the bytes are of one cell.
        unsafe { copy_small(bytes.as_ptr(), slot.buffer.start(), len) };
        if slot.hint != NO_HINT {
            note_recent(self.recent, id, slots);
        }
        Some(slot)
    }
}

#[cold]
#[inline(never)]
fn note_recent(recent: &mut VecDeque<RequestId>, id: RequestId, slots: usize) {
    if recent.len() <= slots {
        recent.push_back(id);
    }
}

#[cold]
pub fn unknown_request(id: RequestId) -> Outcome {
    let text =
        format!("request is {:#x}, which is not in use: it has completed, or was never set", id.handle());
    Err(Error::new(Class::Request, text)).into()
}
