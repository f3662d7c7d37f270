//! Large messages that go in frames although one of their ranks may leave MPI meanwhile.
//!
//! Frames need both ranks. When they stop, the rank that is still there takes over, and the rest goes by single
//! copy. The first piece of the offer's cursor is the right to end the frames: a rank claims it to take over, and
//! the sender claims it after its last frame.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use os::Spans;
use os::remote_memory::Direction;
use transport::shm::End;

use super::bulk::Transfer;
use super::outbox::Stream;
use super::slots::{NO_TOKEN, Phase, Token, Work};
use super::wire::{Header, Kind};
use super::{Core, PeerId, RequestId};

/// A peer that is there may spend this long on one turn's frames.
fn patience(len: usize) -> Duration {
    Duration::from_nanos(30_000 + len.min(1 << 20) as u64 / 8)
}

struct Watched {
    token: Token,
    work: Work,
    peer: PeerId,
    /// The peer's count of frames, and when it was first seen to stand still.
    frames: u32,
    since: Option<Instant>,
}

#[derive(Default)]
pub struct Watch(VecDeque<Watched>);

impl Core {
    /// While there are any, the rank must not sleep: nothing announces that frames have stopped.
    #[inline]
    pub fn has_tentative(&self) -> bool {
        !self.tentative.0.is_empty()
    }

    pub(super) fn watch(&mut self, id: RequestId) {
        let (token, work, peer) = (self.slots.token(id), self.slots[id].work, self.slots[id].peer);
        let frames = self.links.peer(peer).tentative_frames;
        self.tentative.0.push_back(Watched { token, work, peer, frames, since: None });
        self.rouse_watcher();
    }

    pub(super) fn on_invitation(&mut self, id: RequestId, receive: Token, len: usize, remote: Spans) {
        let (send, slot) = (self.slots.token(id), &mut self.slots[id]);
        let (peer, Some(transfer)) = (slot.peer, &mut slot.transfer) else { return };
        slot.phase = Phase::Moving;
        (transfer.other, transfer.len, transfer.remote) = (receive, len, remote);
        self.queue_stream(peer, Stream { send, receive, bytes: 0..len, is_tentative: true });
        self.watch(id);
    }

    /// Whether neither rank has taken over.
    pub(super) fn still_streams(&mut self, id: RequestId) -> bool {
        self.cursor_of(id).is_some_and(|cursor| cursor.is_untouched())
    }

    /// Counts a frame that has been sent. The send's bytes count only once the receiver cannot take over.
    pub(super) fn note_sent(&mut self, id: RequestId, bytes: usize) {
        if self.note_frame(id, bytes).is_some_and(|is_last| is_last) && self.claim_the_end(id) {
            self.account(id, self.streamed(id));
        }
    }

    /// Counts a frame that has come, unless the receiver has taken over and so has no use for it.
    pub(super) fn accepts_frame(&mut self, id: RequestId, bytes: usize) -> bool {
        self.note_frame(id, bytes).is_some()
    }

    fn note_frame(&mut self, id: RequestId, bytes: usize) -> Option<bool> {
        let slot = &mut self.slots[id];
        let transfer = slot.transfer.as_mut().filter(|transfer| !transfer.has_switched)?;
        let frames = &mut self.links.peer(slot.peer).tentative_frames;
        *frames = frames.wrapping_add(1);
        transfer.streamed += bytes;
        Some(transfer.streamed == transfer.len)
    }

    fn streamed(&self, id: RequestId) -> usize {
        self.slots[id].transfer.as_ref().map_or(0, |transfer| transfer.streamed)
    }

    fn claim_the_end(&mut self, id: RequestId) -> bool {
        self.cursor_of(id).is_some_and(|cursor| cursor.claim(End::Front, 1).is_some())
    }

    /// Looks at one transfer, and says whether it has taken that over.
    #[inline(never)]
    pub(super) fn watch_tentative(&mut self) -> bool {
        let Some(mut watched) = self.tentative.0.pop_front() else { return false };
        let Some(id) = self.slots.active(watched.token, watched.work, watched.peer) else { return false };
        let frames = self.links.peer(watched.peer).tentative_frames;
        if std::mem::replace(&mut watched.frames, frames) != frames {
            watched.since = None;
        } else if watched.since.get_or_insert_with(Instant::now).elapsed()
            > patience(self.slots[id].buffer.len())
        {
            return self.take_over(id);
        }
        self.tentative.0.push_back(watched);
        false
    }

    fn take_over(&mut self, id: RequestId) -> bool {
        let (peer, is_send) = (self.slots[id].peer, self.slots[id].work == Work::Send);
        if self.links.single_copy_pid(peer).is_none() || !self.claim_the_end(id) {
            return false;
        }
        let Some(&Transfer { other, streamed, .. }) = self.slots[id].transfer.as_deref() else {
            return false;
        };
        let (send, receive) = if is_send { (NO_TOKEN, other) } else { (other, NO_TOKEN) };
        self.tell(peer, Header::about(Kind::Switch, send, receive, 0..streamed).bytes(), Some(id));
        self.switch_to_copies(id, streamed);
        true
    }

    /// The bytes from `streamed` on are shared out as pieces, since the rank that has taken over may leave too.
    pub(super) fn switch_to_copies(&mut self, id: RequestId, streamed: usize) {
        let slot = &mut self.slots[id];
        let (peer, is_send, Some(transfer)) = (slot.peer, slot.work == Work::Send, &mut slot.transfer) else {
            return;
        };
        (transfer.has_switched, transfer.streamed) = (true, streamed);
        if self.links.single_copy_pid(peer).is_some() || !is_send {
            self.queue_copy(id, if is_send { Direction::Write } else { Direction::Read });
        }
        if is_send {
            self.account(id, streamed);
        }
    }
}
