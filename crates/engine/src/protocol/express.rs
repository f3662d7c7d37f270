//! The common cases of the smallest messages, written so that they call nothing: with no call, no
//! register needs saving. Each either does the whole job or changes nothing.

use datatype::Buffer;
use transport::shm::{CELL_PAYLOAD, Receiver, copy_small};

use super::send::ROOMY_EAGER_LIMIT;
use super::slots::{Work, flag};
use super::wire::Short;
use super::{Core, PeerId, Posting, RequestId};
use crate::matching::Key;
use crate::{ANY, Status};

impl Core {
    /// Sends a message of one cell. `Some(true)` means that its receiver may need waking.
    #[inline(always)]
    pub fn send_cell(&mut self, peer: PeerId, short: Short, buffer: &Buffer) -> Option<bool> {
        let (bytes, peer) = (buffer.contiguous()?, self.links.known(peer)?);
        if buffer.len() > CELL_PAYLOAD || peer.shortcut == 0 {
            return None;
        }
        // SAFETY: a buffer is valid for its length, which fits a cell.
        let asleep = unsafe { peer.sender.as_mut()?.try_cell(short, bytes, buffer.len()) }?;
        self.count_sent(buffer.len());
        Some(asleep)
    }

    /// Takes the next frame of the source's ring, if it is there, is one cell, and is wanted.
    #[inline(always)]
    pub fn receive_cell(&mut self, posting: &Posting, buffer: &Buffer) -> Option<Status> {
        let (into, ring) = (buffer.contiguous()?, self.ring_for(posting)?);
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
        let eventful = self.departures != 0 || !self.flow.paused.is_empty();
        let matcher = self.contexts.find_matcher(posting.context)?;
        if eventful
            || buffer.len() > ROOMY_EAGER_LIMIT
            || matcher.unexpected.len() != 0
            || !matcher.posted.has_room()
        {
            return None;
        }
        let (id, slot) = self.slots.reuse(Work::Receive, 0)?;
        slot.describe_receive(posting, buffer);
        slot.order = matcher.posted.push(posting.key.0, id);
        Some(id)
    }

    /// Hands a ring's next cells to their receives for as long as all is plain, and says how many.
    #[inline(always)]
    pub(super) fn read_cells(&mut self, peer: PeerId, receiver: &mut Receiver, most: usize) -> usize {
        let (mut cells, mut bytes_read) = (0, 0);
        while cells < most
            && let Some(([context, source, tag], bytes)) = receiver.peek_cell()
            && let Some(matcher) = self.contexts.get(context).map(|known| known.matcher(context))
        {
            let (key, len) = (Key::new(source, tag), bytes.len());
            let (place, id) = match matcher.posted.first_with(key.0) {
                Some(&id) => (0, id),
                None => match matcher.search_receive(key) {
                    Some((place, &id)) => (place, id),
                    None => break,
                },
            };
            let slot = &mut self.slots[id];
            let plain = len <= slot.buffer.len() && !slot.has(flag::ADVERTISED | flag::BLOCKING);
            let (true, Some(into)) = (plain, slot.buffer.contiguous()) else { break };
            // SAFETY: a buffer is valid for its length, and the bytes are of one cell.
            unsafe { copy_small(bytes.as_ptr(), into, len) };
            (slot.peer, slot.rank, slot.status) =
                (peer, source, Status { source, tag, len, cancelled: false });
            self.slots.complete(id);
            matcher.posted.take(place);
            receiver.pass_cell();
            if cells >= 2 {
                receiver.read_ahead();
            }
            (cells, bytes_read) = (cells + 1, bytes_read + len);
        }
        self.counters.messages_received += cells as u64;
        self.counters.bytes_received += bytes_read as u64;
        cells
    }
}
