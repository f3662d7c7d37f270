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
    fn wait_for(&self, work: u32, wake_up: fn(&Bell)) {
        while self.work.load(Ordering::Acquire) < work {
            self.bell.arm(Sleep::Futex);
            if self.work.load(Ordering::Acquire) < work {
                let kernel = self.kernel.lock().unwrap();
                if self.bell.is_armed() {
                    drop(self.sleepers.wait(kernel));
                }
            }
            wake_up(&self.bell);
        }
    }

    fn publish(&self) {
        self.work.fetch_add(1, Ordering::Release);
        if self.bell.needs_ringing() && self.bell.take() == Some(Sleep::Futex) {
            let _kernel = self.kernel.lock().unwrap();
            self.sleepers.notify_all();
        }
    }
}

fn check(senders: u32, each: u32) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(move || {
        let rank = Arc::new(Rank::default());
        let send = |rank: Arc<Rank>| thread::spawn(move || (0..each).for_each(|_| rank.publish()));
        let threads: Vec<_> = (0..senders).map(|_| send(rank.clone())).collect();
        rank.wait_for(senders * each, Bell::disarm);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn a_sleeper_is_woken_for_each_piece_of_work() {
    check(1, 2);
}

#[test]
fn a_thread_that_ends_a_doze_does_not_disarm_a_sleeper() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(|| {
        let rank = Arc::new(Rank::default());
        rank.bell.doze();
        assert!(rank.bell.may_be_armed() && !rank.bell.is_armed());
        let run = |work: fn(&Rank), rank: Arc<Rank>| thread::spawn(move || work(&rank));
        let threads = [run(Rank::publish, rank.clone()), run(|rank| rank.bell.rouse(), rank.clone())];
        rank.wait_for(1, Bell::doze);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn one_of_two_senders_wakes_a_sleeper() {
    check(2, 1);
}
