//! All that is kept for one request.

use super::*;

/// Where a message is going and what it says of itself.
#[derive(Debug, Clone, Copy, Default)]
pub struct Envelope {
    /// The context's id or name, which all members share.
    pub context: u32,
    pub source: u32,
    pub tag: u32,
    /// Picks a context derived from that one; 0 for the context itself.
    pub derived: u64,
}

impl Envelope {
    pub fn key(&self) -> Key {
        Key::new(self.source, self.tag)
    }
}

/// The terms of a send, a receive or a probe: with whom, on which communicator, and how.
#[derive(Clone, Copy, Default)]
pub struct Posting {
    /// The other process; `ANY` for an unmatched wildcard.
    pub peer: PeerId,
    /// Its rank in the communicator, and the tag.
    pub key: Key,
    /// The local context, and the session that it belongs to.
    pub context: u32,
    pub session: u32,
    pub flags: u16,
}

impl Posting {
    pub fn with(self, flags: u16) -> Self {
        Self { flags, ..self }
    }

    pub fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Work {
    Send,
    Receive,
    /// A task or a generalized request, which its owner finishes, or an access by RDMA.
    #[default]
    External,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub enum Phase {
    /// A receive that is posted, or a send whose envelope has not left.
    Waiting,
    /// A send whose envelope has left, and is not known to be matched.
    Unmatched,
    Moving,
    /// Finished, but for its `holds`.
    Settling,
    Done,
    #[default]
    Free,
}

/// Bits of [`Posting::flags`].
pub mod flag {
    pub const SYNCHRONOUS: u16 = 1;
    /// The caller stays in the engine until the request is done.
    pub const BLOCKING: u16 = 2;
    /// Nobody will take the outcome.
    pub const DETACHED: u16 = 4;
    /// A synchronous send that its receiver will never match.
    pub const REFUSED: u16 = 8;
    pub const RETRACTING: u16 = 16;
    /// The send carries its `error` in place of data.
    pub const POISON: u16 = 32;
    /// Some of the send's bytes have been asked for in frames.
    pub const PIPELINED: u16 = 64;
    /// The send's bytes lie on this rank's stage.
    pub const STAGED: u16 = 128;
    /// A receive inside a larger request, which the program may free unseen.
    pub const INNER: u16 = 256;
    /// A task that is a collective, and has its session in the slot.
    pub const COLLECTIVE_TASK: u16 = 512;
    /// The send can be cancelled with no answer from its receiver, until that has read the envelope.
    pub const SEALED: u16 = 1024;
    /// A sealed send of a task, for which no rank starts its helper thread.
    pub const OF_TASK: u16 = 2048;
    /// In check mode: a receive from any source, and the send of a buffered send's copy.
    pub const WILDCARD: u16 = 4096;
    pub const COPIED: u16 = 8192;
    /// A receive that a message too long for it cancels, and does not truncate. The message stays unmatched.
    pub const TENTATIVE: u16 = 16384;
}

/// One end of a message whose bytes stay with the sender until it is matched.
#[derive(Default)]
pub struct Rendezvous {
    /// The peer's request.
    pub other: Token,
    /// Names the sender's buffer to the receiver's transport; empty if that cannot reach it.
    pub ticket: Ticket,
}

#[derive(Default)]
#[repr(C, align(64))]
pub struct Slot {
    pub token: Token,
    pub phase: Phase,
    pub work: Work,
    /// Where a wait for any last saw this request in its caller's array.
    pub hint: Option<u32>,
    /// Copies under way and frames not yet out, each of which delays completion.
    pub holds: u32,
    pub posting: Posting,
    /// A posted receive's ticket in its queue; when done, its place in the order of completion.
    pub order: u64,
    /// As in the message that a receive has matched.
    pub arrival: u64,
    /// Bytes that are not yet accounted for.
    pub remaining: usize,
    pub status: Status,
    pub buffer: Buffer,
    pub error: Option<Error>,
    pub waker: Option<Waker>,
    pub rendezvous: Option<Box<Rendezvous>>,
    pub intake: Option<Box<Intake>>,
    /// Only a send has one.
    pub envelope: Envelope,
}

deref!(Slot, posting: Posting);

impl Slot {
    pub fn id(&self) -> RequestId {
        RequestId::of(self.token)
    }

    /// No other external request moves.
    pub fn is_rdma(&self) -> bool {
        self.work == Work::External && self.phase == Phase::Moving
    }

    /// Whether a future of this engine completes it, and not the program.
    pub fn is_task(&self) -> bool {
        self.work == Work::External && self.peer == ANY
    }

    /// Whether its work is still going on.
    pub fn is_active(&self) -> bool {
        self.phase < Phase::Settling
    }

    pub fn is_posted(&self) -> bool {
        self.work == Work::Receive && self.phase == Phase::Waiting
    }

    /// For a receive: records its match.
    #[inline(always)]
    pub fn accept(&mut self, peer: PeerId, status: Status, arrival: u64) {
        (self.peer, self.key) = (peer, Key::new(status.source, self.key.tag()));
        (self.phase, self.status, self.remaining, self.arrival) =
            (Phase::Moving, status, status.len, arrival);
    }

    /// For a receive: takes the bytes from `offset` on, as far as there is room.
    #[inline(always)]
    pub fn store(&self, offset: usize, bytes: &[u8]) {
        let Some(room) = self.buffer.len().checked_sub(offset) else { return };
        let bytes = &bytes[..room.min(bytes.len())];
        match &self.intake {
            None => self.buffer.unpack(offset, bytes),
            Some(intake) => intake.feed(&self.buffer, offset, bytes),
        }
    }
}
