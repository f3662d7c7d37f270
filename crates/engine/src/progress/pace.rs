//! How long a waiting thread stays awake, and how it treats its core meanwhile.
//!
//! It spins unless other threads or ranks have lately waited on the same core, and then it yields. The engine's
//! one choice by timing is here, whether to yield. A waiter first lingers for as long as a switch takes, while
//! that keeps bringing answers; and it sleeps instead, while yields feed a computing process whole time slices.

use std::sync::atomic::Ordering::Relaxed;

use bootstrap::Job;

use super::*;

/// Polls before the clock is first read, and between readings.
const CLOCKLESS_POLLS: u32 = 64;
const POLLS_PER_READING: u32 = 16;
/// After this a spinning thread offers its core between polls; much sooner if it may have to share it.
const SELFISH: [Duration; 2] = [Duration::from_micros(40), Duration::from_micros(1)];
/// A core counts as a thread's own once so many of its yields in a row have found no other waiter there.
const LONE_YIELDS: u32 = 4;
/// Polls that take about as long as a switch. After each in a row that fails, twice as many waits do without.
const LINGERING_POLLS: u32 = 48;
const MOST_SKIPS: u32 = 64;
/// On a shared core, a waiter sleeps after so many yields.
const YIELDS: u32 = 64;
/// After so many it attends to all senders, since the one that it waits for may be waiting for them.
const WATCHING_YIELDS: u32 = 3;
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
    /// In [`os::thread::microseconds`].
    yields_barred_until: AtomicU64,
    penalty: AtomicU64,
    /// The waits that are not to linger, and how many that was after the last failure.
    skips: [AtomicU32; 2],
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
            yields_barred_until: 0.into(),
            penalty: 0.into(),
            skips: Default::default(),
            node_table: job.node_table.clone(),
            salt: u64::from(job.rank) << 48,
            scheduler,
        }
    }

    /// This thread's core, its name there, and how often in a row it has waited there.
    #[inline]
    fn core(&self) -> (&Core, u64, u32) {
        let (cores, me) = (self.node_table.cores(), os::thread::id() as u64 ^ self.salt);
        let core = &cores[os::thread::current_core() % cores.len()];
        (core, me, if core.waiter.load(Relaxed) == me { core.waits.load(Relaxed) } else { 0 })
    }

    fn has_own_core(&self) -> bool {
        let (core, me, waits) = self.core();
        if waits < LONE_YIELDS {
            core.waiter.store(me, Relaxed);
            core.waits.store(waits + 1, Relaxed);
        }
        waits >= LONE_YIELDS
    }

    /// The start of a wait, in which a receive watches one ring: how many times it spins, and then again after
    /// each yield. That touches few pages, each of which costs a walk of the page tables after a switch.
    #[inline]
    fn spells(&self, may_yield: bool) -> impl Iterator<Item = u32> {
        let mut pace = Pace::default();
        std::iter::from_fn(move || {
            if self.core().2 >= LONE_YIELDS {
                let is_first = !std::mem::replace(&mut pace.has_spun, true);
                return (is_first && !self.spin_time.is_zero()).then_some(CLOCKLESS_POLLS);
            }
            let goes_on = may_yield && self.is_oversubscribed && self.scheduler.is_none();
            (goes_on && pace.yields < WATCHING_YIELDS && pace.consider(self, false, false) != Pause::Spent)
                .then(|| std::mem::take(&mut pace.spins_left))
        })
    }

    /// Gives the skips that are due if the lingering fails. Until then it counts as a success.
    fn may_linger(&self) -> Option<u32> {
        let [left, last] = self.skips.each_ref().map(|count| count.load(Relaxed));
        self.skips[usize::from(left == 0)].store(left.saturating_sub(1), Relaxed);
        (left == 0).then_some((2 * last).clamp(1, MOST_SKIPS))
    }

    /// Offers the core to others, unless that has lately been costly. Says whether it did.
    fn try_yield(&self) -> bool {
        let now = os::thread::microseconds;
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
    #[inline(always)]
    pub fn after_idle_test(&self, count: u32) {
        if self.is_oversubscribed || self.scheduler.is_some() {
            self.offer_core(count);
        }
    }

    #[inline(never)]
    fn offer_core(&self, count: u32) {
        if let Some(scheduler) = self.scheduler {
            scheduler();
        } else if !self.has_own_core() || count.is_multiple_of(CLOCKLESS_POLLS) {
            os::thread::yield_core();
        }
    }
}

/// `None` is for a caller that must not wait.
impl Spells for Option<&Pacing> {
    #[inline]
    fn make(self, may_yield: bool) -> impl Iterator<Item = u32> {
        let mut spells = self.map(|pacing| pacing.spells(may_yield));
        std::iter::from_fn(move || spells.as_mut()?.next())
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
    skips_on_failure: Option<u32>,
    yields: u32,
    since: Option<Instant>,
    is_spent: bool,
}

impl Pace {
    #[inline]
    pub fn pause(&mut self, pacing: &Pacing, has_threads: bool, has_network: bool) -> Pause {
        if self.spins_left == 0 {
            return self.consider(pacing, has_threads, has_network);
        }
        self.spins_left -= 1;
        std::hint::spin_loop();
        Pause::Spun
    }

    #[inline(never)]
    fn consider(&mut self, pacing: &Pacing, has_threads: bool, has_network: bool) -> Pause {
        let (mut has_yielded, is_first) = (true, !std::mem::replace(&mut self.has_spun, true));
        if let Some(scheduler) = pacing.scheduler {
            scheduler();
        } else if self.is_spent || pacing.spin_time.is_zero() {
            return Pause::Spent;
        } else if self.skips_on_failure.is_some() || !pacing.has_own_core() {
            // A network answers more slowly than threads are switched, so others had better send meanwhile.
            if let Some(skips) = (is_first && !has_network).then(|| pacing.may_linger()).flatten() {
                (self.spins_left, self.skips_on_failure) = (LINGERING_POLLS, Some(skips));
                return Pause::Spun;
            }
            let skips = self.skips_on_failure.take();
            skips.inspect(|&skips| pacing.skips.iter().for_each(|it| it.store(skips, Relaxed)));
            self.yields += 1;
            self.is_spent = self.yields > YIELDS || !pacing.try_yield();
        } else if is_first {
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
