//! How long a waiting thread stays awake, and how it treats its core meanwhile.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bootstrap::Job;

use super::crowd::Stay;
use super::turns::{Idle, Turn};
use super::{Goal, Ringer};
use crate::Engine;
use crate::protocol::Core;

/// Polls before the clock is first read.
const CLOCKLESS_POLLS: u32 = 128;
/// After this a spinning thread offers its core between polls.
const SELFISH_TIME: Duration = Duration::from_micros(40);
/// A yield this long has fed some other program a time slice. A sleeper would have been woken.
const COSTLY_YIELD: Duration = Duration::from_micros(1000);
/// After a costly yield, waits go to sleep without one for as long again. While yields stay costly that
/// grows, up to this many times as long. A single stall, as when ranks start, is soon forgotten.
const YIELD_PENALTY_LIMIT: u64 = 64;
const CROWDED_YIELDS: u32 = 64;
/// On a crowded host, once so many yields in a row have been cheap, only one in this many is timed.
const TRUSTED_YIELDS: u32 = 64;
const YIELDS_PER_READING: u32 = 8;

pub(crate) struct Pacing {
    spin_time: Duration,
    /// Longer on a crowded host, where a yield gives many ranks their turn.
    costly_yield: Duration,
    started: Instant,
    /// Microseconds after `started`.
    yields_barred_until: AtomicU64,
    penalty: AtomicU64,
    cheap_yields: AtomicU32,
    /// In microseconds.
    last_yield: AtomicU64,
    ringer: Ringer,
    /// The core on which the rank started, which no other rank of the job did.
    home: usize,
}

impl Pacing {
    pub fn new(job: &Job, ringer: Ringer) -> Self {
        ringer.own_seat().set_core(os::thread::current_core());
        let rivals = if job.crowded { job.board.seats().len() as u32 } else { 0 };
        Self {
            costly_yield: COSTLY_YIELD * (1 + rivals / 8),
            spin_time: Duration::from_micros(settings::SPIN_MICROSECONDS.number()),
            started: Instant::now(),
            yields_barred_until: 0.into(),
            penalty: 0.into(),
            cheap_yields: 0.into(),
            last_yield: 0.into(),
            ringer,
            home: os::thread::current_core(),
        }
    }

    /// Offers the core to others, unless that has lately been costly. Says whether it did.
    fn try_yield(&self) -> bool {
        let now = || self.started.elapsed().as_micros() as u64;
        let before = now();
        let Some(unbarred_for) = before.checked_sub(self.yields_barred_until.load(Ordering::Relaxed)) else {
            return false;
        };
        self.give_way();
        let cost = now() - before;
        self.last_yield.store(cost, Ordering::Relaxed);
        if u128::from(cost) > self.costly_yield.as_micros() {
            self.cheap_yields.store(0, Ordering::Relaxed);
            let cost = cost.min(10_000);
            let grown = if unbarred_for < cost { 2 * self.penalty.load(Ordering::Relaxed) } else { 0 };
            let penalty = grown.clamp(1, YIELD_PENALTY_LIMIT);
            self.penalty.store(penalty, Ordering::Relaxed);
            self.yields_barred_until.store(now() + penalty * cost, Ordering::Relaxed);
        }
        true
    }

    /// As `try_yield`, where a yield follows most messages.
    #[inline]
    pub(super) fn yield_to_crowd(&self) -> bool {
        let cheap = self.cheap_yields.load(Ordering::Relaxed).wrapping_add(1);
        self.cheap_yields.store(cheap, Ordering::Relaxed);
        if self.trusts_yields() && !cheap.is_multiple_of(YIELDS_PER_READING) {
            self.give_way();
            return true;
        }
        let has_yielded = !self.spin_time.is_zero() && self.try_yield();
        if has_yielded {
            self.note_core();
            self.ringer.own_seat().bell.rouse();
        } else {
            self.cheap_yields.store(0, Ordering::Relaxed);
        }
        has_yielded
    }

    /// Whether no yield has been costly for a while.
    #[inline]
    pub(super) fn trusts_yields(&self) -> bool {
        self.cheap_yields.load(Ordering::Relaxed) > TRUSTED_YIELDS
    }

    /// How long the last yield that was timed has taken.
    pub(super) fn last_yield(&self) -> Duration {
        Duration::from_micros(self.last_yield.load(Ordering::Relaxed))
    }

    fn note_core(&self) {
        self.ringer.own_seat().set_core(os::thread::current_core());
    }

    /// Two ranks that wake each other tend to be put on one core, where each then waits out the
    /// other's spin. The one that is not at home goes back.
    fn keep_apart(&self) {
        let (seats, core) = (self.ringer.board.seats().iter().enumerate(), os::thread::current_core());
        let mut others = seats.filter(|&(other, _)| other != self.ringer.seat);
        if core != self.home && others.any(|(_, seat)| seat.core() == Some(core)) {
            bootstrap::start_on(self.home);
        }
        self.note_core();
    }

    /// Offers the core, whatever that has lately cost.
    #[inline]
    pub fn give_way(&self) {
        self.ringer.own_seat().while_away(os::thread::yield_core);
    }
}

#[derive(Default)]
pub(super) struct Pace {
    polls: u32,
    since: Option<Instant>,
    spent: bool,
    placed: bool,
    idle: Idle,
    stay: Stay,
    turn: Turn,
}

impl Pace {
    #[inline]
    pub fn restart(&mut self) {
        *self = Self::default();
    }

    /// For a poll that has found nothing, where threads take turns.
    #[inline]
    pub fn mind_turn(&mut self, core: &mut Core, rotates: bool) {
        self.turn = if rotates { Turn::Passed } else { core.judge_turn(&mut self.idle) };
        self.spent |= self.turn == Turn::Over;
    }

    /// For a poll that has found nothing, on a crowded host.
    #[inline(never)]
    pub fn mind_crowd(&mut self, core: &mut Core, goal: &Goal<'_>, pacing: &Pacing) {
        let partner = core.partner(goal);
        self.turn = if core.may_linger(partner, &mut self.stay, pacing) { Turn::Mine } else { Turn::Passed };
    }

    /// Whether it is time to sleep.
    #[inline]
    pub fn is_spent(&self) -> bool {
        self.spent
    }

    #[inline]
    pub fn pause(&mut self, engine: &Engine) {
        if self.turn == Turn::Mine {
            return std::hint::spin_loop();
        }
        self.polls += 1;
        if engine.job().crowded
            || engine.core.is_shared()
            || (self.polls >= CLOCKLESS_POLLS && self.polls.is_multiple_of(16))
        {
            self.consider(engine);
        } else {
            std::hint::spin_loop();
        }
    }

    #[inline(never)]
    fn consider(&mut self, engine: &Engine) {
        let pacing = &engine.pacing;
        if engine.job().crowded {
            self.spent = self.polls > CROWDED_YIELDS || !pacing.yield_to_crowd();
            return;
        }
        // Another thread of this rank may need the core to send what this one waits for.
        let selfish = if engine.core.is_shared() { SELFISH_TIME / 32 } else { SELFISH_TIME };
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        let (offers, stays_home) =
            (self.turn == Turn::Passed || waited > selfish, !engine.core.is_shared() || engine.takes_turns());
        if offers && stays_home && !std::mem::replace(&mut self.placed, true) {
            pacing.keep_apart();
        }
        self.spent = waited >= pacing.spin_time || (offers && !pacing.try_yield());
    }
}
