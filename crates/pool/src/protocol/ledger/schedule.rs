//! Who runs what: the highest priority first, then the nearest task, then the newest.
//!
//! A task whose agent has died is a suspect. Suspects run when no other task is queued, and few at a
//! time, so that those that do kill their agents cannot take the other tasks or the ledger with them.

use super::Ledger;
use super::records::{Item, List, Member, Place, Slot, State};
use crate::protocol::orders::Order;
use crate::task::{Fate, Key, Task};

/// One agent in so many may run a suspect.
const AGENTS_FOR_A_SUSPECT: usize = 4;

fn places(item: &Item, members: &[Member]) -> impl Iterator<Item = Place> {
    let (list, holders) = match item.state {
        State::Queued if item.is_suspect => (Some(List::Suspects), &[][..]),
        State::Queued => (Some(List::All), &item.holders[..]),
        State::Reserved(_) => (Some(List::Reserved), &[][..]),
        _ => (None, &[][..]),
    };
    let near = |&slot: &Slot| [List::Holder(slot), List::Host(members[slot as usize].host)];
    holders.iter().flat_map(near).chain(list).map(|list| (list, item.spec.priority, item.arrival))
}

impl Ledger {
    /// Changes an item, if it is still there, and keeps the lists in step.
    pub(super) fn edit(&mut self, key: Key, change: impl FnOnce(&mut Item)) {
        let Some(item) = self.items.get_mut(&key) else { return };
        for place in places(item, &self.members) {
            self.queue.remove(&place);
        }
        self.awaiting.remove(&key);
        self.on_trial.remove(&key);
        change(item);
        self.queue.extend(places(item, &self.members).map(|place| (place, key)));
        let is_taken = matches!(item.state, State::Claimed(_) | State::Running(_));
        self.awaiting.extend((item.state == State::Awaiting).then_some(key));
        self.on_trial.extend((item.is_suspect && is_taken).then_some(key));
        self.changed.extend((item.needs_holders() || matches!(item.state, State::Claimed(_))).then_some(key));
    }

    fn best(&self, list: List) -> Option<(i32, Key)> {
        let mut all = self.queue.range((list, i32::MIN, 0)..=(list, i32::MAX, u64::MAX));
        all.next_back().map(|(&(_, priority, _), &key)| (priority, key))
    }

    /// The nearest of the queued tasks that have the highest priority.
    fn best_for(&self, slot: Slot) -> Option<(i32, Key)> {
        let lists = [List::All, List::Host(self.member(slot).host), List::Holder(slot)];
        most_pressing(lists.map(|list| self.best(list)))
    }

    fn reservation(&self, slot: Slot) -> Option<(i32, Key)> {
        self.member(slot).reserved.map(|key| (self.items[&key].spec.priority, key))
    }

    pub(super) fn start_waiting(&mut self, slot: Slot) {
        let member = &mut self.members[slot as usize];
        member.wanted += 1;
        self.expectant.extend(member.reserved.map(|_| slot));
        self.let_in(slot);
    }

    pub(super) fn unreserve(&mut self, slot: Slot) {
        self.member_mut(slot).reserved = None;
        self.unreserved.insert(slot);
    }

    pub(super) fn dispatch(&mut self) {
        while let Some((_, top)) = most_pressing([self.best(List::Reserved), self.best(List::All)])
            && let Some(slot) = self.next_taker(top)
        {
            // Taking another's reservation wastes a transfer.
            let choices = [self.best(List::Reserved), self.best_for(slot), self.reservation(slot)];
            let (_, key) = most_pressing(choices).expect("a taker is only named when there is a task");
            if let State::Reserved(owner) = self.items[&key].state {
                self.unreserve(owner);
            }
            self.claim(key, slot);
        }
        self.try_suspects();
        while self.best(List::All).is_some()
            && let Some(slot) = self.unreserved.pop_first()
        {
            let member = self.member(slot);
            if !member.hands.is_empty()
                && member.reserved.is_none()
                && let Some((_, key)) = self.best_for(slot).filter(|(_, key)| self.items[key].needs_holders())
            {
                self.edit(key, |task| task.state = State::Reserved(slot));
                self.member_mut(slot).reserved = Some(key);
            }
        }
    }

