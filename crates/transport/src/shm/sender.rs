//! The sending end of the path from one rank to another: a ring, chunks, shuttles and a doorbell.

use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{Ordering, compiler_fence, fence};

use board::Bell;
use os::Span;
use os::cache::{LINE, claim_line, claim_line_at, copy_small, later_lines};
use os::memory::populate;

use super::Shm;
use super::cell::{CELL_HEAD, WRITE_AHEAD};
use super::ring::{self, CELL, FIRST_STRETCH, INDIRECT, MARK, Producer, footprint};
use super::segment::{CHUNKS, FRAME_LIMIT, RingMemory};
use super::stores::{Chooser, Stores};

/// So that one slow reader cannot hold the whole pool.
const CHUNKS_PER_READER: usize = 8;
/// A shorter frame does better in the ring.
const SHORTEST_SHUTTLED: usize = 512;

/// A frame's offset in the ring, its length, and the chunk or shuttle that holds it if any. Shuttles are
/// numbered after the chunks.
type Place = (usize, usize, Option<usize>);

pub struct Sender {
    ring: Producer<RingMemory>,
    bell: NonNull<Bell>,
    stores: Chooser,
    /// The whole ring is mapped in one call once the pair is busy.
    must_map: bool,
    to: usize,
    shm: Arc<Shm>,
}

// SAFETY: `bell` points into the board, which `shm` keeps alive, and a bell is atomic.
unsafe impl Send for Sender {}

impl Sender {
    pub(super) fn new(shm: Arc<Shm>, to: usize) -> Self {
        let front = shm.segment.front(to);
        front.senders[shm.me / 64].fetch_or(1 << (shm.me % 64), Ordering::Release);
        front.sender_count.fetch_add(1, Ordering::Release);
        let ring = Producer::new(shm.segment.ring(shm.me, to), shm.segment.ring_capacity);
        Self {
            ring,
            bell: NonNull::from(&shm.board.seats()[to].bell),
            stores: Chooser::default(),
            must_map: true,
            to,
            shm,
        }
    }

    /// Sends three words and `len` bytes, within the inline limit, if room is known to be there. `fill` is
    /// given each part of the bytes, with its offset.
    #[inline(always)]
    pub fn try_small(&mut self, head: [u32; 3], len: usize, fill: impl Fn(usize, &mut [u8])) -> bool {
        if len >= SHORTEST_SHUTTLED && self.try_shuttle(head, len, &fill) {
            return true;
        }
        let size = footprint(CELL_HEAD + len);
        let Some(offset) = self.ring.known_room(size) else { return false };
        let cell = self.ring.memory.at(offset + MARK);
        // SAFETY: the ring has given this room, and the consumer stays out until it is published.
        let bytes = unsafe { slice::from_raw_parts_mut(cell.add(CELL_HEAD), len) };
        // The consumer polls the first line, and would take it back between two writes. So it comes last.
        let (first, rest) = bytes.split_at_mut(len.min(LINE - offset % LINE - MARK - CELL_HEAD));
        if !rest.is_empty() {
            fill(first.len(), rest);
        }
        fill(0, first);
        // SAFETY: as above.
        unsafe { cell.cast::<[u32; 3]>().write(head) };
        self.publish(offset, size, (CELL_HEAD + len) as u32);
        self.prepare(size);
        true
    }

    #[inline(never)]
    fn try_shuttle(&mut self, head: [u32; 3], len: usize, fill: &impl Fn(usize, &mut [u8])) -> bool {
        let place = self.ring.known_room(CELL).and_then(|_| self.take_shuttle(CELL_HEAD + len));
        let fill = |frame: &mut [u8], _| {
            let (front, bytes) = frame.split_at_mut(CELL_HEAD);
            front.copy_from_slice(head.map(u32::to_ne_bytes).as_flattened());
            fill(0, bytes);
        };
        place.map(|place| self.write(place, fill)).is_some()
    }

