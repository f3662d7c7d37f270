//! Who runs what: the highest priority first, then the nearest task, then the newest.

use super::Ledger;
use super::records::{Doing, List, Member, Place, Slot, State, Task};
use crate::protocol::orders::Order;
use crate::task::Key;

fn places(task: &Task, members: &[Member]) -> Vec<Place> {
    let near = |&slot: &Slot| [List::Holder(slot), List::Host(members[slot as usize].host)];
    let lists = match task.state {
        State::Queued => task.holders.iter().flat_map(near).chain([List::All]).collect(),
        State::Reserved(_) => vec![List::Reserved],
        _ => Vec::new(),
    };
    lists.into_iter().map(|list| (list, task.spec.priority, task.arrival)).collect()
}

impl Ledger {
    /// Changes a task, if it is still there, and keeps the lists in step.
    pub(super) fn edit(&mut self, key: Key, change: impl FnOnce(&mut Task)) {
        let Some(task) = self.tasks.get_mut(&key) else { return };
        for place in places(task, &self.members) {
            self.queue.remove(&place);
        }
        change(task);
        self.queue.extend(places(task, &self.members).into_iter().map(|place| (place, key)));
        self.changed.insert(key);
    }

    fn best(&self, list: List) -> Option<(i32, Key)> {
        let mut all = self.queue.range((list, i32::MIN, 0)..=(list, i32::MAX, u64::MAX));
        all.next_back().map(|(&(_, priority, _), &key)| (priority, key))
    }

    /// The nearest of the queued tasks that have the highest priority.
    fn best_for(&self, slot: Slot) -> Option<(i32, Key)> {
        let lists = [List::All, List::Host(self.member(slot).host), List::Holder(slot)];
        lists.into_iter().filter_map(|list| self.best(list)).max_by_key(|&(priority, _)| priority)
    }

    fn reservation(&self, slot: Slot) -> Option<(i32, Key)> {
        self.member(slot).reserved.map(|key| (self.tasks[&key].spec.priority, key))
    }

    pub(super) fn start_waiting(&mut self, slot: Slot) {
        self.member_mut(slot).doing = Doing::Waiting;
        self.waiting.push(slot);
    }

    pub(super) fn unreserve(&mut self, slot: Slot) {
        self.member_mut(slot).reserved = None;
        self.unreserved.insert(slot);
    }

    pub(super) fn dispatch(&mut self) {
        while let Some(slot) = self.next_taker() {
            // Of equal priorities the last wins: taking another's reservation wastes a transfer.
            let choices = [self.best(List::Reserved), self.best_for(slot), self.reservation(slot)];
            let choice = choices.into_iter().flatten().max_by_key(|&(priority, _)| priority);
            let (_, key) = choice.expect("a taker is only named when there is a task");
            if let State::Reserved(owner) = self.tasks[&key].state {
                self.unreserve(owner);
            }
            self.edit(key, |task| task.state = State::Claimed(slot));
            self.member_mut(slot).doing = Doing::Claiming(key);
            self.unreserved.insert(slot);
        }
        while self.best(List::All).is_some()
            && let Some(slot) = self.unreserved.pop_first()
        {
            let member = self.member(slot);
            let has_task = matches!(member.doing, Doing::Claiming(_) | Doing::Running(_));
            if let Some((_, key)) = self.best_for(slot).filter(|_| has_task && member.reserved.is_none()) {
                self.edit(key, |task| task.state = State::Reserved(slot));
                self.member_mut(slot).reserved = Some(key);
            }
        }
    }

    /// Removes the waiting agent that is nearest to the most pressing task.
    fn next_taker(&mut self) -> Option<Slot> {
        let tops = [self.best(List::Reserved), self.best(List::All)];
        let (priority, key) = tops.into_iter().flatten().max_by_key(|&(priority, _)| priority)?;
        let holders = &self.tasks[&key].holders;
        let nearness = |slot: Slot| {
            let host = self.member(slot).host;
            (
                self.reservation(slot).is_some_and(|(own, _)| own == priority),
                holders.contains(&slot),
                holders.iter().any(|&holder| self.member(holder).host == host),
            )
        };
        let place = (0..self.waiting.len()).max_by_key(|&place| nearness(self.waiting[place]))?;
        Some(self.waiting.remove(place))
    }

    pub(super) fn run(&mut self, key: Key, slot: Slot) {
        self.edit(key, |task| task.state = State::Running(slot));
        self.member_mut(slot).doing = Doing::Running(key);
        let spec = self.tasks[&key].spec;
        self.order(slot, Order::Run { key, id: spec.id, priority: spec.priority });
    }

    /// When all agents wait for room, lets one go on. Says whether tasks have changed.
    pub(super) fn unstick(&mut self) -> bool {
        let is_stuck = |member: &Member| {
            let waits = match member.doing {
                Doing::OwnWork => !member.stays() || member.batches.iter().any(|it| it.parent.is_none()),
                Doing::Waiting | Doing::Claiming(_) => true,
                Doing::Running(_) => false,
            };
            (waits || member.blocked) && member.incoming.is_empty()
        };
        if !self.members.iter().all(is_stuck) {
            return false;
        }
        self.retry_starved(usize::MAX);
        for key in std::mem::take(&mut self.changed) {
            self.tend(key);
        }
        if !self.changed.is_empty() || !self.members.iter().all(is_stuck) {
            return !self.changed.is_empty();
        }
        if let Some(slot) = self.members.iter().position(|member| !member.batches.is_empty()) {
            let batch = self.members[slot].batches.remove(0);
            self.order(slot as Slot, Order::ShortOfCopies);
            self.commit(slot as Slot, batch);
            return true;
        }
        if let Some(slot) = self.members.iter().position(|member| member.blocked) {
            self.members[slot].blocked = false;
            self.order(slot as Slot, Order::NoRoom);
        }
        false
    }
}
