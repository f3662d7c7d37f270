//! The two ends of the path from one rank to another: a ring, chunks and doorbells.

use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{Ordering, compiler_fence, fence};

use board::Bell;

use super::Shm;
use super::cache::{claim_line, copy_small, fetch_line};
use super::ring::{self, CELL, Consumer, INDIRECT, MARK, Producer, footprint};
use super::segment::{CHUNKS, FRAME_LIMIT, RingMemory, SHUTTLE_LIMIT};

/// So that one slow reader cannot hold the whole pool.
const CHUNKS_PER_READER: usize = 8;

const LINE: usize = 64;
/// In a stream of cells, each end asks for the line this far on, so that several cross at once.
const AHEAD: usize = 4 * LINE;
const CELL_HEAD: usize = size_of::<[u32; 3]>();
/// What one cell holds after its mark and three words.
pub const CELL_PAYLOAD: usize = CELL - MARK - CELL_HEAD;

pub struct Sender {
    ring: Producer<RingMemory>,
    bell: NonNull<Bell>,
    fenced: bool,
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
        Self { ring, bell: NonNull::from(&shm.board.seats()[to].bell), fenced: shm.crowded, to, shm }
    }

    /// Sends a frame of `len` bytes, within the inline limit, if room is known to be there.
    #[inline(always)]
    pub fn try_small(&mut self, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let Some(offset) = self.ring.known_room(footprint(len)) else { return false };
        self.write_inline(offset, len, fill);
        true
    }

    /// Sends a frame of one cell, if room is known to be there, and says whether the receiver's bell
    /// must now be rung.
    ///
    /// # Safety
    /// `bytes` is valid for `len`, which is at most [`CELL_PAYLOAD`].
    #[inline(always)]
    pub unsafe fn try_cell(&mut self, head: [u32; 3], bytes: *const u8, len: usize) -> Option<bool> {
        let cell = self.ring.memory.at(self.ring.known_room(CELL)? + MARK);
        // SAFETY: the ring has given this cell, and the consumer stays out until it is published.
        unsafe {
            cell.cast::<[u32; 3]>().write(head);
            copy_small(bytes, cell.add(CELL_HEAD), len);
        }
        self.ring.publish(CELL, (CELL_HEAD + len) as u32);
        claim_line(cell.wrapping_add(AHEAD));
        Some(self.may_sleep())
    }

    /// Where the next frame will start.
    #[inline(always)]
    pub fn next_line(&self) -> *const u8 {
        self.ring.memory.at(self.ring.known_free(0).start)
    }

    /// Asks for the lines that another frame of `len` bytes would take. The consumer has read them
    /// last, so they would otherwise cross between the cores on that frame's way.
    #[inline]
    pub fn prepare(&self, len: usize) {
        if len >= 2 * LINE {
            // The consumer polls the first line, and its prefetcher the second.
            self.ring
                .known_free(len + LINE)
                .step_by(LINE)
                .skip(2)
                .for_each(|offset| claim_line(self.ring.memory.at(offset)));
        }
    }

    #[inline(always)]
    fn write_inline(&mut self, offset: usize, len: usize, fill: impl FnOnce(&mut [u8])) {
        // SAFETY: the ring has given this room, and the consumer stays out until it is published.
        fill(unsafe { slice::from_raw_parts_mut(self.ring.memory.at(offset + MARK), len) });
        self.publish(footprint(len), len as u32);
    }

    /// Sends a frame of up to `most` bytes, and returns its length; only frames past the inline limit
    /// are ever cut. With no room, the receiver will ring when there is some.
    pub fn send(&mut self, most: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        let most = most.min(FRAME_LIMIT);
        if let Some((offset, shuttle)) = self.take_shuttle(most) {
            let bytes = self.shm.segment.shuttle([self.shm.me, self.to], shuttle);
            // SAFETY: the shuttle is here, and the cell is this end's until it is published.
            unsafe { self.write_indirect(offset, CHUNKS + shuttle, bytes, most, fill) };
            return Some(most);
        }
        let place = self.place(most).or_else(|| {
            self.ring.memory.credit().starved.store(1, Ordering::Relaxed);
            fence(Ordering::SeqCst);
            self.place(most)
        });
        let (offset, len, chunk) = place?;
        let Some(chunk) = chunk else {
            self.write_inline(offset, len, fill);
            return Some(len);
        };
        let (bytes, reader) = self.shm.segment.chunk(self.shm.me, chunk);
        reader.store(self.to as u32 + 1, Ordering::Relaxed);
        // SAFETY: the chunk was free and the cell is this end's until it is published.
        unsafe { self.write_indirect(offset, chunk, bytes, len, fill) };
        Some(len)
    }

    /// # Safety
    /// This end may write the cell at `offset`, and `len` bytes at `bytes`, which `name` stands for.
    unsafe fn write_indirect(
        &mut self,
        offset: usize,
        name: usize,
        bytes: *mut u8,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) {
        // SAFETY: as the caller promises.
        unsafe {
            fill(slice::from_raw_parts_mut(bytes, len));
            self.ring.memory.at(offset + MARK).write(name as u8);
        }
        self.publish(CELL, INDIRECT | len as u32);
    }

    /// A shuttle is a buffer that stays with whoever has read it, to carry that rank's next frame
    /// back. Its lines are then in the writer's cache already, so they cross once and not twice.
    fn take_shuttle(&mut self, len: usize) -> Option<(usize, usize)> {
        let here = self.shm.shuttles[self.to].load(Ordering::Relaxed);
        if here == 0 || !(SHUTTLE_LIMIT / 4..=SHUTTLE_LIMIT).contains(&len) {
            return None;
        }
        let offset = self.ring.room(CELL)?;
        self.shm.shuttles[self.to].store(here & (here - 1), Ordering::Relaxed);
        Some((offset, here.trailing_zeros() as usize))
    }

    /// An offset in the ring, a length, and the chunk to use if any.
    fn place(&mut self, most: usize) -> Option<(usize, usize, Option<usize>)> {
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
        segment.has_shuttles() && self.ring.backlog() + len + 2 * FRAME_LIMIT <= segment.ring_capacity
    }

    #[inline(always)]
    fn publish(&mut self, size: usize, content: u32) {
        self.ring.publish(size, content);
        if self.may_sleep() {
            self.wake();
        }
    }

    /// A fence would stall each send until its line has crossed. Without it a sleeper can miss a
    /// frame that is still in this core's store buffer, so its first sleep is short. Crowded ranks
    /// sleep all the time, and there the fence of ringing is cheap beside a context switch.
    #[inline(always)]
    fn may_sleep(&self) -> bool {
        compiler_fence(Ordering::SeqCst);
        // SAFETY: the bell lives as long as `self.shm`.
        self.fenced || unsafe { self.bell.as_ref() }.is_armed()
    }

    #[inline(never)]
    fn wake(&self) {
        self.shm.board.ring(self.to);
    }

    /// Visits the frames sent from a receiver's `position` on, until `visit` says stop. It stops
    /// early at a frame that is no longer there to see.
    pub fn replay(&self, position: u64, mut visit: impl FnMut(&[u8]) -> bool) {
        ring::replay(&self.ring, position, |offset, content| {
            // SAFETY: only this end writes the ring, and the frame has not been overwritten.
            content < INDIRECT
                && visit(unsafe { slice::from_raw_parts(self.ring.memory.at(offset + MARK), content as _) })
        });
    }

    /// Takes back the chunks of a reader whose process has ended.
    pub fn reclaim(&mut self) {
        for chunk in 0..self.shm.chunks_used() {
            let reader = self.shm.segment.chunk(self.shm.me, chunk).1;
            let _ = reader.compare_exchange(self.to as u32 + 1, 0, Ordering::Relaxed, Ordering::Relaxed);
        }
    }
}

