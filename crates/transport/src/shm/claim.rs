//! Who has one of the buffers for long frames. Each rank has pools, and a sender takes from its own or its reader's.

use super::atomic::{AtomicU32, Ordering};

/// Zero while the buffer is free; else its writer and its reader, which count from 1 here.
#[derive(Default)]
#[repr(align(128))]
pub struct Claim(AtomicU32);

fn between(from: usize, to: usize) -> u32 {
    (from as u32 + 1) << 16 | (to as u32 + 1)
}

impl Claim {
    /// Takes the buffer for a frame, if it is free.
    #[inline]
    pub fn take(&self, from: usize, to: usize) -> bool {
        self.0.load(Ordering::Relaxed) == 0
            && self.0.compare_exchange(0, between(from, to), Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    pub fn is_unread(&self, from: usize, to: usize) -> bool {
        self.0.load(Ordering::Relaxed) == between(from, to)
    }

    /// For a reader that is done with the buffer, or will never come.
    pub fn release(&self) {
        self.0.store(0, Ordering::Release);
    }
}
