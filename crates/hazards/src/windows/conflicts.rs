//! Finds accesses to one rank's part that nothing can have ordered.
//!
//! No message carries a clock. One rank's access may precede another's if the first rank could have told of its end
//! and the second could have learnt of that, so whatever is found is a conflict in every run.

use rustc_hash::FxHashMap;

use super::access::{Access, Effect, Epoch, Letter, Lock, Moment};
use crate::index::Index;

/// An access is compared with so many of the latest that touch its bytes.
const MOST_RIVALS: usize = 32;
const MOST_CONFLICTS: usize = 32;

/// An access, and the rank that has made it.
pub type Made<'a> = (u32, &'a Access);

#[derive(Default)]
struct Phase {
    /// Three are enough to know that one is neither of two ranks.
    relays: Vec<u32>,
    has_handover: bool,
    has_exclusive_lock: bool,
}

pub struct Order {
    phases: FxHashMap<u64, Phase>,
    unlisted_from: u64,
    is_threaded: bool,
    /// Some processes are not in the window, and nothing is known of what they relay.
    has_outsiders: bool,
}

impl Order {
    pub fn new(letters: &[Letter], has_outsiders: bool) -> Self {
        let mut phases = FxHashMap::<u64, Phase>::default();
        for (rank, letter) in (0..).zip(letters) {
            for (number, conduct) in &letter.conduct {
                let phase = phases.entry(*number).or_default();
                phase.relays.extend((conduct.relays && phase.relays.len() < 3).then_some(rank));
                phase.has_handover |= conduct.hands_over;
                phase.has_exclusive_lock |= conduct.locks_exclusively;
            }
        }
        let unlisted_from =
            letters.iter().filter_map(|letter| letter.unlisted_from).min().unwrap_or(u64::MAX);
        Self { phases, unlisted_from, is_threaded: letters.iter().any(|it| it.is_threaded), has_outsiders }
    }

    /// Whether anything that two ranks do in a phase may be ordered.
    fn is_opaque(&self, number: u64, ranks: [u32; 2]) -> bool {
        let orders = |phase: &Phase| {
            (phase.has_handover && phase.has_exclusive_lock)
                || phase.relays.iter().any(|it| !ranks.contains(it))
        };
        number >= self.unlisted_from || self.phases.get(&number).is_some_and(orders)
    }

    fn may_precede(&self, (one, first): Made<'_>, (other, second): Made<'_>) -> bool {
        let (end, start) = (first.end, second.start);
        if one == other {
            return end.step < start.step;
        }
        if first.epoch == Epoch::Fence && !first.is_local {
            return false;
        }
        let is_started = matches!(first.epoch, Epoch::Exposure(_)) && !first.is_local;
        let shares_exposure = matches!(first.epoch, Epoch::Exposure(_)) && first.epoch == second.epoch;
        if is_started && shares_exposure && first.effect.writes {
            return false;
        }
        let has_looked = start.by_memory || (start.by_message && self.has_outsiders);
        // A write may be seen, as a flag is, before its origin has completed it.
        let is_seen = first.effect.writes && has_looked && first.start.phase <= start.phase;
        let is_told = start.by_message && (end.by_message || (is_started && !shares_exposure));
        let in_phase = || end.by_memory || has_looked || is_told || self.is_opaque(end.phase, [one, other]);
        self.is_threaded || is_seen || end.phase < start.phase || (end.phase == start.phase && in_phase())
    }

    /// Whether an access cannot have ended by a moment of `rank`'s.
    pub fn outlasts(&self, made: Made<'_>, rank: u32, moment: Moment) -> bool {
        let event =
            Access { is_local: true, epoch: Epoch::Passive, start: moment, values: None, ..made.1.clone() };
        !self.may_precede(made, (rank, &event))
    }

    fn is_conflict(&self, one: Made<'_>, other: Made<'_>) -> bool {
        let locks = one.1.lock.zip(other.1.lock).filter(|_| one.0 != other.0);
        !(locks.is_some_and(|locks| locks.0 == Lock::Exclusive || locks.1 == Lock::Exclusive)
            || one.1.is_local && other.1.is_local
            || self.may_precede(one, other)
            || self.may_precede(other, one))
            && one.1.bytes.meets(&other.1.bytes)
    }

    pub fn conflicts<'a>(&self, mut accesses: Vec<Made<'a>>) -> Vec<[Made<'a>; 2]> {
        accesses.sort_by_key(|(_, access)| access.start.phase);
        let (mut earlier, mut conflicts) = (Vec::<(Effect, Index<Made<'a>>)>::new(), Vec::new());
        for (number, made @ (_, access)) in (0..).zip(accesses) {
            let hull = access.bytes.hull();
            let clashing = earlier.iter().filter(|(effect, _)| effect.clashes_with(access.effect));
            let mut rivals = clashing.flat_map(|(_, index)| index.meeting(&hull).take(MOST_RIVALS));
            conflicts
                .extend(rivals.find(|&&rival| self.is_conflict(rival, made)).map(|&rival| [rival, made]));
            drop(rivals);
            if conflicts.len() == MOST_CONFLICTS {
                break;
            }
            let at = earlier.iter().position(|(effect, _)| *effect == access.effect).unwrap_or_else(|| {
                earlier.push((access.effect, Index::new()));
                earlier.len() - 1
            });
            earlier[at].1.insert(&hull, number, made);
        }
        conflicts
    }
}