pub struct Receiver {
    ring: Consumer<RingMemory>,
    from: usize,
    shm: Arc<Shm>,
}

impl Receiver {
    pub(super) fn new(shm: Arc<Shm>, from: usize) -> Self {
        Self { ring: Consumer::new(shm.segment.ring(from, shm.me), shm.segment.ring_capacity), from, shm }
    }

    #[inline(always)]
    pub fn has_frame(&mut self) -> bool {
        self.ring.peek().is_some()
    }

    /// The head and payload of the next frame, if it is one cell and passing it needs no more work.
    #[inline(always)]
    pub fn peek_cell(&self) -> Option<([u32; 3], &[u8])> {
        let (offset, content) = self.ring.peek_cell()?;
        let len = (content as usize).checked_sub(CELL_HEAD).filter(|&len| len <= CELL_PAYLOAD)?;
        let cell = self.ring.memory.at(offset + MARK);
        // SAFETY: the frame is published, and the producer stays out until its room is given back.
        Some(unsafe { (cell.cast::<[u32; 3]>().read(), slice::from_raw_parts(cell.add(CELL_HEAD), len)) })
    }

    /// For a reader that has found several frames waiting, and so expects more.
    #[inline(always)]
    pub fn read_ahead(&self) {
        fetch_line(self.ring.memory.at(self.ring.offset() + AHEAD));
    }

