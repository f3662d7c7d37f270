//! Who holds each payload. Fetching ahead, second copies and handing over are all one kind of copy.

use super::Ledger;
use super::records::{Member, Slot, State, Task};
use crate::protocol::orders::{Order, Transfer};
use crate::task::{Key, Who};

impl Task {
    fn taker(&self) -> Option<Slot> {
        match self.state {
            State::Reserved(slot) | State::Claimed(slot) | State::Running(slot) => Some(slot),
            State::Staged(_) | State::Queued => None,
        }
    }

    fn holders_to_be(&self) -> impl Iterator<Item = Slot> + Clone {
        self.holders.iter().copied().chain(self.copying.iter().map(|&(to, _)| to))
    }

    fn is_safe_with(&self, holders: impl Iterator<Item = Slot> + Clone, members: &[Member]) -> bool {
        let mut staying = holders.filter(|&slot| members[slot as usize].stays());
        let protection = self.spec.protection;
        staying.clone().count() >= protection.copies.into()
            && (!protection.rerun || staying.any(|slot| Some(slot) != self.taker()))
    }
}

impl Ledger {
    /// Orders the copies that a task lacks, and moves it on if it has them.
    pub(super) fn tend(&mut self, key: Key) {
        let Some(task) = self.tasks.get(&key) else { return };
        if task.holders.is_empty() {
            if task.copying.is_empty() {
                self.lose(key);
            }
            return;
        }
        self.order_copies(key);
        let task = &self.tasks[&key];
        let everyone_holds = || {
            let mut staying = self.present().filter(|(_, member)| member.stays()).peekable();
            staying.peek().is_some() && staying.all(|(slot, _)| task.holders.contains(&slot))
        };
        let safe = task.is_safe_with(task.holders.iter().copied(), &self.members) || everyone_holds();
        let state = task.state;
        if safe {
            let leavers = task.holders.iter().copied().filter(|&slot| !self.member(slot).stays());
            leavers.collect::<Vec<_>>().into_iter().for_each(|slot| self.remove_holder(key, slot));
        }
        match state {
            State::Staged(slot) if safe => self.protect(slot, key),
            State::Claimed(slot) if self.may_run(key, slot, safe) => self.run(key, slot),
            _ => {}
        }
    }

    fn may_run(&self, key: Key, slot: Slot, safe: bool) -> bool {
        let task = &self.tasks[&key];
        // Running tasks is what makes room, so it does not wait for room.
        let all_are_full =
            || task.copying.is_empty() && self.members.iter().all(|member| member.greeted || !member.stays());
        // While its last task could still be undone, an agent must not take the blame for another.
        task.holders.contains(&slot) && self.member(slot).batches.is_empty() && (safe || all_are_full())
    }

    fn order_copies(&mut self, key: Key) {
        let task = &self.tasks[&key];
        if let State::Reserved(slot) | State::Claimed(slot) = task.state
            && !task.holders_to_be().any(|holder| holder == slot)
            && (task.state == State::Claimed(slot) || !self.member(slot).full)
        {
            self.order_copy(key, slot);
        }
        while !self.tasks[&key].is_safe_with(self.tasks[&key].holders_to_be(), &self.members) {
            let Some(slot) = self.choose_holder(&self.tasks[&key]) else {
                let task = self.tasks.get_mut(&key).expect("it is being tended");
                if !std::mem::replace(&mut task.starved, true) {
                    self.starved.push_back(key);
                }
                return;
            };
            self.next_holder = slot as usize + 1;
            self.order_copy(key, slot);
        }
    }

    /// It is spared the payloads that another agent could take or serve.
    fn coordinator(&self) -> Option<Slot> {
        self.present().next().map(|(slot, _)| slot)
    }

