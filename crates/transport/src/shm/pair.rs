//! This rank's ends of the two rings that it has with another, and the buffers that their frames name.
//!
//! A write must first take its line from the cache of whoever read it last, which between distant cores is
//! many times slower than the copy. So a sender prefers the buffers that it has just read itself.

use std::slice;

use os::cache::{LINE, cede_line, claim_line, claim_line_at, fetch_line, later_lines};

use super::*;

/// A buffer's number lies above the length in a mark.
const NUMBER_SHIFT: u32 = 20;
/// In a stream of cells, a writer asks for the line this far on, so that several cross at once.
const WRITE_AHEAD: usize = 16 * LINE;
/// So much of a frame is asked for at once. Whoever copies it asks for the rest.
const EARLY_LINES: usize = 16;
/// Up to here, it pays to push a buffer's lines to the cache that the cores share.
const LONGEST_CEDED: usize = (2 << 10) + 12;
/// With no warm buffer at hand, a pipeline gets this many ahead of its reader.
const LEAD: usize = 8;
/// A pair that has used this much of its ring is busy, and the rest is mapped in one call.
const FIRST_PAGE: u64 = 4096;

pub struct Pair {
    outgoing: Producer<RingMemory>,
    incoming: Consumer<RingMemory>,
    me: usize,
    other: usize,
    /// For each size, a bit for the buffers that this rank has read last. Other ranks may have taken them since.
    warm: [u64; 2],
    /// Cold buffers are taken in turn, so that each has time to leave its reader's cache.
    next_cold: [u8; 2],
    /// For the last frames that wanted a large buffer, oldest first, the one that each got.
    recent: [Option<u8>; LEAD],
    is_mapped: bool,
}

impl Pair {
    pub fn new(segment: &Segment, me: usize, other: usize) -> Self {
        Self {
            outgoing: Producer::new(segment.ring(me, other), segment.ring_capacity),
            incoming: Consumer::new(segment.ring(other, me), segment.ring_capacity),
            me,
            other,
            warm: [0; 2],
            next_cold: [if me < other { 0 } else { POOL as u8 }; 2],
            recent: [None; LEAD],
            is_mapped: false,
        }
    }

