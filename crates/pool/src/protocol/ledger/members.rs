//! Agents: how they join, leave and die.

use super::records::{Member, Slot, Standing, State};
use super::{KEEPERS, Ledger};
use crate::protocol::orders::{Blame, Card, Greeting, Order};
use crate::task::{Key, Who};

impl Ledger {
    pub(super) fn add_member(&mut self, who: Who, card: Option<Card>) {
        self.slots.insert(who, self.members.len() as Slot);
        self.members.push(Member { who, card, ..Member::default() });
        self.staying += 1;
        self.ungreeted += 1;
    }

    pub(super) fn admit_applicants(&mut self) {
        if self.applicants.is_empty() || self.present().any(|(_, it)| !it.greeted && it.card.is_none()) {
            return;
        }
        // An agent that leaves at once, as its options were wrong, has no card and needs none.
        let needs_card = |member: &Member| member.stays() || !member.held.is_empty();
        let open = !self.ended && self.members.iter().all(|it| it.card.is_some() || !needs_card(it));
        for (sponsor, ticket, joiners) in std::mem::take(&mut self.applicants) {
            let welcome = open && joiners.iter().all(|(who, _)| !self.slots.contains_key(who));
            joiners.into_iter().filter(|_| welcome).for_each(|(who, card)| self.add_member(who, Some(card)));
            self.order(sponsor, Order::Answer { ticket, yes: welcome });
        }
    }

    /// An agent holds nothing before its greeting, so all can reach it by the time that they must.
    pub(super) fn greet(&mut self, slot: Slot, greeting: &Greeting) {
        let member = self.member_mut(slot);
        (member.greeted, member.host) = (true, greeting.host);
        self.ungreeted -= 1;
        self.hosts.insert(greeting.host);
        self.late_listeners.extend(greeting.wants_results.then_some(slot));
        self.tolerates_failures |= greeting.tolerates_failures;
        greeting.first_starters.into_iter().for_each(|count| self.start_slowly(count));
        self.brief(slot, greeting.journals);
        self.retry_starved(usize::MAX);
        let Some(card) = &greeting.card else { return };
        let who = self.member(slot).who;
        self.member_mut(slot).card = Some(card.clone());
        let strangers = self.present().filter(|(_, other)| other.greeted && other.who.job != who.job);
        let strangers: Vec<_> =
            strangers.map(|(slot, other)| (slot, other.who, other.card.clone())).collect();
        for (other_slot, other, other_card) in strangers {
            self.order(other_slot, Order::Meet(who, card.clone()));
            other_card.into_iter().for_each(|card| self.order(slot, Order::Meet(other, card)));
        }
    }

    /// Tells a new agent what the others know.
    fn brief(&mut self, slot: Slot, journals: Option<bool>) {
        if self.summary.stopped {
            self.order(slot, Order::Stopped(self.fault.clone()));
        }
        match (journals, self.resumption.clone()) {
            (Some(true), Some(resumption)) => self.order(slot, Order::Journal(resumption, slot)),
            (None, _) | (Some(false), None) => {}
            _ => self.stop(Some("some agents of the pool have no journal; name it on all or on none".into())),
        }
    }

    pub fn card_of(&self, who: Who) -> Option<Card> {
        self.member(*self.slots.get(&who)?).card.clone()
    }

    pub(super) fn start_leaving(&mut self, slot: Slot) {
        // What it has just finished may have been the last task.
        self.catch_up();
        if self.member(slot).stays() {
            self.stop_working(slot);
            self.set_standing(slot, Standing::Leaving);
            self.last_to_leave = slot;
        }
    }

    pub(super) fn set_standing(&mut self, slot: Slot, standing: Standing) {
        let member = &mut self.members[slot as usize];
        let before = std::mem::replace(&mut member.standing, standing);
        let recount = |count: usize, it| count + usize::from(standing == it) - usize::from(before == it);
        self.staying = recount(self.staying, Standing::Staying);
        self.released = recount(self.released, Standing::Released);
        self.leavers.remove(&slot);
        self.leavers.extend((standing == Standing::Leaving).then_some(slot));
        self.changed.extend(member.held.iter().chain(&member.incoming));
        // Tasks may have waited for this agent to have room.
        self.retry_starved(usize::MAX);
    }

