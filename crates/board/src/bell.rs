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
/// Awake, but likely to sleep again.
const DROWSY: u32 = 3;

#[repr(transparent)]
#[derive(Default)]
pub struct Bell(pub(crate) AtomicU32);

impl Bell {
    pub fn arm(&self, sleep: Sleep) {
        // A swap, so that its order with `rouse` is plain to loom too.
        self.0.swap(sleep as u32, Ordering::Relaxed);
        fence(Ordering::SeqCst);
    }

    pub fn disarm(&self) {
        self.0.store(AWAKE, Ordering::Relaxed);
    }

    /// As `disarm`, for a rank that is likely to sleep again.
    pub fn doze(&self) {
        self.0.store(DROWSY, Ordering::Relaxed);
    }

    /// Ends `doze`, unless another thread has armed the bell since.
    #[inline]
    pub fn rouse(&self) {
        if self.0.load(Ordering::Relaxed) == DROWSY {
            let _ = self.0.compare_exchange(DROWSY, AWAKE, Ordering::Relaxed, Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn is_armed(&self) -> bool {
        !matches!(self.0.load(Ordering::Relaxed), AWAKE | DROWSY)
    }

    /// A hint for wakers that leave the fence out unless it is likely to matter.
    #[inline]
    pub fn may_be_armed(&self) -> bool {
        self.0.load(Ordering::Relaxed) != AWAKE
    }

    /// Leaves the bell as `doze` does, for a waker, which must then wake the sleeper in the way returned.
    pub fn take(&self) -> Option<Sleep> {
        let take = |word| (!matches!(word, AWAKE | DROWSY)).then_some(DROWSY);
        let word = self.0.fetch_update(Ordering::Release, Ordering::Relaxed, take).ok()?;
        Some(if word == Sleep::Futex as u32 { Sleep::Futex } else { Sleep::Socket })
    }

    /// Orders the waker's work before its look at the bell.
    #[inline]
    pub fn needs_ringing(&self) -> bool {
        fence(Ordering::SeqCst);
        self.is_armed()
    }
}
