//! The common cases of the smallest messages, written so that they call nothing: with no call, no
//! register needs saving. Each either does the whole job or changes nothing.

use datatype::Buffer;
use os::cache::copy_small;
use transport::shm::{Cells, Receiver};

use super::send::ROOMY_EAGER_LIMIT;
use super::slots::Filler;
use super::wire::Short;
use super::{Core, PeerId, Posting, RequestId};
use crate::matching::{Claims, Key};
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
        let ring = self.links.known(posting.peer)?.inbound?;
        self.skip_if(posting, |matcher| matcher.is_empty()).then_some(())?;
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
        receiver.pass_cells(1);
        self.count_received(len);
        Some(Status { source, tag, len, cancelled: false })
    }

    /// Posts a small receive, if no message waits and the tables have room.
    #[inline(always)]
    pub fn post_plainly(&mut self, posting: &Posting, buffer: &Buffer) -> Option<RequestId> {
        buffer.contiguous()?;
        if buffer.len() > ROOMY_EAGER_LIMIT || self.departures != 0 || !self.flow.paused.is_empty() {
            return None;
        }
        self.slots.try_start_plain(
            #[inline(always)]
            |id, slot| {
                slot.describe_receive(posting, buffer);
                let matcher =
                    self.contexts.find_matcher(posting.context).filter(|it| it.unexpected.len() == 0)?;
                matcher.posted.try_push(posting.key.0, id)
            },
        )
    }

    /// Hands a ring's next cells to their receives for as long as they are for one context and all is
    /// plain, and says how many.
    #[inline(never)]
    pub(super) fn read_cells(&mut self, peer: PeerId, receiver: &mut Receiver, most: usize) -> usize {
        let Some(([context, ..], _)) = receiver.peek_cell() else { return 0 };
        let Some(matcher) = self.contexts.get(context).map(|known| known.matcher(context)) else { return 0 };
        let count = self.slots.fill_with(
            #[inline(always)]
            |filler| {
                let mut arrivals = Arrivals { cells: receiver.cells(most), filler, peer, context, bytes: 0 };
                matcher.serve(&mut arrivals);
                self.counters.bytes_received += arrivals.bytes as u64;
                arrivals.filler.completions
            },
        );
        receiver.pass_cells(count);

        self.counters.messages_received += count as u64;
        count
    }
}

/// One peer's next cells, as claims on one context's receives.
struct Arrivals<'a> {
    cells: Cells<'a>,
    filler: Filler<'a>,
    peer: PeerId,
    context: u32,
    bytes: usize,
}

impl<'a> Claims<RequestId> for Arrivals<'a> {
    type Claim = &'a [u8];

    #[inline(always)]
    fn next(&self) -> Option<(u64, &'a [u8])> {
        let ([context, source, tag], bytes) = self.cells.peek()?;
        (context == self.context).then_some((Key::new(source, tag).0, bytes))
    }

    #[inline(always)]
    fn settle(&mut self, (key, bytes): (u64, &[u8]), &id: &RequestId, is_exact: bool) -> bool {
        let Some(slot) = self.filler.fill(id, Key(key).source(), Key(key).tag(), bytes) else { return false };
        if !is_exact {
            (slot.peer, slot.rank) = (self.peer, Key(key).source());
        }
        self.bytes += bytes.len();
        self.cells.pass();
        true
    }
}
