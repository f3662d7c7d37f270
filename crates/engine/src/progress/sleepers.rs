//! The threads that sleep, and how each is woken.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Wake;

use node_table::Sleep;

use crate::lane::Doorbell;
use crate::sync::thread::{self, Thread};
use crate::sync::{AtomicBool, Mutex, MutexGuard};

/// A waiting thread, as its wakers see it.
pub struct Sleeper {
    pub thread: Thread,
    pub woken: AtomicBool,
    on_bell: AtomicBool,
    doorbell: Doorbell,
}

impl Sleeper {
    pub fn new(doorbell: &Doorbell) -> Arc<Self> {
        let (woken, on_bell) = (false.into(), false.into());
        Arc::new(Self { thread: thread::current(), woken, on_bell, doorbell: doorbell.clone() })
    }

    pub fn is_woken(&self) -> bool {
        self.woken.load(Ordering::SeqCst)
    }

    pub fn take_wake(&self) -> bool {
        self.woken.load(Ordering::Relaxed) && self.woken.swap(false, Ordering::Acquire)
    }

    /// For the thread that has taken the bell. It must then look for work and for a wake-up, before it sleeps
    /// while the bell holds the word that this gives.
    pub fn arm(&self, sleep: Sleep, is_deep: bool) -> u32 {
        self.on_bell.store(true, Ordering::SeqCst);
        self.doorbell.bell().arm(sleep, is_deep)
    }

    pub fn disarm(&self) {
        self.doorbell.bell().disarm();
        self.on_bell.store(false, Ordering::SeqCst);
    }
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::SeqCst);
        if self.on_bell.load(Ordering::SeqCst) { self.doorbell.ring() } else { self.thread.unpark() }
    }
}

/// One thread at a time sleeps on the bell. The watcher turns the helper thread out, and never the reverse.
pub fn take_bell<'a, T>(
    bell: &'a Mutex<T>,
    sleepers: &Mutex<Sleepers>,
    is_helper: bool,
) -> Option<MutexGuard<'a, T>> {
    bell.try_lock().ok().or_else(|| {
        (!is_helper).then_some(())?;
        let helper = sleepers.lock().unwrap().helper.clone();
        helper.into_iter().for_each(Wake::wake);
        Some(bell.lock().unwrap())
    })
}

#[derive(Default)]
pub struct Sleepers {
    /// The program's threads that have slept in their present wait. The first is the watcher.
    pub waiting: Vec<Arc<Sleeper>>,
    pub helper: Option<Arc<Sleeper>>,
    /// The helper thread is parked until the last of the others leaves.
    pub is_helper_excused: bool,
    pub must_helper_stop: bool,
}

impl Sleepers {
    /// Ends a wait, and gives the thread that must now take over from the watcher.
    pub fn leave(&mut self, sleeper: &Arc<Sleeper>) -> Option<Thread> {
        let place = self.waiting.iter().position(|other| Arc::ptr_eq(other, sleeper))?;
        self.waiting.remove(place);
        let helper = || self.helper.as_ref().filter(|_| std::mem::take(&mut self.is_helper_excused));
        self.waiting.first().or_else(helper).filter(|_| place == 0).map(|next| next.thread.clone())
    }
}