    /// Sends a frame of one cell, if room is known to be there, and says whether the receiver's bell
    /// must now be rung.
    ///
    /// # Safety
    /// `bytes` is valid for `len`, which is at most [`super::CELL_PAYLOAD`].
    #[inline(always)]
    pub unsafe fn try_cell(&mut self, head: [u32; 3], bytes: *const u8, len: usize) -> Option<bool> {
        let offset = self.ring.known_room(CELL)?;
        let payload = self.ring.memory.at(offset + MARK + CELL_HEAD);
        claim_line_at::<WRITE_AHEAD>(payload);
        // SAFETY: the ring has given this cell, and the consumer stays out until it is published.
        unsafe {
            payload.cast::<[u32; 3]>().sub(1).write(head);
            copy_small(bytes, payload, len);
        }
        self.ring.publish(offset, CELL, (CELL_HEAD + len) as u32);
        Some(self.may_sleep())
    }

    /// The receiver's number on this host.
    #[inline(always)]
    pub fn to(&self) -> usize {
        self.to
    }

    /// Where the next frame will start.
    #[inline(always)]
    pub fn next_line(&self) -> *const u8 {
        self.ring.memory.at(self.ring.known_free(0).start)
    }

    /// Asks for the lines that another frame of `size` would take, but for the one that is polled. The
    /// consumer has read them last, so they would otherwise cross between the cores on that frame's way.
    #[inline]
    fn prepare(&self, size: usize) {
        let free = self.ring.known_free(size + MARK);
        later_lines(self.ring.memory.at(free.start), free.len(), claim_line);
    }

    /// Sends a frame of up to `most` bytes, and returns its length; only frames past the inline limit
    /// are ever cut. With no room, the receiver will ring when there is some.
    pub fn send(&mut self, most: usize, fill: impl FnOnce(&mut [u8], Stores)) -> Option<usize> {
        let most = most.min(FRAME_LIMIT);
        if self.must_map && self.ring.position() as usize + footprint(most) + CELL > FIRST_STRETCH {
            self.must_map = false;
            populate(Span { address: self.ring.memory.at(0) as usize, len: self.shm.segment.ring_capacity });
        }
        let place = self.take_shuttle(most).or_else(|| self.place(most)).or_else(|| {
            self.ring.memory.credit().starved.store(1, Ordering::Relaxed);
            fence(Ordering::SeqCst);
            self.place(most)
        })?;
        self.write(place, fill);
        Some(place.1)
    }

    #[inline(always)]
    fn write(&mut self, (offset, len, name): Place, fill: impl FnOnce(&mut [u8], Stores)) {
        let (cell, segment) = (self.ring.memory.at(offset + MARK), &self.shm.segment);
        let bytes = match name {
            None => cell,
            Some(name @ CHUNKS..) => segment.shuttle([self.shm.me, self.to], name - CHUNKS),
            Some(chunk) => {
                let (bytes, reader) = segment.chunk(self.shm.me, chunk);
                reader.store(self.to as u32 + 1, Ordering::Relaxed);
                bytes
            }
        };
        // SAFETY: the room, the chunk or the shuttle is this end's until the frame is published.
        let frame = unsafe { slice::from_raw_parts_mut(bytes, len) };
        match name {
            Some(CHUNKS..) => fill(frame, Stores::Plain),
            _ => self.stores.write(frame, fill),
        }
        match name {
            None => self.publish(offset, footprint(len), len as u32),
            Some(name) => {
                // SAFETY: so is the cell, and a frame that lies elsewhere is longer than its head.
                unsafe {
                    cell.copy_from_nonoverlapping(bytes, CELL_HEAD);
                    cell.add(CELL_HEAD).write(name as u8);
                }
                self.publish(offset, CELL, INDIRECT | len as u32);
            }
        }
    }

