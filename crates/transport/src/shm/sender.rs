//! The sending end of the path from one rank to another: a ring, chunks, shuttles and a doorbell.

use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{Ordering, compiler_fence, fence};

use board::Bell;
use os::Span;
use os::cache::{LINE, cede_line, claim_line, claim_line_at, copy_small, is_intel, later_lines};
use os::memory::populate;

use super::Shm;
use super::cell::{BEFORE_PAYLOAD, CELL_HEAD, POLLED_PAYLOAD, REPEATED, WRITE_AHEAD};
use super::chunk::{Reader, Warmth};
use super::ring::{self, CELL, FIRST_STRETCH, INDIRECT, MARK, Producer, footprint};
use super::segment::{CHUNKS, FRAME_LIMIT, RingMemory};
use super::stores::{FrameStores, Stores};

/// A frame up to this long goes in a chunk only if it is too long for the ring.
const LONGEST_UNCHUNKED: usize = (8 << 10) + 60;
/// With no warm chunk at hand, a long transfer gets this many ahead of its reader.
const LEAD: usize = 8;
/// Of the frames that [`Sender::send`] takes, a shorter one lies in the ring, where a replay sees all of it.
const SHORTEST_SHUTTLED: usize = 512;
/// Up to here, it pays to push a shuttle's lines to the cache that the cores share.
const LONGEST_CEDED: usize = (2 << 10) + CELL_HEAD;

/// Where a frame goes.
#[derive(Clone, Copy)]
struct Place {
    /// In the ring.
    offset: usize,
    len: usize,
    /// The chunk or shuttle that holds it, if any. Shuttles are numbered after the chunks.
    name: Option<usize>,
    warmth: Warmth,
}

