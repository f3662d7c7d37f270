//! A large receive's buffer, shown to its sender, which can then fill it while the receiver computes.

use std::sync::atomic::{AtomicU64, Ordering, fence};

/// The words that an advert carries; the engine gives them their meaning.
pub type Words = [u64; 23];

const OPEN: u64 = 1;
const CLAIMED: u64 = 2;
const PHASE: u64 = 3;

#[repr(C, align(64))]
pub struct Advert {
    /// A version, with the phase in its low bits.
    state: AtomicU64,
    words: [AtomicU64; 23],
}

impl Advert {
    /// Opens an advert that is not in use. For its owner.
    pub fn open(&self, words: &Words) {
        fence(Ordering::Release);
        self.words.iter().zip(words).for_each(|(shared, &word)| shared.store(word, Ordering::Relaxed));
        self.state.store((self.state.load(Ordering::Relaxed) | PHASE) + 1 + OPEN, Ordering::Release);
    }

    /// Closes it, unless the sender has claimed it. For its owner.
    pub fn withdraw(&self) -> bool {
        let close = |state| (state & PHASE != CLAIMED).then_some(state & !PHASE);
        self.state.fetch_update(Ordering::AcqRel, Ordering::Acquire, close).is_ok()
    }

    /// Claims an open advert if `wanted` likes its words. Those may be torn, but then the claim fails.
    pub fn claim(&self, wanted: impl FnOnce(&Words) -> bool) -> Option<Words> {
        let state = self.state.load(Ordering::Acquire);
        if state & PHASE != OPEN {
            return None;
        }
        let words = self.words.each_ref().map(|word| word.load(Ordering::Relaxed));
        fence(Ordering::Acquire);
        let claimed = state - OPEN + CLAIMED;
        (wanted(&words)
            && self.state.compare_exchange(state, claimed, Ordering::AcqRel, Ordering::Relaxed).is_ok())
        .then_some(words)
    }
}
