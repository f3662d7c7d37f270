//! Buffers for long frames. Each rank has a pool, and a sender takes from its own or its reader's.
//!
//! A write must first take its line from the cache of whoever read it last, which between distant cores is
//! many times slower than the copy. So a sender prefers the chunks that it has just read itself.

use super::atomic::{AtomicU32, Ordering};

/// Who has read a chunk last or, while it is in use, who is to, and who writes it. Ranks count from 1 here.
#[derive(Default)]
#[repr(align(128))]
pub struct Reader(AtomicU32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Warmth {
    /// The writer has read it last.
    Warm,
    Cold,
}

fn resting(reader: usize) -> u32 {
    reader as u32 + 1
}

fn in_use(from: usize, to: usize) -> u32 {
    resting(from) << 16 | resting(to)
}

impl Reader {
    /// Takes a free chunk for a frame, if it is at least as warm as `least`.
    pub fn claim(&self, from: usize, to: usize, least: Warmth) -> Option<Warmth> {
        let last = self.0.load(Ordering::Relaxed);
        let warmth = if last == resting(from) { Warmth::Warm } else { Warmth::Cold };
        if last >> 16 != 0 || (warmth, least) == (Warmth::Cold, Warmth::Warm) {
            return None;
        }
        self.0.compare_exchange(last, in_use(from, to), Ordering::Acquire, Ordering::Relaxed).ok()?;
        Some(warmth)
    }

    pub fn is_free(&self) -> bool {
        self.0.load(Ordering::Relaxed) >> 16 == 0
    }

    pub fn is_unread(&self, from: usize, to: usize) -> bool {
        self.0.load(Ordering::Relaxed) == in_use(from, to)
    }

    /// Whether `other` has read the chunk and not used it, or it is on its way between the two.
    pub fn may_come_back(&self, me: usize, other: usize) -> bool {
        [resting(other), in_use(me, other), in_use(other, me)].contains(&self.0.load(Ordering::Relaxed))
    }

    /// For a reader that is done with the chunk, or will never come.
    pub fn release(&self, reader: usize) {
        self.0.store(resting(reader), Ordering::Release);
    }
}
