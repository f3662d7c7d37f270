//! All that is kept for one request.

use std::task::Waker;

use datatype::Buffer;

use super::bulk::Transfer;
use super::wire::Envelope;
use super::{PeerId, Posting};
use crate::{Error, Status};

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
    /// A receive inside a larger request, which the program may free unseen. Only sends are synchronous.
    pub const INNER: u8 = SYNCHRONOUS;
    /// A task that is a collective, and has its session in the slot.
    pub const COLLECTIVE_TASK: u8 = SYNCHRONOUS;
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

/// Completing a plain receive, and taking it, touch only the first cache line.
#[repr(C, align(64))]
pub struct Slot {
    pub phase: Phase,
    pub work: Work,
    pub flags: u8,
    /// A receive into one run, with no waker, error or transfer. Only the quickest way of completing it
    /// leaves this set.
    pub(super) is_plain: bool,
    /// Where `wait_any` last saw this slot in its caller's array.
    pub hint: u32,
    pub(super) serial: u32,
    pub(super) next_free: u32,
    /// A posted receive's ticket in its queue; when done, its place in the order of completion.
    pub order: u64,
    pub status: Status,
    pub buffer: Buffer,
    /// The local context, and the session that it belongs to.
    pub context: u32,
    pub session: u32,
    /// The other process, and its rank in the communicator; both `ANY` for an unmatched wildcard.
    pub peer: PeerId,
    pub rank: u32,
    /// A send's envelope. A receive uses only the tag.
    pub envelope: Envelope,
    /// Copies under way and frames not yet out, each of which delays completion.
    pub holds: u32,
    /// As in the message that a receive has matched, unless it is still plain.
    pub(super) arrival: u64,
    /// Bytes that are not yet accounted for.
    pub remaining: usize,
    pub error: Option<Error>,
    pub waker: Option<Waker>,
    pub transfer: Option<Box<Transfer>>,
}

impl Slot {
    pub(super) fn free() -> Self {
        Self {
            phase: Phase::Free,
            work: Work::External,
            flags: 0,
            is_plain: false,
            serial: 0,
            next_free: 0,
            holds: 0,
            arrival: 0,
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

    /// When the message came that this receive has matched.
    pub(super) fn arrival(&self) -> u64 {
        if self.is_plain && self.phase == Phase::Done { self.order } else { self.arrival }
    }

    /// Whether a future of this engine completes it, and not the program.
    pub fn is_task(&self) -> bool {
        self.work == Work::External && self.peer == crate::ANY
    }

    #[inline(never)]
    pub(super) fn let_go(&mut self) {
        (self.buffer, self.transfer) = (Buffer::empty(), None);
    }

    #[inline(always)]
    pub fn begin(&mut self, work: Work, flags: u8, is_plain: bool) {
        (self.phase, self.work, self.flags, self.is_plain) = (Phase::Waiting, work, flags, is_plain);
        (self.serial, self.status) = (self.serial.wrapping_add(1), Status::EMPTY);
    }

    /// For a slot that is free, or has just begun.
    #[inline(always)]
    pub fn describe_receive(&mut self, posting: &Posting, buffer: &Buffer) {
        (self.peer, self.rank, self.envelope.tag) = (posting.peer, posting.key.source(), posting.key.tag());
        (self.context, self.session) = (posting.context, posting.session);
        match buffer.contiguous() {
            // SAFETY: it is the same memory, and a free slot's buffer is one run.
            Some(base) => unsafe { self.buffer.move_to(base, buffer.len()) },
            None => self.buffer = buffer.clone(),
        }
    }

    /// Whether its work is still going on.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.phase < Phase::Settling
    }
}
