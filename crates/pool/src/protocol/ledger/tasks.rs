//! A task's life. Its children and its result count together with its end, or not at all.

use super::Ledger;
use super::records::{Batch, Item, Slot, State};
use crate::protocol::orders::{Blame, Order, Policy, Spec};
use crate::task::{Body, Fate, Key, Name};

impl Ledger {
    pub(super) fn stage(
        &mut self,
        slot: Slot,
        tasks: &[(Key, Spec)],
        parent: &Option<(Key, Body)>,
        ticket: Option<u64>,
    ) {
        tasks.iter().for_each(|(_, spec)| self.check_root(spec));
        let mut specs = tasks.to_vec();
        if let Some((parent, result)) = parent {
            self.member_mut(slot).let_go(*parent);
            specs.extend(result.key().map(|key| (key, self.spec_of_result(*parent, result))));
        }
        let (items, unprotected) = Default::default();
        let mut batch = Batch { parent: parent.clone(), items, unprotected, ticket };
        for (key, spec) in specs {
            if spec.body.key().is_some() {
                self.member_mut(slot).held.insert(key);
                self.changed.insert(key);
                batch.unprotected.insert(key);
            }
            if !key.is_result() {
                self.open += 1;
                self.by_id.iter_mut().for_each(|by_id| by_id.extend([(spec.id, key)]));
            }
            self.items.insert(key, Box::new(Item::staged(spec, slot)));
            batch.items.push(key);
        }
        if batch.unprotected.is_empty() {
            self.commit(slot, batch);
        } else {
            self.member_mut(slot).batches.push_back(batch);
        }
    }

    /// A journal would take two roots of one id for one task, and lose the other on resuming.
    fn check_root(&mut self, spec: &Spec) {
        if self.resumption.is_some() && spec.name == Name::ROOT && !self.roots.insert(spec.id) {
            self.stop(Some(format!(
                "the pool has stopped, as task {} has been pushed twice; with a journal, each task that is \
                 pushed outside any other needs an id of its own, so change the ids and name a new folder",
                spec.id
            )));
        }
    }

    /// Its task cannot run again, so a result has two holders wherever agents can die.
    fn spec_of_result(&self, task: Key, result: &Body) -> Spec {
        let Spec { id, name, policy, .. } = self.items[&task].spec;
        let policy = Policy { copies: 1 + u8::from(policy.mortal), ..policy };
        Spec { id, priority: 0, body: result.clone(), after: Box::default(), name, policy }
    }

    /// Notes that a staged item has its copies.
    pub(super) fn protect(&mut self, slot: Slot, key: Key) {
        let batches = &mut self.member_mut(slot).batches;
        if let Some(place) = batches.iter_mut().position(|batch| batch.unprotected.remove(&key))
            && batches[place].unprotected.is_empty()
            && let Some(batch) = batches.remove(place)
        {
            self.commit(slot, batch);
        }
    }

    pub(super) fn commit(&mut self, slot: Slot, batch: Batch) {
        for key in batch.items {
            match key.is_result() {
                true => self.edit(key, |result| result.state = State::Result),
                false => self.await_inputs(key),
            }
        }
        if let Some((key, result)) = batch.parent {
            self.end_task(key, Fate::Done(result));
        }
        batch.ticket.into_iter().for_each(|ticket| self.order(slot, Order::Answer { ticket, yes: true }));
        self.to_review.insert(slot);
    }

    pub(super) fn enqueue(&mut self, key: Key) {
        const MIDDLE: u64 = 1 << 48;
        self.arrivals += 1;
        let number = self.arrivals;
        self.edit(key, |task| {
            task.state = State::Queued;
            task.arrival = if task.spec.policy.fifo { MIDDLE - number } else { MIDDLE + number };
        });
    }