    /// The next agent in turn that has room, on another host if there is one.
    fn choose_holder(&self, task: &Task) -> Option<Slot> {
        let in_turn = (self.next_holder..self.members.len()).chain(0..self.next_holder).map(|it| it as Slot);
        let able = in_turn.filter(|&slot| {
            let member = self.member(slot);
            member.stays() && member.greeted && !member.full && !task.holders_to_be().any(|it| it == slot)
        });
        let shares_host =
            |slot| task.holders_to_be().any(|it| self.member(it).host == self.member(slot).host);
        let coordinator = self.coordinator();
        able.min_by_key(|&slot| (shares_host(slot), Some(slot) == coordinator))
    }

    fn order_copy(&mut self, key: Key, to: Slot) {
        let coordinator = self.coordinator();
        let task = self.tasks.get_mut(&key).expect("it is being tended");
        let host_of = |slot: Slot| self.members[slot as usize].host;
        let cost = |&&slot: &&Slot| (Some(slot) == coordinator, host_of(slot) != host_of(to));
        let from = *task.holders.iter().min_by_key(cost).expect("it has a holder");
        task.copying.push((to, from));
        let (len, urgent) = (task.spec.len, task.state == State::Claimed(to));
        self.member_mut(to).incoming.insert(key);
        self.order(to, Order::Copy(Transfer { key, from: self.member(from).who, len, urgent }));
    }

    /// Says whether such a copy was under way.
    fn end_copy(&mut self, key: Key, to: Slot) -> bool {
        self.edit(key, |task| task.copying.retain(|&(slot, _)| slot != to));
        self.member_mut(to).incoming.remove(&key)
    }

    pub(super) fn add_holder(&mut self, key: Key, slot: Slot) {
        if self.end_copy(key, slot) {
            self.edit(key, |task| task.holders.push(slot));
            self.member_mut(slot).held.insert(key);
            self.retry_starved(1);
        }
    }

    pub(super) fn miss(&mut self, key: Key, slot: Slot, from: Who) {
        self.end_copy(key, slot);
        if let Some(holder) = self.slot_of(from).filter(|&holder| self.member(holder).held.contains(&key)) {
            self.remove_holder(key, holder);
        }
    }

    pub(super) fn refuse(&mut self, key: Key, slot: Slot, seen: u64) {
        self.end_copy(key, slot);
        let member = self.member_mut(slot);
        member.full = seen >= member.last_drop;
    }

    fn remove_holder(&mut self, key: Key, slot: Slot) {
        self.edit(key, |task| task.holders.retain(|&holder| holder != slot));
        self.drop_copy(key, slot);
    }

    pub(super) fn drop_copy(&mut self, key: Key, slot: Slot) {
        self.order(slot, Order::Drop(key));
        let member = self.member_mut(slot);
        member.held.remove(&key);
        member.incoming.remove(&key);
        member.last_drop = member.orders_given();
        self.make_room(slot);
    }

    pub(super) fn make_room(&mut self, slot: Slot) {
        let member = self.member_mut(slot);
        member.blocked = false;
        if std::mem::take(&mut member.full) {
            self.retry_starved(2);
        }
    }

    /// Each copy that succeeds retries one more, so a little room is not met with a flood.
    pub(super) fn retry_starved(&mut self, most: usize) {
        for key in self.starved.drain(..most.min(self.starved.len())) {
            if let Some(task) = self.tasks.get_mut(&key) {
                task.starved = false;
                self.changed.insert(key);
            }
        }
    }

    /// Takes an agent that is gone out of every task, and ends the fetches that wait for it.
    pub(super) fn forget_holder(&mut self, gone: Slot) {
        let member = self.member(gone);
        for key in member.held.union(&member.incoming).copied().collect::<Vec<_>>() {
            self.edit(key, |task| {
                task.holders.retain(|&slot| slot != gone);
                task.copying.retain(|&(to, _)| to != gone);
            });
        }
        let fetches_from_it = |&(slot, member): &(Slot, &Member)| {
            member.incoming.iter().any(|key| self.tasks[key].copying.contains(&(slot, gone)))
        };
        for slot in self.present().filter(fetches_from_it).map(|(slot, _)| slot).collect::<Vec<_>>() {
            self.order(slot, Order::Forget(self.member(gone).who));
        }
    }
}
