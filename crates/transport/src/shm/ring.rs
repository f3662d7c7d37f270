//! A one-way queue of frames between two processes.
//!
//! A frame starts at a cell with a mark: its lap, its form and its length. The consumer polls the
//! mark itself, so a small frame crosses in one cache line. The mark is written last, so a
//! producer that dies in mid-write leaves nothing to see.

/// Frames start at multiples of this.
pub const CELL: usize = 32;
/// The mark's own bytes.
pub const MARK: usize = 4;

const FIRST_LAP: u32 = 1 << 30;
/// Laps alternate between the top two bits, so zero is never a mark.
const BOTH_LAPS: u32 = 3 << 30;
const WRAP: u32 = 1 << 29;
/// The frame takes one cell, and its bytes lie in a buffer.
pub const INDIRECT: u32 = 1 << 28;

/// The shared words of a ring. Stores release and loads acquire.
pub trait Memory {
    fn mark(&self, offset: usize) -> u32;
    fn set_mark(&self, offset: usize, mark: u32);
    fn consumed(&self) -> u64;
    fn set_consumed(&self, position: u64);
}

/// The room that a frame of `len` bytes takes.
pub const fn footprint(len: usize) -> usize {
    (MARK + len + CELL - 1) & !(CELL - 1)
}

pub struct Producer<M> {
    pub memory: M,
    offset: usize,
    /// Frames may end here, and still leave a free cell for the next mark.
    limit: usize,
    lap: u32,
    /// Below this offset the last lap may have left payload that looks like a mark.
    stale_end: usize,
    dirty_end: usize,
    lap_start: u64,
    capacity: usize,
}

impl<M: Memory> Producer<M> {
    pub fn new(memory: M, capacity: usize) -> Self {
        let (offset, limit, stale_end, dirty_end, lap_start) = Default::default();
        Self { memory, offset, limit, lap: FIRST_LAP, stale_end, dirty_end, lap_start, capacity }
    }

    /// The offset for a frame of `size`, at most a quarter of the ring, if room is already known.
    pub fn known_room(&self, size: usize) -> Option<usize> {
        (self.offset + size <= self.limit).then_some(self.offset)
    }

    /// Up to `len` of the next bytes, as far as they are known to be free.
    pub fn known_free(&self, len: usize) -> std::ops::Range<usize> {
        self.offset..self.limit.min(self.offset + len)
    }

    /// As `known_room`, after wrapping and asking how far the consumer is.
    pub fn room(&mut self, size: usize) -> Option<usize> {
        if let Some(offset) = self.known_room(size) {
            return Some(offset);
        }
        if self.offset + size + CELL > self.capacity {
            self.memory.set_mark(self.offset, self.lap | WRAP);
            let skipped = self.offset + CELL < self.capacity;
            self.stale_end = if skipped { self.capacity } else { self.dirty_end };
            (self.offset, self.dirty_end) = (0, 0);
            self.lap ^= BOTH_LAPS;
            self.lap_start += self.capacity as u64;
        }
        let free_end = (self.memory.consumed() + self.capacity as u64).saturating_sub(self.lap_start);
        self.limit = (free_end as usize).min(self.capacity).saturating_sub(CELL);
        self.known_room(size)
    }

    /// Makes `known_room` fail for frames that end past `offset`.
    pub fn forget_room_after(&mut self, offset: usize) {
        self.limit = self.limit.min(offset - CELL);
    }

    /// Publishes the frame for which room was found at `start`. `content` is its length and form.
    #[inline]
    pub fn publish(&mut self, start: usize, size: usize, content: u32) {
        let next = start + size;
        if size > CELL {
            self.dirty_end = next;
        }
        self.offset = next;
        let mark = self.lap + content;
        if next < self.stale_end {
            self.memory.set_mark(next, 0);
        }
        self.memory.set_mark(start, mark);
    }

    /// Bytes written since the start, padding included.
    pub fn position(&self) -> u64 {
        self.lap_start + self.offset as u64
    }
}

pub struct Consumer<M> {
    pub memory: M,
    offset: usize,
    lap: u32,
    /// Room is given back in batches, on passing this offset.
    report_at: usize,
    lap_start: u64,
    capacity: usize,
}

impl<M: Memory> Consumer<M> {
    pub fn new(memory: M, capacity: usize) -> Self {
        Self { memory, offset: 0, lap: FIRST_LAP, report_at: capacity / 8, lap_start: 0, capacity }
    }

    /// The next frame's offset and content.
    #[inline]
    pub fn peek(&mut self) -> Option<(usize, u32)> {
        loop {
            let content = self.memory.mark(self.offset) ^ self.lap;
            if content < WRAP {
                return Some((self.offset, content));
            }
            if content != WRAP {
                return None;
            }
            (self.offset, self.report_at) = (0, 0);
            self.lap ^= BOTH_LAPS;
            self.lap_start += self.capacity as u64;
        }
    }

    /// Whether there is no mark, not even one that wraps.
    pub fn is_empty(&self) -> bool {
        self.memory.mark(self.offset) ^ self.lap > WRAP
    }

    /// Passes the frame last peeked, and says whether it is time to `report`.
    pub fn advance(&mut self, size: usize) -> bool {
        self.offset += size;
        self.offset >= self.report_at
    }

    /// Gives the room of passed frames back.
    pub fn report(&mut self) {
        self.memory.set_consumed(self.position());
        self.report_at = self.offset + self.capacity / 8;
    }

    pub fn position(&self) -> u64 {
        self.lap_start + self.offset as u64
    }
}
