//! The programs that a world's ranks run: their ranks must agree on settings, and the next starts when the
//! last has ended everywhere.

use bootstrap::control::Member;
use settings::Terms;

use super::Root;
use super::roster::{Roster, Turn};
use crate::protocol::{Fate, Order};

impl Root {
    /// A rank that differs gets no answer, so that it has sent nothing by the time that it is ended.
    pub(super) fn compare_terms(&mut self, member: Member, terms: Terms) {
        let roster = &mut self.worlds[member.world as usize];
        let (first, agreed) = roster.turn.terms.get_or_insert_with(|| (member.rank, terms.clone()));
        match agreed.compare(*first, &terms, member.rank) {
            Ok(()) => self.let_in(member),
            Err(difference) => self.miscarry(member.world, 1, difference),
        }
    }

    pub(super) fn start_next_programs(&mut self) {
        for world in 0..self.worlds.len() as u32 {
            let Roster { turn, ended, .. } = &self.worlds[world as usize];
            let is_over = turn.is_over_for_some
                && (0..).zip(ended).all(|(rank, &ended)| ended || turn.left.contains(&rank));
            #[cfg(feature = "commands")]
            let is_over =
                is_over && self.observer.as_ref().is_none_or(|observer| !observer.awaits_journals_of(world));
            // A script may answer a signal with a program that saves its work.
            if is_over && (!self.is_ending(world) || self.matters_in_grace(Fate::Exited)) {
                match bootstrap::random() {
                    Ok(id) => self.start_next_program(world, u64::from_ne_bytes(id)),
                    Err(error) => self.fail(1, error.0),
                }
            }
        }
    }

    fn start_next_program(&mut self, world: u32, id: u64) {
        let roster = &mut self.worlds[world as usize];
        let Roster { hosts, ended, spawned, miscarried, busy, turn, .. } = std::mem::take(roster);
        let gone: Vec<_> = (0..).zip(&ended).filter_map(|(rank, &ended)| ended.then_some(rank)).collect();
        let turn = Turn { number: turn.number + 1, ..Turn::default() };
        #[cfg(feature = "commands")]
        self.observer.iter_mut().for_each(|observer| observer.add_program(world, id, turn.number, &hosts));
        *roster = Roster { id, hosts, ended, spawned, miscarried, busy, turn, ..Roster::default() };
        self.order(None, Order::Renew { world, id });
        gone.into_iter().for_each(|rank| self.mark(Member { world, rank }, Fate::Exited));
    }
}
