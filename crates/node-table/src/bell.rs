//! The word that says whether a rank sleeps, and how to wake it.
//!
//! A sleeper arms its bell, looks for work once more, and sleeps while the bell stays armed.
//! A waker publishes the work, fences, and takes the bell. One of the two always sees the other.

use crate::atomic::{AtomicU32, Ordering, fence};

/// What a sleeper waits on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sleep {
    /// The bell's own word.
    Futex = 1,
    /// Its doorbell socket, beside its network.
    Socket = 2,
}

const AWAKE: u32 = 0;
/// The sleeper is a helper thread with nothing to do unless a peer needs an answer.
const DEEP: u32 = 4;

#[repr(transparent)]
#[derive(Default)]
pub struct Bell(pub(crate) AtomicU32);

impl Bell {
    /// Gives the value that the word holds while the bell stays armed.
    pub fn arm(&self, sleep: Sleep, is_deep: bool) -> u32 {
        let word = sleep as u32 | if is_deep { DEEP } else { 0 };
        // A swap, so that its order with `take` is plain to loom too.
        self.0.swap(word, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        word
    }

    pub fn disarm(&self) {
        self.0.store(AWAKE, Ordering::Relaxed);
    }

    pub fn is_armed(&self) -> bool {
        self.0.load(Ordering::Relaxed) != AWAKE
    }

    /// For a waker that has published its work, and must then wake the sleeper in the way returned.
    #[inline]
    pub fn take(&self, is_urgent: bool) -> Option<Sleep> {
        fence(Ordering::SeqCst);
        let take = |word| (word != AWAKE && (is_urgent || word & DEEP == 0)).then_some(AWAKE);
        let word = self.0.fetch_update(Ordering::Release, Ordering::Relaxed, take).ok()?;
        Some(if word & Sleep::Futex as u32 != 0 { Sleep::Futex } else { Sleep::Socket })
    }
}