    fn stop_working(&mut self, slot: Slot) {
        for key in self.member(slot).hands.clone() {
            self.give_back(slot, key, None);
        }
        let member = &mut self.members[slot as usize];
        member.wanted = 0;
        self.waiting.remove(&(member.host, slot));
        self.slow_start.as_mut().map(|start| start.held_back.remove(&slot));
        if let Some(key) = member.reserved.take() {
            self.edit(key, |task| task.state = State::Queued);
        }
    }

    fn suspect(&mut self, key: Key) {
        self.has_seen_a_killer |= self.items[&key].is_suspect;
        self.edit(key, |task| task.is_suspect = true);
    }

    pub(super) fn remove_member(&mut self, slot: Slot) {
        let Member { who, greeted, ref hands, .. } = *self.member(slot);
        let blame = Blame { reason: format!("its agent, world rank {}, died", who.rank), may_retry: true };
        for key in hands.iter().copied().filter(|&key| self.is_running(key)).collect::<Vec<_>>() {
            self.suspect(key);
            self.give_back(slot, key, Some(blame.clone()));
        }
        self.stop_working(slot);
        self.set_standing(slot, Standing::Gone);
        self.fresh.remove(&slot);
        while let Some(batch) = self.member_mut(slot).batches.pop_back() {
            self.abort(slot, batch, blame.clone());
        }
        self.stop_listening(slot);
        self.make_room(slot);
        self.forget_holder(slot);
        self.ungreeted -= usize::from(!greeted);
        let card = self.member_mut(slot).card.take();
        *self.member_mut(slot) = Member { who, card, standing: Standing::Gone, ..Member::default() };
        let most_senior = self.present().next().map_or(0, |(slot, _)| slot as usize);
        self.most_senior = most_senior;
    }

    /// Tasks need an agent, so the last to leave is told to stay.
    pub(super) fn keep_one_agent(&mut self) {
        if self.staying > 0 {
            return;
        }
        self.catch_up();
        self.commit_last_batches();
        if self.open > 0
            && let Some(&slot) = self.leavers.get(&self.last_to_leave).or(self.leavers.last())
        {
            self.set_standing(slot, Standing::Staying);
            self.order(slot, Order::Stay);
            self.to_review.insert(slot);
        }
    }

    /// A finished task stays open until its batch has copies. If all agents are leaving and the batches leave
    /// nothing to run, the pool ends, and nobody needs those copies.
    fn commit_last_batches(&mut self) {
        let batches = self.leavers.iter().flat_map(|&slot| &self.member(slot).batches);
        let finished = batches.filter(|batch| batch.parent.is_some()).count();
        if self.summary.stopped || self.open == finished {
            for slot in self.leavers.clone() {
                while let Some(batch) = self.member_mut(slot).batches.pop_front() {
                    self.commit(slot, batch);
                }
            }
        }
    }

    /// Keepers go one at a time and last, so that each leaves a whole ledger behind it.
    pub(super) fn release_leavers(&mut self) {
        let is_free = |slot: &Slot| {
            let member = self.member(*slot);
            member.held.is_empty() && member.incoming.is_empty() && member.batches.is_empty()
        };
        let last_keeper = self.present().take(KEEPERS).last().map(|(slot, _)| slot);
        let free = self.leavers.iter().copied().filter(is_free);
        let (keepers, mut released): (Vec<_>, Vec<_>) = free.partition(|&slot| Some(slot) <= last_keeper);
        if released.is_empty() && self.released == 0 {
            released.extend(keepers.last());
        }
        for slot in released {
            self.leavers.remove(&slot);
            self.member_mut(slot).standing = Standing::Released;
            self.released += 1;
            self.order(slot, Order::Release);
        }
    }
}