    /// A pair numbers the lower rank's buffers first.
    fn buffer<'a>(&self, segment: &'a Segment, size: Size, number: usize) -> (*mut u8, &'a Claim) {
        let owner = if number < POOL { self.me.min(self.other) } else { self.me.max(self.other) };
        segment.buffer(owner, size, number % POOL)
    }

    fn is_unread(&self, segment: &Segment, number: Option<u8>) -> bool {
        number.is_some_and(|it| self.buffer(segment, Size::Large, it.into()).1.is_unread(self.me, self.other))
    }

    #[inline(always)]
    fn room(&mut self, segment: &Segment, size: usize) -> Option<usize> {
        self.outgoing.known_room(size).or_else(|| self.find_room(segment, size))
    }

    #[inline(never)]
    fn find_room(&mut self, segment: &Segment, size: usize) -> Option<usize> {
        if self.outgoing.position() == 0 {
            segment.front(self.other).senders[self.me / 64].fetch_or(1 << (self.me % 64), Ordering::Release);
        }
        let offset = self.outgoing.room(size);
        if self.outgoing.position() + size as u64 + CELL as u64 <= FIRST_PAGE {
            self.outgoing.forget_room_after(FIRST_PAGE as usize);
        } else if !std::mem::replace(&mut self.is_mapped, true) {
            let address = self.outgoing.memory.at(0).expose_provenance();
            os::memory::populate(Span { address, len: segment.ring_capacity });
        }
        offset
    }

    /// Publishes a frame of `len` bytes in the ring's own cells, of which it takes a quarter at most.
    #[inline(always)]
    pub fn write_inline(&mut self, segment: &Segment, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let size = footprint(len);
        let Some(offset) = self.room(segment, size) else { return false };
        let start = self.outgoing.memory.at(offset + MARK);
        claim_line_at::<WRITE_AHEAD>(start);
        // SAFETY: the ring has given this room, and the consumer stays out until it is published.
        fill(unsafe { slice::from_raw_parts_mut(start, len) });
        self.outgoing.publish(offset, size, len as u32);
        if size > CELL {
            // The reader has had these lines last, so they would otherwise cross on the next such frame's way.
            let free = self.outgoing.known_free(size + MARK);
            later_lines(self.outgoing.memory.at(free.start), free.len(), claim_line);
        }
        true
    }

    /// Publishes a frame of `len` bytes in a buffer, if one is free.
    #[inline(never)]
    pub fn write_buffered(&mut self, segment: &Segment, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let (Some(offset), size) = (self.room(segment, CELL), Size::of(len)) else { return false };
        let Some(number) = self.take_buffer(segment, size) else { return false };
        let bytes = self.buffer(segment, size, number).0;
        // SAFETY: the buffer is this end's until the frame is published, and holds a frame of its size.
        fill(unsafe { slice::from_raw_parts_mut(bytes, len) });
        if len <= LONGEST_CEDED {
            cede_line(bytes);
            later_lines(bytes, len, cede_line);
        }
        self.outgoing.publish(offset, CELL, INDIRECT | (number as u32) << NUMBER_SHIFT | len as u32);
        if size == Size::Large {
            self.recent.copy_within(1.., 0);
            self.recent[LEAD - 1] = Some(number as u8);
        }
        true
    }

    fn take_buffer(&mut self, segment: &Segment, size: Size) -> Option<usize> {
        let takes = |pair: &Self, number| pair.buffer(segment, size, number).1.take(pair.me, pair.other);
        while let hints @ 1.. = self.warm[size as usize] {
            self.warm[size as usize] = hints & (hints - 1);
            if takes(self, hints.trailing_zeros() as usize) {
                return Some(hints.trailing_zeros() as usize);
            }
        }
        let next = usize::from(self.next_cold[size as usize]);
        let mut in_turn = (next..2 * POOL).chain(0..next);
        let number = in_turn.find(|&number| number % POOL < segment.pool_len(size) && takes(self, number))?;
        self.next_cold[size as usize] = number as u8 + 1;
        Some(number)
    }

    /// Whether this reader has a large buffer, and so will free one. Others may hold a pool for hours.
    pub fn will_free_buffer(&self, segment: &Segment) -> bool {
        self.is_unread(segment, self.recent[LEAD - 1])
    }

    /// Whether a pipeline does better to pause than to take a cold buffer.
    pub fn is_far_ahead(&self, segment: &Segment) -> bool {
        self.warm[Size::Large as usize] == 0
            && self.is_unread(segment, self.recent[0])
            && self.will_free_buffer(segment)
    }

    /// Has the reader ring this rank's bell when it next makes room. The caller then looks for room again.
    pub fn ask_for_bell(&self) {
        self.outgoing.memory.credit().starved.store(true, Ordering::Relaxed);
        fence(Ordering::SeqCst);
    }

    /// Takes back the buffers of a reader whose process has ended.
    pub fn reclaim(&self, segment: &Segment) {
        for size in [Size::Small, Size::Large] {
            let numbers = (0..2 * POOL).filter(|number| number % POOL < segment.pool_len(size));
            let claims = numbers.map(|number| self.buffer(segment, size, number).1);
            claims.filter(|claim| claim.is_unread(self.me, self.other)).for_each(Claim::release);
        }
    }

    /// Whether the reader looks at the ring without being told.
    pub fn is_polled(&self) -> bool {
        self.outgoing.memory.credit().polled.0.load(Ordering::Relaxed)
    }

    pub fn set_polled(&self, is_polled: bool) {
        self.incoming.memory.credit().polled.0.store(is_polled, Ordering::Relaxed);
    }

    #[inline(always)]
    pub fn has_frame(&mut self) -> bool {
        self.incoming.peek().is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.incoming.is_empty()
    }

    /// A rank that had to wait for a frame is likely to answer. The line for that starts to cross now.
    pub fn prepare_answer(&self) {
        claim_line(self.outgoing.memory.at(self.outgoing.known_free(0).start));
    }

    /// Shows the next frame to `take`, and passes it if that gives something. `wake` is called if its writer waits for that.
    #[inline(always)]
    pub fn read<T>(
        &mut self,
        segment: &Segment,
        take: impl FnOnce(&[u8]) -> Option<T>,
        wake: impl FnOnce(),
    ) -> Option<T> {
        let (offset, content) = self.incoming.peek()?;
        let len = content as usize % (1 << NUMBER_SHIFT);
        let (mut bytes, mut buffer) = (self.incoming.memory.at(offset + MARK), None);
        if content >= INDIRECT {
            let number = ((content - INDIRECT) >> NUMBER_SHIFT) as usize;
            let (start, claim) = self.buffer(segment, Size::of(len), number);
            fetch_line(start);
            // Memcheck remembers what this rank last sent in it.
            os::valgrind::define(Span { address: start.addr(), len });
            claim_line(std::ptr::from_ref(claim).cast());
            self.warm[Size::of(len) as usize] |= 1 << number;
            (bytes, buffer) = (start, Some(claim));
        }
        if len > CELL {
            later_lines(bytes, len.min(EARLY_LINES * LINE), fetch_line);
        }
        // SAFETY: the frame is published, and the producer stays out until its room is given back.
        let taken = take(unsafe { slice::from_raw_parts(bytes, len) })?;
        buffer.into_iter().for_each(Claim::release);
        let is_due = self.incoming.advance(if buffer.is_some() { CELL } else { footprint(len) });
        if (is_due || (buffer.is_some() && Size::of(len) == Size::Large)) && self.give_back() {
            wake();
        }
        Some(taken)
    }

    #[inline(never)]
    fn give_back(&mut self) -> bool {
        self.incoming.report();
        fence(Ordering::SeqCst);
        let starved = &self.incoming.memory.credit().starved;
        starved.load(Ordering::Relaxed) && starved.swap(false, Ordering::Relaxed)
    }
}
