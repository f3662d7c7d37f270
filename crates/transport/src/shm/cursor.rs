//! Shares out the pieces of one large copy between its two ranks, so that both cores work when
//! both are there and either does it all when the other is not.

use super::*;

/// The most pieces that a copy is cut into.
pub const PIECE_LIMIT: usize = (1 << 16) - 1;

/// One use of a shared word: a serial number, and the pieces taken from each end.
pub struct Cursor<'a> {
    pub(super) word: &'a AtomicU64,
    pub(super) serial: u32,
}

impl Cursor<'_> {
    /// Starts this use, and so ends the one before.
    pub fn reset(&self) {
        self.word.store(u64::from(self.serial) << 32, Ordering::Relaxed);
    }

    /// The index of a piece that is now the caller's to copy. A rank takes from the same end whichever way the
    /// bytes go. So when a buffer is sent again, or sent back, each line is copied by the core that has it.
    pub fn claim(&self, from_front: bool, pieces: usize) -> Option<usize> {
        let taken = |word: u64| (usize::from(word as u16), usize::from((word >> 16) as u16));
        let step = |word: u64| {
            let (front, back) = taken(word);
            let open = (word >> 32) as u32 == self.serial && front + back < pieces;
            open.then(|| word + if from_front { 1 } else { 1 << 16 })
        };
        let (front, back) = taken(self.word.fetch_update(Ordering::AcqRel, Ordering::Acquire, step).ok()?);
        Some(if from_front { front } else { pieces - 1 - back })
    }
}
