//! Who holds each payload. Fetching ahead, second copies and handing over are all one kind of copy.

use super::members::Member;
use super::tasks::{State, Task};
use super::{Ledger, Seat};
use crate::protocol::message::{Key, Order, Transfer, Who};

impl Task {
    fn taker(&self) -> Option<Seat> {
        match self.state {
            State::Reserved(seat) | State::Claimed(seat) | State::Running(seat) => Some(seat),
            State::Staged(_) | State::Queued => None,
        }
    }

    fn holders_to_be(&self) -> impl Iterator<Item = Seat> + Clone {
        self.holders.iter().copied().chain(self.copying.iter().map(|&(to, _)| to))
    }

    fn is_safe_with(&self, holders: impl Iterator<Item = Seat> + Clone, members: &[Member]) -> bool {
        let mut staying = holders.filter(|&seat| members[seat as usize].stays());
        let protection = self.spec.protection;
        staying.clone().count() >= protection.copies.into()
            && (!protection.rerun || staying.any(|seat| Some(seat) != self.taker()))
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
            staying.peek().is_some() && staying.all(|(seat, _)| task.holders.contains(&seat))
        };
        let safe = task.is_safe_with(task.holders.iter().copied(), &self.members) || everyone_holds();
        let state = task.state;
        if safe {
            let leavers = task.holders.iter().copied().filter(|&seat| !self.member(seat).stays());
            leavers.collect::<Vec<_>>().into_iter().for_each(|seat| self.remove_holder(key, seat));
        }
        match state {
            State::Staged(seat) if safe => self.protect(seat, key),
            State::Claimed(seat) if self.may_run(key, seat, safe) => self.run(key, seat),
            _ => {}
        }
    }

    fn may_run(&self, key: Key, seat: Seat, safe: bool) -> bool {
        let task = &self.tasks[&key];
        // Running tasks is what makes room, so it does not wait for room.
        let all_are_full =
            || task.copying.is_empty() && self.members.iter().all(|member| member.greeted || !member.stays());
        // While its last task could still be undone, an agent must not take the blame for another.
        task.holders.contains(&seat) && self.member(seat).batches.is_empty() && (safe || all_are_full())
    }

    fn order_copies(&mut self, key: Key) {
        let task = &self.tasks[&key];
        if let State::Reserved(seat) | State::Claimed(seat) = task.state
            && !task.holders_to_be().any(|holder| holder == seat)
            && (task.state == State::Claimed(seat) || !self.member(seat).full)
        {
            self.order_copy(key, seat);
        }
        while !self.tasks[&key].is_safe_with(self.tasks[&key].holders_to_be(), &self.members) {
            let Some(seat) = self.choose_holder(&self.tasks[&key]) else {
                let task = self.tasks.get_mut(&key).expect("it is being tended");
                if !std::mem::replace(&mut task.starved, true) {
                    self.starved.push_back(key);
                }
                return;
            };
            self.next_holder = seat as usize + 1;
            self.order_copy(key, seat);
        }
    }

    /// It is spared the payloads that another agent could take or serve.
    fn coordinator(&self) -> Option<Seat> {
        self.present().next().map(|(seat, _)| seat)
    }

    /// The next agent in turn that has room, on another host if there is one.
    fn choose_holder(&self, task: &Task) -> Option<Seat> {
        let in_turn = (self.next_holder..self.members.len()).chain(0..self.next_holder).map(|it| it as Seat);
        let able = in_turn.filter(|&seat| {
            let member = self.member(seat);
            member.stays() && member.greeted && !member.full && !task.holders_to_be().any(|it| it == seat)
        });
        let shares_host =
            |seat| task.holders_to_be().any(|it| self.member(it).host == self.member(seat).host);
        let coordinator = self.coordinator();
        able.min_by_key(|&seat| (shares_host(seat), Some(seat) == coordinator))
    }

    fn order_copy(&mut self, key: Key, to: Seat) {
        let coordinator = self.coordinator();
        let task = self.tasks.get_mut(&key).expect("it is being tended");
        let host_of = |seat: Seat| self.members[seat as usize].host;
        let cost = |&&seat: &&Seat| (Some(seat) == coordinator, host_of(seat) != host_of(to));
        let from = *task.holders.iter().min_by_key(cost).expect("it has a holder");
        task.copying.push((to, from));
        let (len, urgent) = (task.spec.len, task.state == State::Claimed(to));
        self.member_mut(to).incoming.insert(key);
        self.order(to, Order::Copy(Transfer { key, from: self.member(from).who, len, urgent }));
    }

    /// Says whether such a copy was under way.
    fn end_copy(&mut self, key: Key, to: Seat) -> bool {
        self.edit(key, |task| task.copying.retain(|&(seat, _)| seat != to));
        self.member_mut(to).incoming.remove(&key)
    }

    pub(super) fn add_holder(&mut self, key: Key, seat: Seat) {
        if self.end_copy(key, seat) {
            self.edit(key, |task| task.holders.push(seat));
            self.member_mut(seat).held.insert(key);
            self.retry_starved(1);
        }
    }

    pub(super) fn miss(&mut self, key: Key, seat: Seat, from: Who) {
        self.end_copy(key, seat);
        if let Some(holder) = self.seat_of(from).filter(|&holder| self.member(holder).held.contains(&key)) {
            self.remove_holder(key, holder);
        }
    }

    pub(super) fn refuse(&mut self, key: Key, seat: Seat, seen: u64) {
        self.end_copy(key, seat);
        let member = self.member_mut(seat);
        member.full = seen >= member.last_drop;
    }

    fn remove_holder(&mut self, key: Key, seat: Seat) {
        self.edit(key, |task| task.holders.retain(|&holder| holder != seat));
        self.drop_copy(key, seat);
    }

    pub(super) fn drop_copy(&mut self, key: Key, seat: Seat) {
        self.order(seat, Order::Drop(key));
        let member = self.member_mut(seat);
        member.held.remove(&key);
        member.incoming.remove(&key);
        member.last_drop = member.orders_given();
        self.make_room(seat);
    }

    pub(super) fn make_room(&mut self, seat: Seat) {
        let member = self.member_mut(seat);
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
    pub(super) fn forget_holder(&mut self, gone: Seat) {
        let member = self.member(gone);
        for key in member.held.union(&member.incoming).copied().collect::<Vec<_>>() {
            self.edit(key, |task| {
                task.holders.retain(|&seat| seat != gone);
                task.copying.retain(|&(to, _)| to != gone);
            });
        }
        let fetches_from_it = |&(seat, member): &(Seat, &Member)| {
            member.incoming.iter().any(|key| self.tasks[key].copying.contains(&(seat, gone)))
        };
        for seat in self.present().filter(fetches_from_it).map(|(seat, _)| seat).collect::<Vec<_>>() {
            self.order(seat, Order::Forget(self.member(gone).who));
        }
    }
}
