//! Agents: how they join, leave and die, and how the pool ends.

use std::sync::Arc;

use super::records::{Doing, Member, Slot, Standing, State};
use super::{KEEPERS, Ledger};
use crate::Summary;
use crate::protocol::orders::{Card, Greeting, Order};
use crate::task::Who;

impl Ledger {
    pub(super) fn add_member(&mut self, who: Who, card: Option<Card>) {
        self.slots.insert(who, self.members.len() as Slot);
        self.members.push(Member { who, card, ..Member::default() });
    }

    pub(super) fn admit_applicants(&mut self) {
        if self.applicants.is_empty() || self.present().any(|(_, it)| !it.greeted && it.card.is_none()) {
            return;
        }
        // An agent that leaves at once, as its options were wrong, has no card and needs none.
        let needs_card = |member: &Member| member.stays() || !member.held.is_empty();
        let open = !self.ended && self.members.iter().all(|it| it.card.is_some() || !needs_card(it));
        for (sponsor, joiners) in std::mem::take(&mut self.applicants) {
            let welcome = open && joiners.iter().all(|(who, _)| !self.slots.contains_key(who));
            joiners.into_iter().filter(|_| welcome).for_each(|(who, card)| self.add_member(who, Some(card)));
            self.order(sponsor, Order::Admitted(welcome));
        }
    }

    /// An agent holds nothing before its greeting, so all can reach it by the time that they must.
    pub(super) fn greet(&mut self, slot: Slot, greeting: &Greeting) {
        let member = self.member_mut(slot);
        (member.greeted, member.host, member.wants_results) = (true, greeting.host, greeting.wants_results);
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

    pub fn card_of(&self, who: Who) -> Option<Card> {
        self.member(*self.slots.get(&who)?).card.clone()
    }

    pub(super) fn start_leaving(&mut self, slot: Slot) {
        if self.member(slot).stays() {
            self.stop_working(slot, false);
            self.set_standing(slot, Standing::Leaving);
            self.last_to_leave = slot;
        }
    }

    fn set_standing(&mut self, slot: Slot, standing: Standing) {
        let member = &mut self.members[slot as usize];
        member.standing = standing;
        self.changed.extend(member.held.iter().chain(&member.incoming));
        // Tasks may have waited for this agent to have room.
        self.retry_starved(usize::MAX);
    }

    fn stop_working(&mut self, slot: Slot, blame: bool) {
        self.give_back(slot, blame);
        self.waiting.retain(|&other| other != slot);
        if let Some(key) = self.member_mut(slot).reserved.take() {
            self.edit(key, |task| task.state = State::Queued);
        }
    }

    pub(super) fn remove_member(&mut self, slot: Slot) {
        self.stop_working(slot, true);
        self.set_standing(slot, Standing::Gone);
        self.fresh.remove(&slot);
        while let Some(batch) = self.member_mut(slot).batches.pop() {
            self.abort(slot, batch);
        }
        self.forget_holder(slot);
        let who = self.member(slot).who;
        let card = self.member_mut(slot).card.take();
        *self.member_mut(slot) = Member { who, card, standing: Standing::Gone, ..Member::default() };
    }

    /// Tasks need a holder, so the last agent to leave is told to stay.
    pub(super) fn keep_one_agent(&mut self) {
        if self.tasks.is_empty() || self.members.iter().any(Member::stays) {
            return;
        }
        let leavers = self.present().filter(|(_, member)| member.standing == Standing::Leaving);
        if let Some(slot) = leavers.map(|(slot, _)| slot).max_by_key(|&slot| slot == self.last_to_leave) {
            self.set_standing(slot, Standing::Staying);
            self.order(slot, Order::Stay);
        }
    }

    pub(super) fn end_if_idle(&mut self) {
        let at_work = |member: &Member| member.stays() && member.doing != Doing::Waiting;
        if self.ended || !self.tasks.is_empty() || self.members.iter().any(at_work) {
            return;
        }
        self.ended = true;
        self.summary.failed.sort_unstable();
        self.summary.lost.sort_unstable();
        let mut results = std::mem::take(&mut self.summary.results);
        results.sort();
        let brief = Arc::new(self.summary.clone());
        let whole = Arc::new(Summary { results, ..self.summary.clone() });
        for slot in std::mem::take(&mut self.waiting) {
            let member = self.member_mut(slot);
            member.standing = Standing::Leaving;
            let summary = if member.wants_results { &whole } else { &brief };
            self.order(slot, Order::End(summary.clone()));
        }
    }

    /// Keepers go one at a time and last, so that each leaves a whole ledger behind it.
    pub(super) fn release_leavers(&mut self) {
        let is_free = |member: &Member| {
            member.standing == Standing::Leaving
                && member.held.is_empty()
                && member.incoming.is_empty()
                && member.batches.is_empty()
        };
        let free = self.present().enumerate().filter(|(_, (_, member))| is_free(member));
        let (keepers, mut released): (Vec<_>, Vec<_>) =
            free.map(|(place, (slot, _))| (place, slot)).partition(|&(place, _)| place < KEEPERS);
        if released.is_empty() && !self.members.iter().any(|member| member.standing == Standing::Released) {
            released.extend(keepers.last());
        }
        for (_, slot) in released {
            self.member_mut(slot).standing = Standing::Released;
            self.order(slot, Order::Release);
        }
    }
}
