//! The set of a rank's senders that have new frames, so that an empty poll reads one word in any job.

use super::atomic::{AtomicU64, Ordering};

/// A bit for each sender, and a summary with a bit for each word. The first 448 senders share its line.
#[repr(C, align(128))]
pub struct Arrivals<const WORDS: usize> {
    pub summary: AtomicU64,
    pub words: [AtomicU64; WORDS],
}

impl<const WORDS: usize> Arrivals<WORDS> {
    /// For a sender that has published a frame.
    pub fn add(&self, sender: usize) {
        self.words[sender / 64].fetch_or(1 << (sender % 64), Ordering::Release);
        self.summary.fetch_or(1 << (sender / 64), Ordering::Release);
    }

    pub fn is_empty(&self) -> bool {
        self.summary.load(Ordering::Relaxed) == 0
    }

    /// Empties the set. The frames of each sender that `visit` is given can be seen.
    pub fn take(&self, mut visit: impl FnMut(usize)) {
        for word in bits(self.summary.swap(0, Ordering::Acquire)) {
            bits(self.words[word].swap(0, Ordering::Acquire)).for_each(|bit| visit(64 * word + bit));
        }
    }
}

fn bits(word: u64) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}