    /// An agent that still waits has found no other task.
    fn try_suspects(&mut self) {
        while self.on_trial.len() < (self.staying / AGENTS_FOR_A_SUSPECT).max(1)
            && let Some((_, key)) = self.best(List::Suspects)
            && let Some(slot) = self.next_taker(key)
        {
            if self.staying == 1 && self.has_seen_a_killer {
                let reason = "its agent died, and the pool's last agent was not risked on it";
                self.end_task(key, Fate::Failed(reason.to_owned()));
            } else {
                self.claim(key, slot);
            }
        }
    }

    /// A waiting agent that has fetched a task ahead, or else the one that is nearest to this task.
    fn next_taker(&mut self, key: Key) -> Option<Slot> {
        while let Some(slot) = self.expectant.pop() {
            if self.member(slot).wanted > 0 {
                return Some(slot);
            }
        }
        let mut holders = self.items[&key].holders.iter().map(|&slot| (self.member(slot).host, slot));
        let holder = holders.clone().find(|holder| self.waiting.contains(holder));
        let neighbour = |(host, _)| self.waiting.range((host, 0)..=(host, Slot::MAX)).next_back();
        let other = || holders.find_map(neighbour).or(self.waiting.last()).copied();
        holder.or_else(other).map(|(_, slot)| slot)
    }

    fn claim(&mut self, key: Key, slot: Slot) {
        self.edit(key, |task| task.state = State::Claimed(slot));
        let member = &mut self.members[slot as usize];
        member.hands.push(key);
        member.wanted -= 1;
        if member.wanted == 0 {
            self.waiting.remove(&(member.host, slot));
        }
        self.unreserved.insert(slot);
    }

    pub(super) fn run(&mut self, key: Key, slot: Slot) {
        self.edit(key, |task| task.state = State::Running(slot));
        let Item { spec, strikes, inputs, .. } = &*self.items[&key];
        let inputs = spec.after.iter().copied().zip(inputs.iter().flatten().cloned()).collect();
        let (id, priority, name, payload) = (spec.id, spec.priority, spec.name, spec.body.clone());
        let task = Task { id, priority, attempt: strikes + 1, payload, inputs, key, name };
        self.order(slot, Order::Run(Box::new(task)));
    }

    fn is_stuck(&self, slot: Slot, member: &Member) -> bool {
        let is_blocked = |parent| self.blocked.contains(&(slot, parent));
        let pushes = is_blocked(None) || member.batches.iter().any(|batch| batch.parent.is_none());
        (!member.hands.is_empty() || member.waits() || !member.stays() || pushes)
            && member.hands.iter().all(|&key| !self.is_running(key) || is_blocked(Some(key)))
            && member.incoming.is_empty()
    }

    /// When all agents wait for room, lets one go on. Says whether tasks have changed.
    pub(super) fn unstick(&mut self) -> bool {
        let all_are_stuck = |this: &Self| this.present().all(|(slot, member)| this.is_stuck(slot, member));
        let lacks_room = !self.starved.is_empty() || !self.blocked.is_empty();
        if !lacks_room || self.holds_agents_back() || !all_are_stuck(self) {
            return false;
        }
        self.retry_starved(usize::MAX);
        for key in std::mem::take(&mut self.changed) {
            self.tend(key);
        }
        if self.is_behind() || !all_are_stuck(self) {
            return self.is_behind();
        }
        let first = (0..).zip(&mut self.members).find_map(|(slot, it)| Some((slot, it.batches.pop_front()?)));
        if let Some((slot, batch)) = first {
            self.order(slot, Order::ShortOfCopies);
            self.commit(slot, batch);
            return true;
        }
        if let Some((slot, parent)) = self.blocked.pop_first() {
            self.order(slot, Order::NoRoom(parent));
        }
        false
    }
}

/// Of equal priorities the last wins.
fn most_pressing<const N: usize>(choices: [Option<(i32, Key)>; N]) -> Option<(i32, Key)> {
    choices.into_iter().flatten().max_by_key(|&(priority, _)| priority)
}
