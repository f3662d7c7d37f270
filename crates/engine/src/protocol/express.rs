//! The common cases of the smallest messages, written so that they call nothing: with no call, no
//! register needs saving. Each either does the whole job or changes nothing.

use datatype::Buffer;
use transport::shm::{Receiver, copy_small};

use super::send::ROOMY_EAGER_LIMIT;
use super::slots::{Slots, Work};
use super::wire::Short;
use super::{Core, PeerId, Posting, RequestId};
use crate::matching::Key;
use crate::{ANY, Status};

impl Core {
    /// Sends a message of one cell, and gives the receiver's seat if its bell must be rung.
    #[inline(always)]
    pub fn send_cell(&mut self, peer: PeerId, short: Short, buffer: &Buffer) -> Option<Option<usize>> {
        let (bytes, peer) = (buffer.contiguous()?, self.links.known(peer)?);
        if buffer.len() >= peer.cell_shortcut {
            return None;
        }
        // SAFETY: a shortcut has a sender.
        let sender = unsafe { peer.sender.as_mut().unwrap_unchecked() };
        // SAFETY: a buffer is valid for its length, which fits a cell.
        let sleeper = unsafe { sender.try_cell(short, bytes, buffer.len()) }?.then(|| {
            os::rarely();
            sender.to()
        });
        self.count_sent(buffer.len());
        Some(sleeper)
    }

    /// Takes the next frame of the source's ring, if it is there, is one cell, and is wanted.
    #[inline(always)]
    pub fn receive_cell(&mut self, posting: &Posting, buffer: &Buffer) -> Option<Status> {
        let ring = self.ring_for(posting)?;
        self.try_next_cell(ring, posting, buffer)
    }

    /// As [`Self::try_next_frame`], for a frame of one cell.
    #[inline(always)]
    pub(super) fn try_next_cell(
        &mut self,
        ring: usize,
        posting: &Posting,
        buffer: &Buffer,
    ) -> Option<Status> {
        let into = buffer.contiguous()?;
        let receiver = &mut self.inbound.get_mut(ring)?.1;
        let ([context, source, tag], bytes) = receiver.peek_cell()?;
        let len = bytes.len();
        if context != posting.context
            || (tag != posting.key.tag() && posting.key.tag() != ANY)
            || len > buffer.len()
        {
            return None;
        }
        // SAFETY: a buffer is valid for its length, and the bytes are of one cell.
        unsafe { copy_small(bytes.as_ptr(), into, len) };
        receiver.pass_cell();
        self.count_received(len);
        Some(Status { source, tag, len, cancelled: false })
    }

    /// Posts a small receive, if no message waits and the tables have room.
    #[inline(always)]
    pub fn post_plainly(&mut self, posting: &Posting, buffer: &Buffer) -> Option<RequestId> {
        if buffer.len() > ROOMY_EAGER_LIMIT || self.departures != 0 {
            return None;
        }
        let matcher = self.contexts.find_matcher(posting.context)?;
        if matcher.unexpected.len() | self.flow.paused.len() != 0 {
            return None;
        }
        let (id, slot) = self.slots.next_free()?;
        slot.order = matcher.posted.try_push(posting.key.0, id)?;
        slot.begin(Work::Receive, 0);
        slot.describe_receive(posting, buffer);
        self.slots.occupy_next();
        Some(id)
    }

    /// Hands a ring's next cells to their receives for as long as they are for one context and all is
    /// plain, and says how many.
    #[inline(never)]
    pub(super) fn read_cells(&mut self, peer: PeerId, receiver: &mut Receiver, most: usize) -> usize {
        let Some(([context, ..], _)) = receiver.peek_cell() else { return 0 };
        let Some(matcher) = self.contexts.get(context).map(|known| known.matcher(context)) else { return 0 };
        let (mut cells, mut bytes_read, slots) = (0, 0, &mut self.slots);
        while cells < most
            && let Some(([its_context, source, tag], bytes)) = receiver.peek_cell()
            && its_context == context
        {
            let key = Key::new(source, tag);
            // Written twice, so that taking the oldest receive is compiled apart.
            if let Some(&id) = matcher.posted.first_with(key.0) {
                let Some(()) = fill(slots, id, peer, key, bytes) else { break };
                matcher.posted.take(0);
            } else {
                let Some((place, &id)) = matcher.later_receive(key) else { break };
                let Some(()) = fill(slots, id, peer, key, bytes) else { break };
                matcher.posted.take(place);
            }
            (cells, bytes_read) = (cells + 1, bytes_read + bytes.len());
            receiver.pass_cell();
            if cells > 2 {
                receiver.read_ahead();
            }
        }
        self.counters.messages_received += cells as u64;
        self.counters.bytes_received += bytes_read as u64;
        cells
    }
}

/// Completes a receive with the bytes of a cell, if all is plain.
#[inline(always)]
fn fill(slots: &mut Slots, id: RequestId, peer: PeerId, key: Key, bytes: &[u8]) -> Option<()> {
    let (slot, len) = (&mut slots[id], bytes.len());
    if slot.flags != 0 || len > slot.buffer.len() {
        return None;
    }
    let into = slot.buffer.contiguous()?;
    (slot.peer, slot.rank) = (peer, key.source());
    (slot.status.source, slot.status.tag, slot.status.len) = (key.source(), key.tag(), len);
    slots.complete(id);
    // SAFETY: a buffer is valid for its length, and the bytes are of one cell. Nobody sees that the
    // receive is complete before the lock is released.
    unsafe { copy_small(bytes.as_ptr(), into, len) };
    Some(())
}
