//! Checks the sleep and wake-up protocol, in every interleaving that loom can find.

#[path = "../src/bell.rs"]
mod bell;

use bell::{Bell, Sleep};
use loom::sync::atomic::{self, AtomicU32, Ordering};
use loom::sync::{Arc, Condvar, Mutex};
use loom::thread;

/// A bell, a count of published work, and the kernel's side of a futex.
#[derive(Default)]
struct Rank {
    bell: Bell,
    work: AtomicU32,
    kernel: Mutex<()>,
    sleepers: Condvar,
}

impl Rank {
    /// Loom fails the test if this sleeps for ever.
    fn wait_for(&self, work: u32, is_deep: bool) {
        while self.work.load(Ordering::Acquire) < work {
            self.bell.arm(Sleep::Futex, is_deep);
            if self.work.load(Ordering::Acquire) < work {
                let kernel = self.kernel.lock().unwrap();
                if self.bell.is_armed() {
                    drop(self.sleepers.wait(kernel));
                }
            }
            self.bell.disarm();
        }
    }

    fn publish(&self, is_urgent: bool) {
        self.work.fetch_add(1, Ordering::Release);
        if self.bell.take(is_urgent) == Some(Sleep::Futex) {
            let _kernel = self.kernel.lock().unwrap();
            self.sleepers.notify_all();
        }
    }
}

fn check(senders: u32, each: u32, is_deep: bool) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(move || {
        let rank = Arc::new(Rank::default());
        let send = |rank: Arc<Rank>| thread::spawn(move || (0..each).for_each(|_| rank.publish(is_deep)));
        let threads: Vec<_> = (0..senders).map(|_| send(rank.clone())).collect();
        rank.wait_for(senders * each, is_deep);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn a_sleeper_is_woken_for_each_piece_of_work() {
    check(1, 2, false);
}

#[test]
fn an_urgent_frame_ends_a_deep_sleep() {
    check(1, 2, true);
}

#[test]
fn one_of_two_senders_wakes_a_sleeper() {
    check(2, 1, false);
}
