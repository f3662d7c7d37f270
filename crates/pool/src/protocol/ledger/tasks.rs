//! A task's life. Its children and its result count together with its end, or not at all.

use super::Ledger;
use super::records::{Batch, Doing, Slot, State, Task};
use crate::protocol::orders::{Order, Spec};
use crate::task::Key;

/// After so many agents have died with a task or given it up, it has failed.
const ATTEMPTS: u8 = 3;

impl Ledger {
    pub(super) fn stage(&mut self, slot: Slot, tasks: &[(Key, Spec)], result: Option<Vec<u8>>) {
        let member = &mut self.members[slot as usize];
        let parent = match (member.doing, result) {
            (Doing::Running(key), Some(result)) => Some((key, result)),
            _ => None,
        };
        member.doing = Doing::OwnWork;
        for &(key, spec) in tasks {
            let (state, holders, copying) = (State::Staged(slot), vec![slot], Vec::new());
            let task = Task { spec, state, arrival: 0, holders, copying, starved: false, strikes: 0 };
            self.tasks.insert(key, task);
            member.held.insert(key);
            self.changed.insert(key);
        }
        let tasks: Vec<_> = tasks.iter().map(|&(key, _)| key).collect();
        let batch = Batch { parent, unprotected: tasks.iter().copied().collect(), tasks };
        if batch.tasks.is_empty() { self.commit(slot, batch) } else { member.batches.push(batch) }
    }

    /// Notes that a staged task has its copies.
    pub(super) fn protect(&mut self, slot: Slot, key: Key) {
        let batches = &mut self.member_mut(slot).batches;
        let is_last = |batch: &mut Batch| batch.unprotected.remove(&key) && batch.unprotected.is_empty();
        if let Some(place) = batches.iter_mut().position(is_last) {
            let batch = batches.remove(place);
            self.commit(slot, batch);
        }
    }

    pub(super) fn commit(&mut self, slot: Slot, batch: Batch) {
        for key in batch.tasks {
            self.arrivals += 1;
            let arrival = self.arrivals;
            self.edit(key, |task| (task.state, task.arrival) = (State::Queued, arrival));
        }
        if let Some((key, result)) = batch.parent {
            let id = self.remove_task(key);
            self.summary.done += 1;
            self.summary.results.extend((!result.is_empty()).then_some((id, result)));
        } else {
            self.order(slot, Order::Stored(true));
        }
        self.review_claim(slot);
    }

    pub(super) fn abort(&mut self, slot: Slot, batch: Batch) {
        for key in batch.tasks {
            self.remove_task(key);
        }
        match batch.parent {
            Some((key, _)) => self.requeue(key, true),
            None => self.order(slot, Order::Stored(false)),
        }
        self.review_claim(slot);
    }

    fn review_claim(&mut self, slot: Slot) {
        if let Doing::Claiming(key) = self.member(slot).doing {
            self.changed.insert(key);
        }
    }

    pub(super) fn give_back(&mut self, slot: Slot, blame: bool) {
        match std::mem::take(&mut self.member_mut(slot).doing) {
            Doing::Running(key) => self.requeue(key, blame),
            Doing::Claiming(key) => self.requeue(key, false),
            Doing::OwnWork | Doing::Waiting => {}
        }
    }

    fn requeue(&mut self, key: Key, blame: bool) {
        self.edit(key, |task| (task.state, task.strikes) = (State::Queued, task.strikes + u8::from(blame)));
        if self.tasks[&key].strikes >= ATTEMPTS {
            let id = self.remove_task(key);
            self.summary.failed.push(id);
        }
    }

    /// For a task that nobody holds.
    pub(super) fn lose(&mut self, key: Key) {
        match self.tasks[&key].state {
            // Its runner has the payload in hand.
            State::Running(_) => return,
            State::Staged(slot) => {
                let batches = &mut self.member_mut(slot).batches;
                let place = batches.iter().position(|batch| batch.tasks.contains(&key));
                let batch = batches.remove(place.expect("a staged task is in a batch"));
                return self.abort(slot, batch);
            }
            State::Queued => {}
            State::Reserved(slot) => self.unreserve(slot),
            State::Claimed(slot) => self.start_waiting(slot),
        }
        let id = self.remove_task(key);
        self.summary.lost.push(id);
    }

    /// Has every copy dropped, and gives the task's id.
    fn remove_task(&mut self, key: Key) -> u64 {
        self.edit(key, |task| task.state = State::Staged(0));
        let task = self.tasks.remove(&key).expect("the task was just edited");
        for slot in task.holders.into_iter().chain(task.copying.into_iter().map(|(to, _)| to)) {
            self.drop_copy(key, slot);
        }
        task.spec.id
    }
}
