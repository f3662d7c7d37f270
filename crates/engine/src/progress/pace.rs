//! How long a waiting thread stays awake, and how it treats its core meanwhile.
//!
//! It spins unless other threads or ranks have lately waited on the same core, and then it yields. The engine's
//! one choice by timing is here: a yield that feeds a computing process a time slice makes waits sleep instead.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bootstrap::Job;
use node_table::NodeTable;

/// Polls before the clock is first read, and between readings.
const CLOCKLESS_POLLS: u32 = 64;
const POLLS_PER_READING: u32 = 16;
/// After this a spinning thread offers its core between polls; much sooner if it may have to share it.
const SELFISH: [Duration; 2] = [Duration::from_micros(40), Duration::from_micros(1)];
/// A core counts as a thread's own once so many of its yields in a row have found no other waiter there.
const LONE_YIELDS: u32 = 4;
/// On a shared core, a waiter sleeps after so many yields.
const YIELDS: u32 = 64;
/// A yield this long has fed some other program a time slice. A sleeper would have been woken.
const COSTLY_YIELD: Duration = Duration::from_micros(1000);
/// After a costly yield, waits go to sleep without one for as long again. While yields stay costly that
/// grows, up to this many times as long. A single stall, as when ranks start, is soon forgotten.
const PENALTY_LIMIT: u64 = 64;

pub struct Pacing {
    spin_time: Duration,
    /// Longer on an oversubscribed host, where a yield gives many ranks their turn.
    costly_yield: Duration,
    is_oversubscribed: bool,
    started: Instant,
    /// Microseconds after `started`.
    yields_barred_until: AtomicU64,
    penalty: AtomicU64,
    node_table: NodeTable,
    /// Tells this process's threads from another's at the same addresses.
    salt: u64,
    scheduler: Option<fn()>,
}

impl Pacing {
    pub fn new(job: &Job, scheduler: Option<fn()>) -> Self {
        let rivals = if job.oversubscribed { job.node_table.local_ranks().len() as u32 } else { 0 };
        Self {
            spin_time: Duration::from_micros(settings::SPIN_MICROSECONDS.number()),
            costly_yield: COSTLY_YIELD * (1 + rivals / 8),
            is_oversubscribed: job.oversubscribed,
            started: Instant::now(),
            yields_barred_until: 0.into(),
            penalty: 0.into(),
            node_table: job.node_table.clone(),
            salt: u64::from(job.rank) << 48,
            scheduler,
        }
    }

    /// If it says no, the caller yields.
    fn has_own_core(&self) -> bool {
        let (cores, me) = (self.node_table.cores(), os::thread::id() as u64 ^ self.salt);
        let core = &cores[os::thread::current_core() % cores.len()];
        let waits = if core.waiter.load(Relaxed) == me { core.waits.load(Relaxed) } else { 0 };
        if waits < LONE_YIELDS {
            core.waiter.store(me, Relaxed);
            core.waits.store(waits + 1, Relaxed);
        }
        waits >= LONE_YIELDS
    }

    /// Offers the core to others, unless that has lately been costly. Says whether it did.
    fn try_yield(&self) -> bool {
        let now = || self.started.elapsed().as_micros() as u64;
        let before = now();
        let Some(unbarred_for) = before.checked_sub(self.yields_barred_until.load(Relaxed)) else {
            return false;
        };
        os::thread::yield_core();
        let cost = now() - before;
        if u128::from(cost) > self.costly_yield.as_micros() {
            let cost = cost.min(10_000);
            let penalty =
                if unbarred_for < cost { 2 * self.penalty.load(Relaxed) } else { 0 }.clamp(1, PENALTY_LIMIT);
            self.penalty.store(penalty, Relaxed);
            self.yields_barred_until.store(now() + penalty * cost, Relaxed);
        }
        true
    }

    /// For a test that has found nothing, for the `count`th time.
    #[inline]
    pub fn after_idle_test(&self, count: u32) {
        if let Some(scheduler) = self.scheduler {
            scheduler();
        } else if self.is_oversubscribed && (!self.has_own_core() || count.is_multiple_of(CLOCKLESS_POLLS)) {
            os::thread::yield_core();
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Spun,
    Yielded,
    /// It is time to sleep.
    Spent,
}

/// A stretch in which a waiter has found nothing to do.
#[derive(Default)]
pub struct Pace {
    spins_left: u32,
    has_spun: bool,
    yields: u32,
    since: Option<Instant>,
    is_spent: bool,
}

impl Pace {
    #[inline]
    pub fn pause(&mut self, pacing: &Pacing, has_threads: bool) -> Pause {
        if self.spins_left == 0 {
            return self.consider(pacing, has_threads);
        }
        self.spins_left -= 1;
        std::hint::spin_loop();
        Pause::Spun
    }

    #[inline(never)]
    fn consider(&mut self, pacing: &Pacing, has_threads: bool) -> Pause {
        let mut has_yielded = true;
        if let Some(scheduler) = pacing.scheduler {
            scheduler();
        } else if self.is_spent || pacing.spin_time.is_zero() {
            return Pause::Spent;
        } else if !pacing.has_own_core() {
            self.yields += 1;
            self.is_spent = self.yields > YIELDS || !pacing.try_yield();
        } else if !std::mem::replace(&mut self.has_spun, true) {
            (self.spins_left, has_yielded) = (CLOCKLESS_POLLS, false);
        } else {
            let waited = self.since.get_or_insert_with(Instant::now).elapsed();
            has_yielded = waited > SELFISH[usize::from(has_threads || pacing.is_oversubscribed)];
            self.is_spent = waited >= pacing.spin_time || (has_yielded && !pacing.try_yield());
            self.spins_left = if self.is_spent { 0 } else { POLLS_PER_READING };
        }
        if has_yielded { Pause::Yielded } else { Pause::Spun }
    }
}
