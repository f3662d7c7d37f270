//! Waiting on a host that has more ranks than cores.
//!
//! A waiter gives its core away at once, and gets it back when all its neighbours there have run. In two
//! cases it first lingers for a moment: when the rank that it waits for is running, and so may answer
//! faster than processes can be switched; and when that rank is on another core, and the neighbours have
//! had their turn since this one last gave them work. Whichever of the two stops paying is dropped.

use std::time::{Duration, Instant};

use board::{Seat, State};

use super::backoff::Backoff;
use super::{Goal, Pacing};
use crate::protocol::{Core, Route};
use crate::{ANY, Engine, PeerId};

/// The longest to linger for an answer, and for a straggler. It is never longer than a turn would take.
const SPANS: [Duration; 2] = [Duration::from_micros(3), Duration::from_micros(16)];
/// Polls between readings of the clock.
const POLLS_PER_READING: u32 = 16;
/// How often a receive that watches its rings gives the core away, before it waits in the usual way.
const WATCHFUL_YIELDS: u32 = 6;
const TURNS_PER_SURVEY: usize = 32;

#[derive(Default)]
pub(crate) struct Crowd {
    /// How many messages this rank had sent when it last gave its core away.
    sent_by_last_turn: u64,
    habits: [Backoff; 2],
    /// Turns in which it has sent something, since it last looked at the load.
    busy_turns: usize,
    cores: Option<usize>,
}

/// One waiter's time on the core.
#[derive(Default)]
pub(super) struct Stay {
    polls: u32,
    /// Which habit it follows, and how that stood before.
    habit: Option<(usize, Backoff)>,
    since: Option<Instant>,
}

impl Core {
    /// The rank that a wait is for or, failing that, the one that was heard last.
    pub(super) fn partner(&mut self, goal: &Goal<'_>) -> Option<PeerId> {
        let named =
            if let &Goal::One { id, .. } = goal { self.slots.get(id).map(|it| it.peer) } else { None };
        named.filter(|&peer| peer != ANY).or_else(|| self.last_heard())
    }

    /// For a waiter that has found nothing. If it may not linger, it gives its core away next.
    pub(super) fn may_linger(&mut self, partner: Option<PeerId>, stay: &mut Stay, pacing: &Pacing) -> bool {
        if stay.polls == 0 {
            // A habit counts as a success unless its time runs out.
            let habit = partner.and_then(|partner| self.habit_towards(partner));
            stay.habit = habit.map(|habit| (habit, self.crowd.habits[habit]));
            habit.into_iter().for_each(|habit| self.crowd.habits[habit].succeed());
        }
        stay.polls += 1;
        if let Some((habit, mut before)) = stay.habit {
            if !stay.polls.is_multiple_of(POLLS_PER_READING)
                || stay.since.get_or_insert_with(Instant::now).elapsed()
                    < SPANS[habit].min(pacing.last_yield())
            {
                return true;
            }
            before.fail();
            self.crowd.habits[habit] = before;
        }
        *stay = Stay::default();
        let sent = self.counters.messages_sent;
        // Where other programs want the cores too, only the kernel knows the load.
        if std::mem::replace(&mut self.crowd.sent_by_last_turn, sent) != sent && pacing.trusts_yields() {
            self.crowd.busy_turns += 1;
            if self.crowd.busy_turns >= TURNS_PER_SURVEY.max(self.links.locals.len()) {
                self.crowd.busy_turns = 0;
                self.even_out();
            }
        }
        false
    }

    /// Moves to the core that has fewest of the job's waking ranks, if that makes the load more even. The
    /// kernel is slow to move a process that has just run, as one that yields always has.
    #[cold]
    fn even_out(&self) -> Option<()> {
        let (seats, here) = (self.job.board.seats(), os::thread::current_core());
        let own = &seats[self.links.shm.as_ref()?.me()];
        own.set_core(here);
        let cores = bootstrap::cpu_list();
        let mut loads = vec![0u32; cores.last()? + 1];
        self.waking_seats()
            .filter_map(Seat::core)
            .for_each(|core| loads.get_mut(core).into_iter().for_each(|load| *load += 1));
        let emptiest = cores.into_iter().min_by_key(|&core| loads[core])?;
        (loads[emptiest] + 2 <= *loads.get(here)?).then(|| {
            own.set_core(emptiest);
            bootstrap::start_on(emptiest);
        })
    }

    fn waking_seats(&self) -> impl Iterator<Item = &Seat> {
        let seats = self.job.board.seats().iter().zip(&self.links.locals);
        seats
            .filter(|&(seat, &peer)| {
                self.links.states[peer as usize] == State::Running && !seat.bell.is_armed()
            })
            .map(|(seat, _)| seat)
    }

    /// Whether so many ranks sleep that the others have a core each.
    pub(crate) fn has_core_for_each_awake(&mut self) -> bool {
        let cores = self.cores();
        self.waking_seats().nth(cores).is_none()
    }

    /// Whether some ranks share a core and some do not.
    pub(crate) fn is_unevenly_crowded(&mut self) -> bool {
        self.job.crowded && self.links.locals.len() < 2 * self.cores()
    }

    fn cores(&mut self) -> usize {
        *self.crowd.cores.get_or_insert_with(|| bootstrap::cpu_list().len())
    }

    fn habit_towards(&mut self, partner: PeerId) -> Option<usize> {
        let Route::Shm(partner) = self.links.known(partner)?.route else { return None };
        let is_idle = self.crowd.sent_by_last_turn == self.counters.messages_sent;
        if !self.crowd.habits[usize::from(is_idle)].may_try() {
            return None;
        }
        let seats = self.job.board.seats();
        let (partner, own) = (&seats[partner], &seats[self.links.shm.as_ref()?.me()]);
        let is_elsewhere = || partner.core() != own.core();
        (if is_idle { is_elsewhere() } else { !partner.is_away() }).then_some(is_idle.into())
    }
}

impl Engine {
    /// Waits a few turns for `find` to give a ring with a frame, if this rank has nothing else under way.
    #[inline(never)]
    pub(crate) fn await_frame_in_crowd(
        &self,
        core: &mut Core,
        partner: Option<PeerId>,
        find: impl Fn(&mut Core) -> Option<usize>,
    ) -> Option<usize> {
        let (mut stay, mut yields) = (Stay::default(), 0);
        loop {
            let found = find(core);
            if found.is_some() || !core.is_at_rest() || yields == WATCHFUL_YIELDS {
                return found;
            }
            if core.may_linger(partner, &mut stay, &self.pacing) {
                std::hint::spin_loop();
            } else {
                yields += self.pacing.yield_to_crowd().then_some(1)?;
            }
        }
    }
}