pub struct Sender {
    ring: Producer<RingMemory>,
    bell: NonNull<Bell>,
    /// For [`Self::try_small`], a shorter frame does better in the ring.
    shortest_shuttled: usize,
    stores: FrameStores,
    /// Cold chunks are taken in turn, so that each has time to leave its reader's cache.
    next_chunk: usize,
    /// For the last frames that wanted a chunk, oldest first, the one that each got.
    last_chunks: [Option<u8>; LEAD],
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
            shortest_shuttled: if is_intel() { POLLED_PAYLOAD + 1 } else { SHORTEST_SHUTTLED },
            stores: FrameStores::default(),
            next_chunk: if shm.me < to { 0 } else { shm.segment.chunks / 2 },
            last_chunks: [None; LEAD],
            must_map: true,
            to,
            shm,
        }
    }

    /// Sends three words and `len` bytes, within the inline limit, if room is known to be there. `fill` is
    /// given each part of the bytes, with its offset.
    #[inline(always)]
    pub fn try_small(&mut self, head: [u32; 3], len: usize, fill: impl Fn(usize, &mut [u8])) -> bool {
        if len >= self.shortest_shuttled && self.try_shuttle(head, len, &fill) {
            return true;
        }
        let size = footprint(CELL_HEAD + len);
        let Some(offset) = self.ring.known_room(size) else { return false };
        let cell = self.ring.memory.at(offset + MARK);
        // SAFETY: the ring has given this room, and the consumer stays out until it is published.
        let bytes = unsafe { slice::from_raw_parts_mut(cell.add(CELL_HEAD), len) };
        // The consumer polls the first line, and would take it back between two writes. So it comes last.
        let (first, rest) = bytes.split_at_mut(len.min(LINE - offset % LINE - BEFORE_PAYLOAD));
        if !rest.is_empty() {
            if len <= POLLED_PAYLOAD {
                later_lines(cell, size, claim_line);
                claim_line(cell);
            }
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
        let shuttle = if most < SHORTEST_SHUTTLED { None } else { self.take_shuttle(most) };
        let place = shuttle.or_else(|| self.place(most)).or_else(|| {
            self.ask_for_bell();
            self.place(most)
        })?;
        self.write(place, fill);
        Some(place.len)
    }

    /// Whether a long transfer does better to pause than to take a cold chunk. If so, the receiver will ring or
    /// send, once it is in MPI. `is_answered` says that it has been asked for long frames.
    ///
    /// Both ends cannot pause for each other: the pair's last frame either found no chunk, and its sender goes on,
    /// or leaves its reader one at hand.
    pub fn is_far_ahead(&self, sent: usize, is_answered: bool) -> bool {
        let [oldest, .., newest] = self.last_chunks.map(|chunk| chunk.map(usize::from));
        if self.shm.at_hand[self.to].chunks.load(Ordering::Relaxed) != 0 {
            return false;
        }
        if is_answered && sent >= LEAD * FRAME_LIMIT {
            return newest.is_some_and(|chunk| self.reader(chunk).may_come_back(self.shm.me, self.to));
        }
        self.pauses_while(|| oldest.is_some_and(|chunk| self.is_unread(chunk)))
    }

    /// Whether one more frame could leave the ring no room for notes. If so, the receiver will ring.
    pub fn is_filling(&self) -> bool {
        self.pauses_while(|| !self.is_nearly_empty())
    }

    fn is_nearly_empty(&self) -> bool {
        self.ring.backlog() <= self.shm.inline_limit()
    }

    fn pauses_while(&self, is_blocked: impl Fn() -> bool) -> bool {
        is_blocked() && {
            self.ask_for_bell();
            is_blocked()
        }
    }

    fn ask_for_bell(&self) {
        self.ring.memory.credit().starved.store(1, Ordering::Relaxed);
        fence(Ordering::SeqCst);
    }

    #[inline(always)]
    fn write(&mut self, Place { offset, len, name, warmth }: Place, fill: impl FnOnce(&mut [u8], Stores)) {
        let (cell, segment) = (self.ring.memory.at(offset + MARK), &self.shm.segment);
        let bytes = match name {
            None => cell,
            Some(name @ CHUNKS..) => segment.shuttle([self.shm.me, self.to], name - CHUNKS),
            Some(chunk) => segment.chunk([self.shm.me, self.to], chunk).0,
        };
        // SAFETY: the room, the chunk or the shuttle is this end's until the frame is published.
        let frame = unsafe { slice::from_raw_parts_mut(bytes, len) };
        match warmth {
            Warmth::Warm => fill(frame, Stores::Plain),
            Warmth::Cold => self.stores.write(len, |stores| fill(frame, stores)),
        }
        match name {
            None => self.publish(offset, footprint(len), len as u32),
            Some(name) => {
                // SAFETY: so is the cell, and a frame that lies elsewhere is longer than what is repeated.
                unsafe {
                    cell.copy_from_nonoverlapping(bytes, REPEATED);
                    cell.add(REPEATED).write(name as u8);
                }
                if name >= CHUNKS && len <= LONGEST_CEDED {
                    cede_line(bytes);
                    later_lines(bytes, len, cede_line);
                }
                self.publish(offset, CELL, INDIRECT | len as u32);
            }
        }
    }

    /// A shuttle is a buffer that stays with whoever has read it, to carry that rank's next frame
    /// back. Its lines are then in the writer's cache already, so they cross once and not twice.
    #[inline(always)]
    fn take_shuttle(&mut self, len: usize) -> Option<Place> {
        let here = self.shm.at_hand[self.to].shuttles.load(Ordering::Relaxed);
        if here == 0 || len > self.shm.segment.shuttle_limit() {
            return None;
        }
        let offset = self.ring.room(CELL)?;
        self.shm.at_hand[self.to].shuttles.store(here & (here - 1), Ordering::Relaxed);
        Some(Place { offset, len, name: Some(CHUNKS + here.trailing_zeros() as usize), warmth: Warmth::Warm })
    }

    fn place(&mut self, most: usize) -> Option<Place> {
        let len = most.min(self.shm.inline_limit());
        if most > len.min(LONGEST_UNCHUNKED) {
            let offset = self.ring.room(CELL)?;
            let (taken, newest) = (self.take_chunk(), self.last_chunks[LEAD - 1]);
            // This reader will soon free one. Others may hold the pool for hours, and then the frame is cut.
            if taken.is_none() && len < most && newest.is_some_and(|chunk| self.is_unread(chunk.into())) {
                return None;
            }
            self.last_chunks.copy_within(1.., 0);
            self.last_chunks[LEAD - 1] = taken.map(|(chunk, _)| chunk as u8);
            if let Some((chunk, warmth)) = taken {
                return Some(Place { offset, len: most, name: Some(chunk), warmth });
            }
        }
        Some(Place { offset: self.ring.room(footprint(len))?, len, name: None, warmth: Warmth::Cold })
    }

    fn take_chunk(&mut self) -> Option<(usize, Warmth)> {
        let (me, to, at_hand) = (self.shm.me, self.to, &self.shm.at_hand[self.to].chunks);
        let claim = |chunk, least| Some((chunk, self.reader(chunk).claim(me, to, least)?));
        while let hints @ 1.. = at_hand.load(Ordering::Relaxed) {
            at_hand.store(hints & (hints - 1), Ordering::Relaxed);
            if let Some(taken) = claim(hints.trailing_zeros() as usize, Warmth::Warm) {
                return Some(taken);
            }
        }
        let mut in_turn = (self.next_chunk..self.shm.segment.chunks).chain(0..self.next_chunk);
        let taken = in_turn.find_map(|it| claim(it, Warmth::Cold))?;
        self.next_chunk = taken.0 + 1;
        Some(taken)
    }

    fn reader(&self, chunk: usize) -> &Reader {
        self.shm.segment.chunk([self.shm.me, self.to], chunk).1
    }

    fn is_unread(&self, chunk: usize) -> bool {
        self.reader(chunk).is_unread(self.shm.me, self.to)
    }

    /// Whether the ring has room for `len` bytes, in frames within the inline limit.
    pub fn has_room_for(&self, len: usize) -> bool {
        self.ring.backlog() + len + 2 * FRAME_LIMIT <= self.shm.segment.ring_capacity
    }

    /// Whether so many long frames would find chunks, and leave some for other pairs.
    pub fn has_chunks_for(&self, frames: usize) -> bool {
        let mut free = (0..self.shm.segment.chunks).filter(|&chunk| self.reader(chunk).is_free());
        self.is_nearly_empty() && free.nth(frames + LEAD).is_some()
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
    /// did not lie in the ring, only the first [`REPEATED`] bytes are still there to see.
    pub fn replay(&self, position: u64, mut visit: impl FnMut(&[u8]) -> bool) {
        ring::replay(&self.ring, position, |offset, content| {
            let len = if content < INDIRECT { content as usize } else { REPEATED };
            // SAFETY: only this end writes the ring, and the frame has not been overwritten.
            visit(unsafe { slice::from_raw_parts(self.ring.memory.at(offset + MARK), len) })
        });
    }

    /// Takes back the chunks of a reader whose process has ended.
    pub fn reclaim(&mut self) {
        for chunk in (0..self.shm.segment.chunks).filter(|&chunk| self.is_unread(chunk)) {
            self.reader(chunk).release(self.to);
        }
    }
}
