//! Threads of a rank that has a single core take turns on it.
//!
//! Only the newest waiter polls. While its own messages come faster than threads can be switched, it
//! holds back the wake-ups of the others. The watcher ends that after a few naps, or after the first in
//! which the thread does not come back.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::Sleeper;
use super::backoff::Backoff;
use crate::Engine;
use crate::protocol::Core;

/// What a thread may idle for each wait: little when it has just been switched to, and then as much as
/// switching to another and back would cost.
const FIRST_ALLOWANCE: Duration = Duration::from_micros(2);
const LATER_ALLOWANCE: Duration = Duration::from_micros(12);
/// Now and then a thread waits up to this long, so that its peer's threads can fall into step with it.
const FULL_PATIENCE: Duration = Duration::from_micros(80);
const POLLS_PER_READING: u32 = 3;
const NOBODY: usize = 0;

#[derive(Default, Clone, Copy, PartialEq)]
pub(super) enum Turn {
    /// The thread polls on, and does not offer its core.
    Mine,
    /// It waits as a lone thread would, and offers its core to those that can run.
    #[default]
    Open,
    /// It offers its core at once.
    Passed,
    /// It goes to sleep.
    Over,
}

/// A stretch in which a waiter has found nothing to do.
#[derive(Default)]
pub(super) struct Idle {
    polls: u32,
    since: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Turns {
    /// The thread that may poll.
    holder: usize,
    /// Threads that have been due to wake, oldest first.
    held: Vec<Arc<Sleeper>>,
    /// Whether the watcher is sure to look at `held` soon.
    is_watched: bool,
    holding: Backoff,
    /// How much longer the holder may idle and keep the core.
    credit: Duration,
    patience: Backoff,
}

impl Engine {
    #[inline]
    pub(super) fn takes_turns(&self) -> bool {
        self.core.is_shared() && self.job().one_core && !self.job().crowded
    }

    /// Starts the turn of a thread that has the bias, among others. Says whether it may wait with the lock held.
    #[inline(never)]
    pub(crate) fn start_biased_turn(&self, core: &mut Core) -> bool {
        if self.takes_turns() {
            self.take_turn(core);
        }
        !self.job().crowded
    }

    #[inline(never)]
    pub(super) fn take_turn(&self, core: &mut Core) {
        let (turns, me) = (&mut core.turns, os::thread::id());
        let allowance =
            if std::mem::replace(&mut turns.holder, me) == me { LATER_ALLOWANCE } else { FIRST_ALLOWANCE };
        if turns.credit.is_zero() {
            turns.renew_patience(core.polls);
        } else if turns.credit + allowance >= FULL_PATIENCE {
            turns.patience = Backoff::default();
        }
        turns.credit = (turns.credit + allowance).min(FULL_PATIENCE);
        // Only the lock's holder writes it.
        self.waits.store(self.waits.load(Ordering::Relaxed).wrapping_add(1), Ordering::Relaxed);
    }
}

impl Core {
    /// For a waiter that has found nothing to do.
    #[inline(never)]
    pub(super) fn judge_turn(&mut self, idle: &mut Idle) -> Turn {
        let turns = &mut self.turns;
        if turns.holder != os::thread::id() {
            return Turn::Over;
        }
        idle.polls += 1;
        if !turns.credit.is_zero() && idle.polls.is_multiple_of(POLLS_PER_READING) {
            let now = Instant::now();
            turns.credit = turns.credit.saturating_sub(now - idle.since.replace(now).unwrap_or(now));
        }
        match turns.credit.is_zero() {
            false => Turn::Mine,
            true if turns.held.is_empty() => Turn::Open,
            true => Turn::Over,
        }
    }

    /// For a thread that is about to sleep. The thread whose message came last is likely to be the one
    /// that the peer is talking to.
    pub(super) fn pass_turn(&mut self) {
        let turns = &mut self.turns;
        if turns.holder == os::thread::id() {
            turns.holder = NOBODY;
            self.slots.woken.extend(turns.held.pop().map(Waker::from));
        }
    }

    /// Keeps the wake-ups of sleeping threads from being made, if this thread has the turn.
    pub(crate) fn hold_wakes(&mut self) {
        let Self { turns, sleepers, slots, .. } = self;
        if turns.is_watched && turns.holder == os::thread::id() && turns.holding.may_try() {
            slots.woken.retain(|waker| {
                let sleeper = sleepers.woken_by(waker);
                turns.held.extend(sleeper.cloned());
                sleeper.is_none()
            });
        }
    }

    pub(super) fn begin_naps(&mut self) {
        self.turns.is_watched = true;
    }

    /// Wakes all that were held. `neglected` says that the holder has not come back for a whole nap.
    pub(super) fn end_naps(&mut self, neglected: bool) {
        let turns = &mut self.turns;
        if !neglected {
            turns.holding.forgive();
        } else if !turns.held.is_empty() {
            turns.holding.fail();
        }

        turns.is_watched = false;
        self.slots.woken.extend(turns.held.drain(..).map(Waker::from));
    }

    /// A sleeper that ends its wait by itself needs no wake-up.
    pub(super) fn forget_held(&mut self, sleeper: &Arc<Sleeper>) {
        self.turns.held.retain(|other| !Arc::ptr_eq(other, sleeper));
    }
}

impl Turns {
    /// The amount varies, so that of two ranks that wait for each other one gives in first.
    fn renew_patience(&mut self, noise: u32) {
        if self.patience.may_try() {
            self.patience.fail();
            self.credit = FULL_PATIENCE / 64 * (16 + noise % 48);
        }
    }
}
