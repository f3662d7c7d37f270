//! Who holds each payload and result. Fetching ahead, second copies, handing over and delivering are all
//! one kind of copy.

use super::Ledger;
use super::records::{Item, Member, Slot, State};
use crate::protocol::orders::{Order, Transfer};
use crate::task::{Key, Who};

impl Item {
    fn taker(&self) -> Option<Slot> {
        match self.state {
            State::Reserved(slot) | State::Claimed(slot) | State::Running(slot) => Some(slot),
            _ => None,
        }
    }

    pub(super) fn holders_to_be(&self) -> impl Iterator<Item = Slot> + Clone {
        self.holders.iter().copied().chain(self.copying.iter().map(|&(to, _)| to))
    }

    fn is_safe_with(&self, holders: impl Iterator<Item = Slot> + Clone, members: &[Member]) -> bool {
        let mut staying = holders.filter(|&slot| members[slot as usize].stays());
        let policy = self.spec.policy;
        staying.clone().count() >= policy.copies.into()
            && (!policy.mortal || staying.any(|slot| Some(slot) != self.taker()))
    }
}

impl Ledger {
    /// Orders the copies that an item lacks, and moves it on if it has them.
    pub(super) fn tend(&mut self, key: Key) {
        let Some(item) = self.items.get(&key) else { return };
        if item.needs_holders() && item.holders.is_empty() {
            if item.copying.is_empty() {
                self.end_repair(key);
                self.lose(key);
            }
            return;
        }
        let state = item.state;
        let safe = !item.needs_holders() || self.secure(key);
        match state {
            State::Staged(slot) if safe => self.protect(slot, key),
            State::Claimed(slot) if self.gather_inputs(key, slot) && self.may_run(key, slot, safe) => {
                self.run(key, slot);
            }
            _ => {}
        }
    }

    /// Says whether an item has its copies. Agents that are leaving then need not keep theirs.
    fn secure(&mut self, key: Key) -> bool {
        self.order_copies(key);
        let item = &self.items[&key];
        let stays = |slot: &Slot| self.member(*slot).stays();
        let everyone_holds =
            self.staying > 0 && item.holders.iter().copied().filter(stays).count() == self.staying;
        let safe = everyone_holds || item.is_safe_with(item.holders.iter().copied(), &self.members);
        let leavers: Vec<_> = item.holders.iter().copied().filter(|slot| safe && !stays(slot)).collect();
        if safe || item.copying.is_empty() {
            self.end_repair(key);
        }
        leavers.into_iter().for_each(|slot| self.remove_holder(key, slot));
        safe
    }

    pub(super) fn end_repair(&mut self, key: Key) {
        if self.repairs.remove(&key) && self.repairs.is_empty() {
            self.review_all();
        }
    }

    fn may_run(&self, key: Key, slot: Slot, safe: bool) -> bool {
        let task = &self.items[&key];
        // Running tasks is what makes room, so it does not wait for room.
        let all_are_full = || task.copying.is_empty() && self.ungreeted == 0;
        (!task.needs_holders() || task.holders.contains(&slot))
            && (safe || all_are_full())
            // While its last task could still be undone, an agent must not take the blame for another.
            && self.member(slot).batches.iter().all(|batch| batch.parent.is_none())
            // This task too may kill its agent, which may have the last copy of others.
            && self.repairs.is_empty()
    }

    /// Has a result sent to an agent, and says whether it is there.
    pub(super) fn bring(&mut self, key: Key, slot: Slot) -> bool {
        let result = &self.items[&key];
        if !result.holders.is_empty() && !result.holders_to_be().any(|holder| holder == slot) {
            self.order_copy(key, slot, true);
        }
        self.items[&key].holders.contains(&slot)
    }

    /// Drops the copy that a listener has read, unless the pool needs it.
    pub(super) fn spare(&mut self, key: Key, slot: Slot) {
        let Some(result) = self.items.get(&key) else { return };
        let others = result.holders.iter().copied().filter(|&holder| holder != slot);
        if result.is_safe_with(others, &self.members) {
            self.remove_holder(key, slot);
        }
    }

