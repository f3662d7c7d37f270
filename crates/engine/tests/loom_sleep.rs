//! Checks how threads are woken and hand the bell over, in every interleaving that loom can find. No sleep here
//! has a time limit, so loom reports a lost wake-up as a deadlock.

extern crate self as node_table;

#[path = "../../node-table/src/bell.rs"]
mod bell;
#[allow(dead_code)]
#[path = "../src/progress/sleepers.rs"]
mod sleepers;

mod sync {
    use loom::sync::atomic::{self, Ordering};
    pub use loom::sync::{Mutex, MutexGuard};

    /// Loom gives a sequentially consistent store only the strength of a release, so a fence follows it.
    pub struct AtomicBool(atomic::AtomicBool);

    impl AtomicBool {
        pub fn store(&self, value: bool, order: Ordering) {
            self.0.swap(value, order);
            (order == Ordering::SeqCst).then(|| atomic::fence(order));
        }
    }

    impl std::ops::Deref for AtomicBool {
        type Target = atomic::AtomicBool;

        fn deref(&self) -> &Self::Target {
            &self.0
        }
    }

    impl From<bool> for AtomicBool {
        fn from(value: bool) -> Self {
            Self(value.into())
        }
    }

    /// Loom's own `unpark` also wakes a thread that waits for a mutex or a condition.
    pub mod thread {
        use std::sync::Arc;

        use loom::sync::{Condvar, Mutex};

        #[derive(Clone, Default)]
        pub struct Thread(Arc<(Mutex<bool>, Condvar)>);

        loom::thread_local!(static CURRENT: Thread = Thread::default());

        pub fn current() -> Thread {
            CURRENT.with(Thread::clone)
        }

        pub fn park() {
            let me = current();
            let mut token = me.0.0.lock().unwrap();
            while !std::mem::take(&mut *token) {
                token = me.0.1.wait(token).unwrap();
            }
        }

        impl Thread {
            pub fn unpark(&self) {
                *self.0.0.lock().unwrap() = true;
                self.0.1.notify_one();
            }
        }
    }
}

mod lane {
    use std::sync::Arc;

    use loom::sync::{Condvar, Mutex};

    use crate::bell::Bell;

    /// A bell, and the kernel's side of its futex.
    #[derive(Clone, Default)]
    pub struct Doorbell(Arc<(Bell, Mutex<()>, Condvar)>);

    impl Doorbell {
        pub fn bell(&self) -> &Bell {
            &self.0.0
        }

        pub fn ring(&self) {
            if self.bell().take(true).is_some() {
                let _kernel = self.0.1.lock().unwrap();
                self.0.2.notify_all();
            }
        }

        pub fn sleep(&self) {
            let kernel = self.0.1.lock().unwrap();
            self.bell().is_armed().then(|| self.0.2.wait(kernel));
        }
    }
}

use std::sync::Arc;
use std::task::Wake;

pub use bell::Sleep;
use loom::sync::Mutex;
use loom::sync::atomic::{self, AtomicBool, Ordering};
use loom::thread::{JoinHandle, spawn};
use sleepers::{Sleeper, Sleepers, take_bell};
use sync::thread::park;

/// The loops around the code under test, with one message in place of the lanes.
#[derive(Default)]
struct Rank {
    doorbell: lane::Doorbell,
    sleepers: Mutex<Sleepers>,
    bell: Mutex<()>,
    has_message: AtomicBool,
}

impl Rank {
    fn has_message(&self) -> bool {
        self.has_message.load(Ordering::Acquire)
    }

    fn send(&self) {
        self.has_message.store(true, Ordering::Release);
        self.doorbell.ring();
    }

    fn sleep_on_bell(&self, me: &Sleeper, is_helper: bool, has_work: impl Fn() -> bool) {
        let Some(_held) = take_bell(&self.bell, &self.sleepers, is_helper) else { return };
        me.arm(Sleep::Futex, is_helper);
        (!has_work() && !me.is_woken()).then(|| self.doorbell.sleep());
        me.disarm();
    }

    fn wait(&self, me: &Arc<Sleeper>, is_met: impl Fn() -> bool) {
        self.sleepers.lock().unwrap().waiting.push(me.clone());
        while !is_met() {
            let is_watcher = Arc::ptr_eq(&self.sleepers.lock().unwrap().waiting[0], me);
            if is_watcher {
                self.sleep_on_bell(me, false, &is_met);
            } else if !me.is_woken() {
                park();
            }
        }
        let next = self.sleepers.lock().unwrap().leave(me);
        next.inspect(|thread| thread.unpark());
    }

    /// Sleeps on the bell whenever no other thread waits, until the message is there.
    fn help(&self) {
        let me = Sleeper::new(&self.doorbell);
        self.sleepers.lock().unwrap().helper = Some(me.clone());
        while !self.has_message() {
            me.take_wake();
            let mut sleepers = self.sleepers.lock().unwrap();
            let is_excused = !sleepers.waiting.is_empty();
            sleepers.is_helper_excused = is_excused;
            drop(sleepers);
            if is_excused { park() } else { self.sleep_on_bell(&me, true, || self.has_message()) }
        }
    }

    fn beside(self: &Arc<Self>, body: impl FnOnce(&Self) + 'static) -> JoinHandle<()> {
        let rank = self.clone();
        spawn(move || body(&rank))
    }
}

fn check(scene: fn(&Arc<Rank>, Arc<Sleeper>) -> Vec<JoinHandle<()>>) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(move || {
        let rank = Arc::<Rank>::default();
        scene(&rank, Sleeper::new(&rank.doorbell)).into_iter().for_each(|thread| thread.join().unwrap());
    });
}

fn waker_of(sleeper: &Arc<Sleeper>) -> JoinHandle<()> {
    let sleeper = sleeper.clone();
    spawn(move || sleeper.wake())
}

#[test]
fn a_wake_up_reaches_the_watcher() {
    check(|rank, me| {
        let waker = waker_of(&me);
        rank.wait(&me, || me.is_woken());
        vec![waker]
    });
}

#[test]
fn a_thread_is_woken_parked_or_on_the_bell_and_another_takes_over() {
    check(|rank, me| {
        let other = rank.beside(|rank| rank.wait(&Sleeper::new(&rank.doorbell), || rank.has_message()));
        let waker = waker_of(&me);
        rank.wait(&me, || me.is_woken());
        rank.send();
        vec![other, waker]
    });
}

#[test]
fn the_helper_gives_the_bell_to_a_watcher_and_takes_it_back() {
    check(|rank, me| {
        let (helper, waker) = (rank.beside(Rank::help), waker_of(&me));
        rank.wait(&me, || me.is_woken());
        rank.send();
        vec![helper, waker]
    });
}
