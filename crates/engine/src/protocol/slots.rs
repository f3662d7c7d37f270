//! The table of requests, and the last steps of each one's life.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::task::Waker;

use datatype::Buffer;
use rustc_hash::FxHashMap;

use super::bulk::Transfer;
use super::wire::Envelope;
use super::{PeerId, Posting};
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
pub const NO_HINT: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Send,
    Receive,
    /// A task or a generalized request, which its owner finishes.
    External,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// A receive that is posted, or a send whose envelope has not left.
    Waiting,
    /// A send whose envelope has left, and is not known to be matched.
    Offered,
    Moving,
    /// Finished, but for its `holds`.
    Settling,
    Done,
    Free,
}

/// Bits of [`Slot::flags`].
pub mod flag {
    pub const SYNCHRONOUS: u8 = 1;
    /// The caller stays in the engine until the request is done.
    pub const BLOCKING: u8 = 2;
    /// Nobody will take the outcome.
    pub const DETACHED: u8 = 4;
    /// A synchronous send that its receiver will never match.
    pub const REFUSED: u8 = 8;
    pub const RETRACTING: u8 = 16;
    /// The network has the buffer exposed.
    pub const EXPOSED: u8 = 32;
    /// The buffer is advertised to its sender.
    pub const ADVERTISED: u8 = 64;
    /// The send carries its `error` in place of data.
    pub const POISON: u8 = 128;
}

pub struct Slot {
    pub phase: Phase,
    pub work: Work,
    pub flags: u8,
    serial: u32,
    /// Copies under way and frames not yet out, each of which delays completion.
    pub holds: u32,
    /// Where `wait_any` last saw this slot in its caller's array.
    pub hint: u32,
    /// The local context, and the session that it belongs to.
    pub context: u32,
    pub session: u32,
    /// The other process, and its rank in the communicator; both `ANY` for an unmatched wildcard.
    pub peer: PeerId,
    pub rank: u32,
    /// A send's envelope. A receive uses only the tag.
    pub envelope: Envelope,
    pub buffer: Buffer,
    /// Bytes that are not yet accounted for.
    pub remaining: usize,
    /// A posted receive's ticket in its queue; when done, its place in the order of completion.
    pub order: u64,
    pub status: Status,
    pub error: Option<Error>,
    pub waker: Option<Waker>,
    pub transfer: Option<Box<Transfer>>,
}

impl Slot {
    fn free() -> Self {
        Self {
            phase: Phase::Free,
            work: Work::External,
            flags: 0,
            serial: 0,
            holds: 0,
            hint: NO_HINT,
            context: 0,
            session: 0,
            peer: 0,
            rank: 0,
            envelope: Envelope::default(),
            buffer: Buffer::empty(),
            remaining: 0,
            order: 0,
            status: Status::EMPTY,
            error: None,
            waker: None,
            transfer: None,
        }
    }

    #[inline]
    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// Whether a future of this engine completes it, and not the program.
    pub fn is_task(&self) -> bool {
        self.work == Work::External && self.peer == crate::ANY
    }

    #[inline(never)]
    fn let_go(&mut self) {
        (self.buffer, self.transfer) = (Buffer::empty(), None);
    }

    #[inline(always)]
    pub fn begin(&mut self, work: Work, flags: u8) {
        (self.phase, self.work, self.flags, self.status) = (Phase::Waiting, work, flags, Status::EMPTY);
        self.serial = self.serial.wrapping_add(1);
    }

    #[inline(always)]
    pub fn describe_receive(&mut self, posting: &Posting, buffer: &Buffer) {
        (self.peer, self.rank, self.envelope.tag) = (posting.peer, posting.key.source(), posting.key.tag());
        (self.context, self.session) = (posting.context, posting.session);
        // A free slot's buffer owns nothing.
        let copy = match buffer.contiguous() {
            // SAFETY: it is the same memory.
            Some(base) => unsafe { Buffer::bytes(base, buffer.len()) },
            None => buffer.clone(),
        };
        std::mem::forget(std::mem::replace(&mut self.buffer, copy));
    }

    /// Whether its work is still going on.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.phase < Phase::Settling
    }
}

pub struct Slots {
    slots: Vec<Slot>,
    free: Vec<RequestId>,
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
            free: Vec::new(),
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
        if self.free.is_empty() {
            self.grow();
        }
        let id = self.free.pop().expect("a slot is free");
        let slot = &mut self[id];
        slot.begin(work, flags);
        (id, slot)
    }

    /// For a caller that may yet give up. If it does not, [`Self::occupy_next`] follows.
    #[inline(always)]
    pub fn next_free(&mut self) -> Option<(RequestId, &mut Slot)> {
        let &id = self.free.last()?;
        Some((id, self.slots.get_mut(id.0 as usize)?))
    }

    #[inline(always)]
    pub fn occupy_next(&mut self) {
        self.free.pop();
    }

    #[cold]
    fn grow(&mut self) {
        self.free.push(RequestId(self.slots.len() as u32));
        self.slots.push(Slot::free());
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
        self.free.len() + 1 == self.slots.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = RequestId> + use<> {
        (1..self.slots.len() as u32).map(RequestId)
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
        self[id].phase = Phase::Settling;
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
    pub(super) fn complete(&mut self, id: RequestId) {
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
            self[id].waker = Some(waker.clone());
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
        if id == RequestId::SENT {
            return Some(Status::EMPTY);
        }
        let slot =
            self.slots.get_mut(id.0 as usize).filter(|it| it.phase == Phase::Done && it.error.is_none())?;
        slot.phase = Phase::Free;
        if slot.transfer.is_some() || slot.buffer.contiguous().is_none() {
            slot.let_go();
        }
        let status = slot.status;
        self.free.push(id);
        Some(status)
    }

    pub fn discard(&mut self, id: RequestId) {
        drop(self.take(id));
        if !self.keepsakes.is_empty() {
            self.woken.extend(self.keepsakes.remove(&id));
        }
    }
}

#[cold]
pub fn unknown_request(id: RequestId) -> Outcome {
    let text =
        format!("request is {:#x}, which is not in use: it has completed, or was never set", id.handle());
    Err(Error::new(Class::Request, text)).into()
}