    fn order_copies(&mut self, key: Key) {
        let task = &self.items[&key];
        if let State::Reserved(slot) | State::Claimed(slot) = task.state
            && !task.holders_to_be().any(|holder| holder == slot)
            && (task.state == State::Claimed(slot) || !self.member(slot).full)
        {
            self.order_copy(key, slot, task.state == State::Claimed(slot));
        }
        while !self.items[&key].is_safe_with(self.items[&key].holders_to_be(), &self.members) {
            let Some(slot) = self.choose_holder(key) else {
                let task = self.items.get_mut(&key).expect("it is being tended");
                if !std::mem::replace(&mut task.starved, true) {
                    self.starved.push_back(key);
                }
                return;
            };
            self.next_holder = slot as usize + 1;
            self.order_copy(key, slot, false);
        }
    }

    /// The next agent in turn that has room, on another host if there is one. The coordinator is spared what
    /// another agent could take or serve, but a result goes to a listener in any case.
    fn choose_holder(&self, key: Key) -> Option<Slot> {
        let item = &self.items[&key];
        let is_able = |&slot: &Slot| {
            let member = self.member(slot);
            let has_room = key.is_result() || !member.full;
            member.stays() && member.greeted && has_room && !item.holders_to_be().any(|it| it == slot)
        };
        let is_near = |slot| {
            self.hosts.len() > 1
                && item.holders_to_be().any(|it| self.member(it).host == self.member(slot).host)
        };
        let mut listeners = self.listeners.iter().copied().take_while(|_| key.is_result());
        let in_turn = (self.next_holder..self.members.len()).chain(0..self.next_holder).map(|it| it as Slot);
        let able = in_turn.filter(is_able);
        let cost = |&slot: &Slot| (is_near(slot), slot as usize == self.most_senior);
        (listeners.find(|slot| is_able(slot) && !is_near(*slot)))
            .or_else(|| able.clone().find(|slot| cost(slot) == (false, false)))
            .or_else(|| able.min_by_key(cost))
    }

    fn order_copy(&mut self, key: Key, to: Slot, urgent: bool) {
        let coordinator = self.most_senior as Slot;
        let task = self.items.get_mut(&key).expect("it is being tended");
        let host_of = |slot: Slot| self.members[slot as usize].host;
        let cost = |&&slot: &&Slot| (slot == coordinator, host_of(slot) != host_of(to));
        let from = *task.holders.iter().min_by_key(cost).expect("it has a holder");
        task.copying.push((to, from));
        let len = task.spec.body.size();
        self.member_mut(to).incoming.insert(key);
        self.order(to, Order::Copy(Transfer { key, from: self.member(from).who, len, urgent }));
    }

    /// Says whether such a copy was under way.
    fn end_copy(&mut self, key: Key, to: Slot) -> bool {
        self.edit(key, |task| task.copying.retain(|&(slot, _)| slot != to));
        self.to_review.extend(key.is_result().then_some(to));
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
        self.to_review.extend(key.is_result().then_some(slot));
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
        while let Some(&(blocked, parent)) = self.blocked.range((slot, None)..).next()
            && blocked == slot
        {
            self.blocked.remove(&(slot, parent));
        }
        self.unblock(slot, None);
    }

    /// An agent refuses copies while its program waits to push.
    pub(super) fn unblock(&mut self, slot: Slot, parent: Option<Key>) {
        self.blocked.remove(&(slot, parent));
        if std::mem::take(&mut self.member_mut(slot).full) {
            self.retry_starved(2);
        }
    }

    /// Each copy that succeeds retries one more, so a little room is not met with a flood.
    pub(super) fn retry_starved(&mut self, most: usize) {
        for key in self.starved.drain(..most.min(self.starved.len())) {
            if let Some(task) = self.items.get_mut(&key) {
                task.starved = false;
                self.changed.insert(key);
            }
        }
    }

    /// Takes an agent that is gone out of every task, and ends the fetches that wait for it.
    pub(super) fn forget_holder(&mut self, gone: Slot) {
        if self.items.is_empty() {
            return;
        }
        let member = &self.members[gone as usize];
        self.repairs.extend(&member.held);
        for key in member.held.union(&member.incoming).copied().collect::<Vec<_>>() {
            self.edit(key, |task| {
                task.holders.retain(|&slot| slot != gone);
                task.copying.retain(|&(to, _)| to != gone);
            });
        }
        let fetches_from_it = |&(slot, member): &(Slot, &Member)| {
            member.incoming.iter().any(|key| self.items[key].copying.contains(&(slot, gone)))
        };
        for slot in self.present().filter(fetches_from_it).map(|(slot, _)| slot).collect::<Vec<_>>() {
            self.order(slot, Order::Forget(self.member(gone).who));
        }
    }
}