    /// A pusher that does not wait to hear of this takes its tasks for pushed, so they are lost.
    pub(super) fn abort(&mut self, slot: Slot, batch: Batch, blame: Blame) {
        for key in batch.items {
            match (&batch.parent, batch.ticket) {
                (None, None) => self.end_task(key, Fate::Lost),
                _ => drop(self.remove_item(key)),
            }
        }
        batch.parent.into_iter().for_each(|(key, _)| self.requeue(key, Some(blame.clone())));
        batch.ticket.into_iter().for_each(|ticket| self.order(slot, Order::Answer { ticket, yes: false }));
        self.to_review.insert(slot);
    }

    pub(super) fn give_back(&mut self, slot: Slot, key: Key, blame: Option<Blame>) {
        if self.member_mut(slot).let_go(key) {
            self.requeue(key, blame);
        }
    }

    fn requeue(&mut self, key: Key, blame: Option<Blame>) {
        self.edit(key, |task| {
            task.state = State::Queued;
            task.strikes += u8::from(blame.is_some());
        });
        let task = &self.items[&key];
        match blame {
            Some(Blame { reason, may_retry })
                if !may_retry || (task.strikes >= task.spec.policy.attempts && !self.summary.stopped) =>
            {
                self.end_task(key, Fate::Failed(reason));
            }
            _ if self.summary.stopped => self.discard(key),
            _ => {}
        }
    }

    /// For an item that nobody holds.
    pub(super) fn lose(&mut self, key: Key) {
        match self.items[&key].state {
            // Its runner has the payload in hand.
            State::Running(_) => {}
            State::Staged(slot) => {
                let batches = &mut self.member_mut(slot).batches;
                let place = batches.iter().position(|batch| batch.items.contains(&key));
                let batch = place.and_then(|it| batches.remove(it)).expect("a staged item is in a batch");
                let reason = "a child or its result could not be read back from the spill folder".to_owned();
                self.abort(slot, batch, Blame { reason, may_retry: true });
            }
            State::Result => self.lose_result(key),
            _ => self.end_task(key, Fate::Lost),
        }
    }

    /// Whether the task is in the pool, and nobody has begun it.
    pub(super) fn is_pending(&self, key: Key) -> bool {
        !matches!(self.items[&key].state, State::Staged(_) | State::Running(_) | State::Result)
    }

    pub(super) fn cancel(&mut self, id: u64) -> bool {
        self.catch_up();
        let tasks = self.items.iter().filter(|(key, _)| !key.is_result());
        let by_id = self.by_id.get_or_insert_with(|| tasks.map(|(&key, it)| (it.spec.id, key)).collect());
        let namesakes = by_id.range((id, Key::default())..).take_while(|(other, _)| *other == id);
        let mut keys: Vec<_> = namesakes.map(|&(_, key)| key).collect();
        keys.retain(|&key| self.is_pending(key));
        keys.iter().for_each(|&key| self.end_task(key, Fate::Cancelled));
        !keys.is_empty()
    }

    /// For a task of a pool that has been stopped.
    pub(super) fn discard(&mut self, key: Key) {
        self.remove_item(key);
        self.summary.cancelled += 1;
    }

    /// Frees its taker, and has every copy dropped.
    pub(super) fn remove_item(&mut self, key: Key) -> Spec {
        match self.items[&key].state {
            State::Reserved(slot) => self.unreserve(slot),
            State::Claimed(slot) => {
                self.member_mut(slot).let_go(key);
                self.start_waiting(slot);
            }
            _ => {}
        }
        self.edit(key, |item| item.state = State::Staged(0));
        let item = self.items.remove(&key).expect("the item was just edited");
        self.end_repair(key);
        if !key.is_result() {
            self.open -= 1;
            self.by_id.as_mut().map(|by_id| by_id.remove(&(item.spec.id, key)));
            self.forget_inputs(key, &item);
        }
        item.holders_to_be().for_each(|slot| self.drop_copy(key, slot));
        item.spec
    }
}
