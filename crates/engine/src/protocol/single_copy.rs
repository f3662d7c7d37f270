//! Copies straight between two processes, in pieces that either rank takes when it is there.

use std::collections::VecDeque;
use std::ops::Range;

use os::remote_memory::{self, Direction};
use os::{Spans, window};
use transport::shm::{CURSORS, Cursor, End, PIECE_LIMIT};

use super::bulk::Transfer;
use super::outbox::Stream;
use super::slots::{NO_TOKEN, Phase, Slot, Token, Work};
use super::wire::{Header, Kind};
use super::{Core, PeerId, RequestId, Route};

const PIECE_SIZES: Range<usize> = 16 << 10..512 << 10;

#[derive(Default)]
pub struct Copies {
    /// Transfers with pieces left. A rank's own receives come first.
    pulls: VecDeque<(Token, PeerId)>,
    pushes: VecDeque<(Token, PeerId)>,
    free_cursors: Vec<u32>,
    cursors_made: u32,
    cursor_serial: u32,
}

impl Copies {
    pub fn cursors_out(&self) -> usize {
        self.cursors_made as usize - self.free_cursors.len()
    }

    pub fn give_back(&mut self, cursor: u64) {
        self.free_cursors.push(cursor as u32);
    }
}

/// One piece of a single copy, to be made outside the lock.
pub struct Copy {
    id: RequestId,
    direction: Direction,
    pid: u32,
    bytes: Range<usize>,
    local: Spans,
    remote: Spans,
}

impl Copy {
    pub fn run(&self) -> bool {
        // SAFETY: the request is held, and the peer's is not done until it hears of these bytes.
        unsafe { remote_memory::copy(self.direction, self.pid, &self.local, &self.remote) }.is_ok()
    }
}

impl Core {
    pub(super) fn take_cursor(&mut self) -> u64 {
        let copies = &mut self.bulk.copies;
        if copies.free_cursors.is_empty() && (copies.cursors_made as usize) < CURSORS {
            copies.free_cursors.push(copies.cursors_made);
            copies.cursors_made += 1;
        }
        let (Some(index), Some(shm)) = (copies.free_cursors.pop(), &self.links.shm) else { return 0 };
        copies.cursor_serial = copies.cursor_serial.checked_add(1).unwrap_or(1);
        shm.cursor(shm.me(), index as usize, copies.cursor_serial).reset();
        u64::from(copies.cursor_serial) << 32 | u64::from(index)
    }

    /// Lets a send take pieces too, now that the receiver's buffer is known.
    pub(super) fn join_copy(&mut self, id: RequestId, receive: Token, len: usize, remote: Spans) {
        let slot = &mut self.slots[id];
        slot.phase = Phase::Moving;
        if let Some(transfer) = &mut slot.transfer
            && self.links.single_copy_pid(slot.peer).is_some()
        {
            (transfer.other, transfer.len, transfer.remote) = (receive, len.min(slot.buffer.len()), remote);
            self.queue_copy(id, Direction::Write);
        }
    }

    pub(super) fn queue_copy(&mut self, id: RequestId, direction: Direction) {
        let queue = if direction == Direction::Read {
            &mut self.bulk.copies.pulls
        } else {
            &mut self.bulk.copies.pushes
        };
        queue.push_back((self.slots.token(id), self.slots[id].peer));
        self.rouse_watcher();
    }

    pub(super) fn cursor_of(&mut self, id: RequestId) -> Option<Cursor<'_>> {
        let Slot { peer, work, transfer, .. } = &self.slots[id];
        let (Route::Shm(other), Some(shm)) = (self.links.peer(*peer).route, &self.links.shm) else {
            return None;
        };
        let (owner, name) = (if *work == Work::Send { shm.me() } else { other }, transfer.as_ref()?.cursor);
        Some(shm.cursor(owner, name as u32 as usize, (name >> 32) as u32))
    }

    #[inline]
    pub fn has_copies(&self) -> bool {
        !(self.bulk.copies.pulls.is_empty() && self.bulk.copies.pushes.is_empty())
    }

    /// Claims a piece. The request is held until [`Self::finish_copy`].
    pub fn next_copy(&mut self) -> Option<Copy> {
        while let Some(&(token, peer)) = self.bulk.copies.pulls.front() {
            if let Some(copy) = self.claim(token, peer, Direction::Read) {
                return Some(copy);
            }
            self.bulk.copies.pulls.pop_front();
        }
        while let Some(&(token, peer)) = self.bulk.copies.pushes.front() {
            if let Some(copy) = self.claim(token, peer, Direction::Write) {
                return Some(copy);
            }
            self.bulk.copies.pushes.pop_front();
        }
        None
    }

    fn claim(&mut self, token: Token, peer: PeerId, direction: Direction) -> Option<Copy> {
        let id = self.slots.active(
            token,
            if direction == Direction::Read { Work::Receive } else { Work::Send },
            peer,
        )?;
        // With no pid the copy fails, and its piece goes in frames.
        let (pid, route) = (self.links.single_copy_pid(peer).unwrap_or(0), self.links.peer(peer).route);
        let (Route::Shm(other), Some(shm)) = (route, &self.links.shm) else { return None };
        let end = if shm.me() < other { End::Front } else { End::Back };
        let &Transfer { is_alone, has_switched, streamed, len, pieces_taken, .. } =
            self.slots[id].transfer.as_deref()?;
        let (rest, copiers) = (len - streamed, if is_alone { 1 } else { 2 });
        let share = rest.div_ceil(copiers).next_multiple_of(4096).clamp(PIECE_SIZES.start, PIECE_SIZES.end);
        let size = share.max(rest.div_ceil(PIECE_LIMIT - 1));
        let pieces = rest.div_ceil(size);
        let piece = if is_alone {
            Some(pieces_taken).filter(|&piece| piece < pieces)?
        } else {
            let spent = usize::from(has_switched);
            self.cursor_of(id)?.claim(end, spent + pieces)? - spent
        };
        let slot = &mut self.slots[id];
        let transfer = slot.transfer.as_mut()?;
        transfer.pieces_taken += 1;
        slot.holds += 1;
        let bytes = streamed + piece * size..len.min(streamed + (piece + 1) * size);
        let [local, remote] =
            [&transfer.local, &transfer.remote].map(|spans| window(spans, bytes.start, bytes.len()));
        Some(Copy { id, direction, pid, bytes, local, remote })
    }

    pub fn finish_copy(&mut self, copy: Copy, copied: bool) {
        let Copy { id, direction, bytes, .. } = copy;
        let (slot, token) = (&self.slots[id], self.slots.token(id));
        if let (true, Some(transfer)) = (slot.is_active(), &slot.transfer) {
            let (peer, other) = (slot.peer, transfer.other);
            match (direction, copied) {
                (Direction::Read, true) => self.tell_taken(id, other, bytes.len()),
                (Direction::Write, true) => {
                    self.tell(
                        peer,
                        Header::about(Kind::Placed, NO_TOKEN, other, bytes.clone()).bytes(),
                        Some(id),
                    );
                }
                // The kernel refuses some memory, such as a device's, that a plain copy can reach.
                (Direction::Read, false) => self.ask(id, other, bytes.clone()),
                (Direction::Write, false) => self.queue_stream(
                    peer,
                    Stream { send: token, receive: other, bytes: bytes.clone(), is_tentative: false },
                ),
            }
            if copied { self.account(id, bytes.len()) } else { self.links.forbid_single_copy(peer) }
        }
        self.slots.release(id);
    }
}
