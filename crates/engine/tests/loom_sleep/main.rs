//! Checks how threads are woken and hand the bell over, in every interleaving that loom can find. No sleep here
//! has a time limit, so loom reports a lost wake-up as a deadlock.

extern crate self as node_table;

#[path = "../../../node-table/src/bell.rs"]
mod bell;
#[allow(dead_code)]
#[path = "../../src/progress/sleepers.rs"]
mod sleepers;

mod sync;

mod lane;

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