    /// A shuttle is a buffer that stays with whoever has read it, to carry that rank's next frame
    /// back. Its lines are then in the writer's cache already, so they cross once and not twice.
    #[inline(always)]
    fn take_shuttle(&mut self, len: usize) -> Option<Place> {
        let here = self.shm.shuttles[self.to].load(Ordering::Relaxed);
        if here == 0 || !(SHORTEST_SHUTTLED..=self.shm.segment.shuttle_limit()).contains(&len) {
            return None;
        }
        let offset = self.ring.room(CELL)?;
        self.shm.shuttles[self.to].store(here & (here - 1), Ordering::Relaxed);
        Some((offset, len, Some(CHUNKS + here.trailing_zeros() as usize)))
    }

    fn place(&mut self, most: usize) -> Option<Place> {
        let inline_limit = self.shm.inline_limit();
        let mut len = most;
        if most > inline_limit {
            match self.chunks() {
                (CHUNKS_PER_READER.., _) | (1.., None) => return None,
                (_, Some(chunk)) => return Some((self.ring.room(CELL)?, most, Some(chunk))),
                // Other readers hold the pool and may be busy for hours; the ring always drains.
                (0, None) => len = inline_limit,
            }
        }
        Some((self.ring.room(footprint(len))?, len, None))
    }

    /// How many chunks this reader holds, and a free one.
    fn chunks(&self) -> (usize, Option<usize>) {
        let (mut held, mut free) = (0, None);
        for chunk in (0..self.shm.chunks_used()).rev() {
            match self.shm.segment.chunk(self.shm.me, chunk).1.load(Ordering::Acquire) {
                0 => free = Some(chunk),
                reader => held += usize::from(reader as usize == self.to + 1),
            }
        }
        (held, free.or_else(|| (held < CHUNKS_PER_READER).then(|| self.shm.use_another_chunk()).flatten()))
    }

    /// Whether `len` bytes could be sent without waiting for the receiver.
    pub fn has_room_for(&self, len: usize) -> bool {
        let segment = &self.shm.segment;
        segment.has_long_rings() && self.ring.backlog() + len + 2 * FRAME_LIMIT <= segment.ring_capacity
    }

    #[inline(always)]
    fn publish(&mut self, offset: usize, size: usize, content: u32) {
        self.ring.publish(offset, size, content);
        if self.may_sleep() {
            self.wake();
        }
    }

    /// A fence would stall each send until its line has crossed. Without it a sleeper can miss a
    /// frame that is still in this core's store buffer, so its first sleep is short. A rank that
    /// sleeps all the time stays drowsy in between, and gets the fence of ringing.
    #[inline(always)]
    fn may_sleep(&self) -> bool {
        compiler_fence(Ordering::SeqCst);
        // SAFETY: the bell lives as long as `self.shm`.
        unsafe { self.bell.as_ref() }.may_be_armed()
    }

    #[inline(never)]
    fn wake(&self) {
        self.shm.board.ring(self.to);
    }

    /// Visits the frames sent from a receiver's `position` on, until `visit` says stop. Of a frame that
    /// did not lie in the ring, only the first three words are still there to see.
    pub fn replay(&self, position: u64, mut visit: impl FnMut(&[u8]) -> bool) {
        ring::replay(&self.ring, position, |offset, content| {
            let len = if content < INDIRECT { content as usize } else { CELL_HEAD };
            // SAFETY: only this end writes the ring, and the frame has not been overwritten.
            visit(unsafe { slice::from_raw_parts(self.ring.memory.at(offset + MARK), len) })
        });
    }

    /// Whether a long message is likely to go faster in frames than by single copy, if both ranks wait for it.
    pub fn favours_frames(&mut self, len: usize) -> bool {
        self.shm.segment.has_long_rings() && self.stores.expects_plain(len)
    }

    /// Takes back the chunks of a reader whose process has ended.
    pub fn reclaim(&mut self) {
        for chunk in 0..self.shm.chunks_used() {
            let reader = self.shm.segment.chunk(self.shm.me, chunk).1;
            let _ = reader.compare_exchange(self.to as u32 + 1, 0, Ordering::Relaxed, Ordering::Relaxed);
        }
    }
}
