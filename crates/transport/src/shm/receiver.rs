//! The receiving end of the path from one rank to another.

use std::marker::PhantomData;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use os::cache::{LINE, claim_line, fetch_line, later_lines};

use super::cell::{BEFORE_PAYLOAD, CELL_HEAD, CELL_PAYLOAD, READ_AHEAD, REPEATED};
use super::ring::{CELL, Consumer, INDIRECT, MARK, footprint};
use super::segment::{CHUNKS, RingMemory};
use super::{AtHand, Shm};

/// So much of a frame is asked for at once. Whoever copies it asks for the rest.
const EARLY_LINES: usize = 16;

/// Reads ahead of a [`Receiver`] through frames of one cell. It is a copy, so that it can stay in registers.
pub struct Cells<'a> {
    ring: Consumer<RingMemory>,
    /// A reader that gets this far has found several frames waiting, and so expects more.
    streak: usize,
    receiver: PhantomData<&'a Receiver>,
}

impl<'a> Cells<'a> {
    /// As [`Receiver::peek_cell`].
    #[inline(always)]
    pub fn peek(&self) -> Option<([u32; 3], &'a [u8])> {
        // SAFETY: the receiver is borrowed, so it gives no room back.
        unsafe { peek_cell(&self.ring) }
    }

    #[inline(always)]
    pub fn pass(&mut self) {
        self.ring.advance(CELL);
        if self.ring.offset() > self.streak {
            fetch_line(self.ring.memory.at(self.ring.offset() + READ_AHEAD));
        }
    }
}

/// # Safety
/// The frame's room is not given back while its payload is borrowed.
#[inline(always)]
unsafe fn peek_cell<'a>(ring: &Consumer<RingMemory>) -> Option<([u32; 3], &'a [u8])> {
    let (offset, content) = ring.peek_cell()?;
    let len = content.wrapping_sub(CELL_HEAD as u32) as usize;
    if len > CELL_PAYLOAD {
        return None;
    }
    let memory = &ring.memory;
    // SAFETY: the frame is published, and the producer stays out until its room is given back.
    Some(unsafe {
        (memory.at(offset + MARK).cast::<[u32; 3]>().read(), memory.bytes(offset + MARK + CELL_HEAD, len))
    })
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

    /// Asks for the lines that the next frame would take, after its first, with `len` bytes of payload.
    #[inline(always)]
    pub fn expect(&self, len: usize) {
        later_lines(self.ring.memory.at(self.ring.offset()), BEFORE_PAYLOAD + len, fetch_line);
    }

    /// The head and payload of the next frame, if it is one cell and passing it needs no more work.
    #[inline(always)]
    pub fn peek_cell(&self) -> Option<([u32; 3], &[u8])> {
        // SAFETY: giving room back needs `&mut self`.
        unsafe { peek_cell(&self.ring) }
    }

    /// Up to `most` of the frames that `peek_cell` would give in turn.
    #[inline(always)]
    pub fn cells(&self, most: usize) -> Cells<'_> {
        Cells { ring: self.ring.scout(most), streak: self.ring.offset() + 2 * CELL, receiver: PhantomData }
    }

    #[inline(always)]
    pub fn pass_cells(&mut self, count: usize) {
        self.ring.advance(count * CELL);
    }

    /// Shows the next frame to `take`, and passes it if that says so. `None` if there is none.
    #[inline(always)]
    pub fn receive(&mut self, take: impl FnOnce(&[u8]) -> bool) -> Option<bool> {
        let (offset, content) = self.ring.peek()?;
        let (cell, len) = (self.ring.memory.at(offset + MARK), (content & !INDIRECT) as usize);
        let indirect = content >= INDIRECT;
        // SAFETY: the cell is published and not yet given back.
        let name = if indirect { usize::from(unsafe { cell.add(REPEATED).read() }) } else { 0 };
        let bytes = if indirect { self.locate(name, len) } else { cell };
        // The payload starts to cross while the header is read.
        if len >= EARLY_LINES * LINE {
            (1..=EARLY_LINES).for_each(|line| fetch_line(bytes.wrapping_add(line * LINE)));
        } else {
            later_lines(bytes, len, fetch_line);
        }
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
    fn locate(&self, name: usize, len: usize) -> *mut u8 {
        let bytes = match name.checked_sub(CHUNKS) {
            Some(shuttle) => self.shm.segment.shuttle([self.from, self.shm.me], shuttle),
            None => {
                let (bytes, reader) = self.shm.segment.chunk([self.from, self.shm.me], name);
                claim_line(std::ptr::from_ref(reader).cast());
                bytes
            }
        };
        fetch_line(bytes);
        // Memcheck remembers what this rank last sent in it.
        os::valgrind::define(os::Span { address: bytes.addr(), len });
        bytes
    }

    #[inline(never)]
    fn pass_indirect(&mut self, name: usize) {
        let (is_due, AtHand { shuttles, chunks }) = (self.ring.advance(CELL), &self.shm.at_hand[self.from]);
        match name.checked_sub(CHUNKS) {
            Some(shuttle) => {
                shuttles.store(shuttles.load(Ordering::Relaxed) | 1 << shuttle, Ordering::Relaxed)
            }
            None => {
                chunks.store(chunks.load(Ordering::Relaxed) | 1 << name, Ordering::Relaxed);
                self.shm.segment.chunk([self.from, self.shm.me], name).1.release(self.shm.me);
            }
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

    /// How far this end has read, for [`super::Sender::replay`].
    pub fn position(&self) -> u64 {
        self.ring.position()
    }
}