    #[inline(always)]
    pub fn pass_cell(&mut self) {
        self.ring.advance(CELL);
    }

    /// Shows the next frame to `take`, and passes it if that says so. `None` if there is none.
    #[inline(always)]
    pub fn receive(&mut self, take: impl FnOnce(&[u8]) -> bool) -> Option<bool> {
        let (offset, content) = self.ring.peek()?;
        let (cell, len) = (self.ring.memory.at(offset + MARK), (content & !INDIRECT) as usize);
        let indirect = content >= INDIRECT;
        // SAFETY: the cell is published and not yet given back.
        let name = if indirect { usize::from(unsafe { cell.read() }) } else { 0 };
        let bytes = if indirect { self.locate(name) } else { cell };
        // SAFETY: the frame is published, and the producer stays out until its room is given back.
        let taken = take(unsafe { slice::from_raw_parts(bytes, len) });
        if taken && indirect {
            self.pass_indirect(name);
        } else if taken && self.ring.advance(footprint(len)) {
            self.give_back();
        }
        Some(taken)
    }

    /// The chunk or shuttle that a cell names.
    #[inline(never)]
    fn locate(&self, name: usize) -> *mut u8 {
        let bytes = match name.checked_sub(CHUNKS) {
            Some(shuttle) => self.shm.segment.shuttle([self.from, self.shm.me], shuttle),
            None => self.shm.segment.chunk(self.from, name).0,
        };
        // The payload starts to cross while the header is read.
        (0..16).for_each(|line| fetch_line(bytes.wrapping_add(line * LINE)));
        bytes
    }

    #[inline(never)]
    fn pass_indirect(&mut self, name: usize) {
        let (is_due, shuttles) = (self.ring.advance(CELL), &self.shm.shuttles[self.from]);
        match name.checked_sub(CHUNKS) {
            Some(shuttle) => {
                shuttles.store(shuttles.load(Ordering::Relaxed) | 1 << shuttle, Ordering::Relaxed)
            }
            None => self.shm.segment.chunk(self.from, name).1.store(0, Ordering::Release),
        }
        if is_due || name < CHUNKS {
            self.give_back();
        }
    }

    #[inline(never)]
    fn give_back(&mut self) {
        self.ring.report();
        fence(Ordering::SeqCst);
        let starved = &self.ring.memory.credit().starved;
        if starved.load(Ordering::Relaxed) != 0 {
            starved.store(0, Ordering::Relaxed);
            self.shm.board.ring(self.from);
        }
    }

    /// How far this end has read, for [`Sender::replay`].
    pub fn position(&self) -> u64 {
        self.ring.position()
    }
}
