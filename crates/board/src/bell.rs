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

#[repr(transparent)]
#[derive(Default)]
pub struct Bell(pub(crate) AtomicU32);

impl Bell {
    pub fn arm(&self, sleep: Sleep) {
        self.0.store(sleep as u32, Ordering::Relaxed);
        fence(Ordering::SeqCst);
    }

    pub fn disarm(&self) {
        self.0.store(AWAKE, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_armed(&self) -> bool {
        self.0.load(Ordering::Relaxed) != AWAKE
    }

    /// Disarms the bell for a waker, which must then wake the sleeper in the way returned.
    pub fn take(&self) -> Option<Sleep> {
        match self.0.swap(AWAKE, Ordering::Release) {
            AWAKE => None,
            word if word == Sleep::Futex as u32 => Some(Sleep::Futex),
            _ => Some(Sleep::Socket),
        }
    }

    /// Orders the waker's work before its look at the bell.
    #[inline]
    pub fn needs_ringing(&self) -> bool {
        fence(Ordering::SeqCst);
        self.is_armed()
    }
}
