//! How long a waiting thread stays awake, and how it treats its core meanwhile.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bootstrap::Job;

use super::turns::{Idle, Turn};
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

pub(crate) struct Pacing {
    spin_time: Duration,
    /// Longer on a crowded host, where a yield gives many ranks their turn.
    costly_yield: Duration,
    started: Instant,
    /// Microseconds after `started`.
    yields_barred_until: AtomicU64,
    penalty: AtomicU64,
    /// The core on which the rank started, which no other rank of the job did.
    home: usize,
}

impl Pacing {
    pub fn new(job: &Job) -> Self {
        let rivals = if job.crowded { job.board.seats().len() as u32 } else { 0 };
        Self {
            costly_yield: COSTLY_YIELD * (1 + rivals / 8),
            spin_time: Duration::from_micros(settings::SPIN_MICROSECONDS.number()),
            started: Instant::now(),
            yields_barred_until: 0.into(),
            penalty: 0.into(),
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
        std::thread::yield_now();
        let cost = now() - before;
        if u128::from(cost) > self.costly_yield.as_micros() {
            let cost = cost.min(10_000);
            let grown = if unbarred_for < cost { 2 * self.penalty.load(Ordering::Relaxed) } else { 0 };
            let penalty = grown.clamp(1, YIELD_PENALTY_LIMIT);
            self.penalty.store(penalty, Ordering::Relaxed);
            self.yields_barred_until.store(now() + penalty * cost, Ordering::Relaxed);
        }
        true
    }

    /// Two ranks that wake each other tend to be put on one core, where each then waits out the
    /// other's spin. The one that is not at home goes back.
    fn keep_apart(&self, engine: &Engine) {
        let (seats, own, core) =
            (engine.ringer.board.seats(), engine.ringer.seat, os::thread::current_core());
        let is_here = |seat: &board::Seat| seat.core.load(Ordering::Relaxed) == core as u32 + 1;
        let shares =
            core != self.home && seats.iter().enumerate().any(|(other, seat)| other != own && is_here(seat));
        if shares {
            bootstrap::start_on(self.home);
        }
        if shares || !is_here(&seats[own]) {
            seats[own].core.store(os::thread::current_core() as u32 + 1, Ordering::Relaxed);
        }
    }

    /// For a test that has found nothing, and may not sleep.
    pub fn give_way(&self) {
        std::thread::yield_now();
    }
}

#[derive(Default)]
pub(super) struct Pace {
    polls: u32,
    since: Option<Instant>,
    spent: bool,
    placed: bool,
    idle: Idle,
    has_turn: bool,
    /// Whether it offers its core at once.
    rotates: bool,
}

impl Pace {
    #[inline]
    pub fn restart(&mut self) {
        *self = Self::default();
    }

    /// For a poll that has found nothing, where threads take turns.
    #[inline]
    pub fn mind_turn(&mut self, core: &mut Core, rotates: bool) {
        let turn = if rotates { Turn::Open } else { core.judge_turn(&mut self.idle) };
        (self.has_turn, self.rotates) = (turn == Turn::Mine, rotates);
        self.spent |= turn == Turn::Over;
    }

    /// Whether it is time to sleep.
    #[inline]
    pub fn is_spent(&self) -> bool {
        self.spent
    }

    #[inline]
    pub fn pause(&mut self, engine: &Engine) {
        self.polls += 1;
        if engine.job().crowded
            || (engine.core.is_shared() && !self.has_turn)
            || (self.polls >= CLOCKLESS_POLLS && !self.has_turn && self.polls.is_multiple_of(16))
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
            self.spent = self.polls > CROWDED_YIELDS || pacing.spin_time.is_zero() || !pacing.try_yield();
            return;
        }
        // Another thread of this rank may need the core to send what this one waits for.
        let selfish = if engine.core.is_shared() { SELFISH_TIME / 32 } else { SELFISH_TIME };
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        let (offers, stays_home) =
            (self.rotates || waited > selfish, !engine.core.is_shared() || engine.takes_turns());
        if offers && stays_home && !std::mem::replace(&mut self.placed, true) {
            pacing.keep_apart(engine);
        }
        self.spent = waited >= pacing.spin_time || (offers && !pacing.try_yield());
    }
}
