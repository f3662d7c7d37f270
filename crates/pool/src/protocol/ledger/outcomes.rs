//! What becomes of a task's outcome: it goes to the listeners and to the tasks that wait for it, and is
//! kept for those that come later. A result stays with its holders while any of these names it.

use std::sync::Arc;

use super::Ledger;
use super::records::{Item, Slot, State};
use crate::protocol::orders::{Order, Resumption};
use crate::task::{Body, Fate, Key, Outcome};

fn result_of(fate: &Fate<Body>) -> Option<Key> {
    if let Fate::Done(body) = fate { body.key() } else { None }
}

impl Ledger {
    pub(super) fn resume(&mut self, resumption: &Arc<Resumption>, results: &[(u64, Body)]) {
        self.resumption = Some(resumption.clone());
        self.summary.done = resumption.done;
        for (id, body) in results {
            self.keep(Outcome { id: *id, fate: Fate::Done(body.clone()), resumed: true });
        }
    }

    pub(super) fn end_task(&mut self, key: Key, fate: Fate<Body>) {
        let spec = self.remove_item(key);
        match &fate {
            Fate::Done(_) => self.summary.done += 1,
            Fate::Failed(reason) => {
                self.summary.failed.push(spec.id);
                self.summary.reasons.push(reason.clone());
            }
            Fate::Lost => self.summary.lost.push(spec.id),
            Fate::Cancelled => self.summary.cancelled += 1,
        }
        self.news.push_back((Outcome { id: spec.id, fate, resumed: false }, spec.policy.keep_result));
    }

    pub(super) fn pass_on(&mut self, outcome: Outcome<Body>, keep: bool) {
        // An agent that has not greeted may turn out to be a listener.
        let (keep, result) = (keep || self.ungreeted > 0, result_of(&outcome.fate));
        if !keep {
            self.wake_late_listeners();
        }
        for slot in self.listeners.iter().copied().collect::<Vec<_>>() {
            self.owe(slot, outcome.clone());
        }
        while let Some(&(id, key, place)) = self.awaited.range((outcome.id, Key::default(), 0)..).next()
            && id == outcome.id
        {
            self.awaited.remove(&(id, key, place));
            self.give_input(key, place, outcome.fate.clone());
        }
        if keep { self.keep(outcome) } else { self.stop_using(result) }
    }

    fn keep(&mut self, outcome: Outcome<Body>) {
        let is_empty = matches!(&outcome.fate, Fate::Done(body) if body.size() == 0);
        if !(is_empty && !outcome.resumed && self.empty.insert(outcome.id)) {
            self.kept_by_id.entry(outcome.id).or_insert(self.kept.len());
            self.kept.push(outcome);
        }
    }

    fn start_using(&mut self, result: Option<Key>) {
        if let Some(result) = result.and_then(|key| self.items.get_mut(&key)) {
            result.uses += 1;
        }
    }

    fn stop_using(&mut self, result: Option<Key>) {
        if let Some(key) = result
            && let Some(result) = self.items.get_mut(&key)
        {
            result.uses -= 1;
            if result.uses == 0 {
                self.remove_item(key);
            }
        }
    }

    /// Whatever names the result finds out when it next looks for it.
    pub(super) fn lose_result(&mut self, key: Key) {
        let id = self.remove_item(key).id;
        self.summary.done -= 1;
        self.summary.lost.push(id);
        self.review_all();
    }

    pub(super) fn review_all(&mut self) {
        self.to_review.extend(self.slots_where(|it| !it.hands.is_empty() || !it.owed.is_empty()));
    }

    /// Queues a new task, or has it wait for the results that it lacks.
    pub(super) fn await_inputs(&mut self, key: Key) {
        let after = self.items[&key].spec.after.clone();
        if self.summary.stopped {
            return self.discard(key);
        } else if after.is_empty() {
            return self.enqueue(key);
        }
        self.edit(key, |task| task.state = State::Awaiting);
        for (place, id) in (0..).zip(after) {
            let kept = self.kept_by_id.get(&id).map(|&index| self.kept[index].fate.clone());
            let empty = || self.empty.contains(id).then(|| Fate::Done(Body::Inline(Arc::default())));
            match kept.or_else(empty) {
                _ if !self.items.contains_key(&key) => return,
                Some(fate) => self.give_input(key, place, fate),
                None => self.awaited.extend([(id, key, place)]),
            }
        }
    }

    fn give_input(&mut self, key: Key, place: u32, fate: Fate<Body>) {
        let Fate::Done(body) = fate else { return self.fail_for_input(key, place as usize, &fate) };
        self.start_using(body.key());
        let task = self.items.get_mut(&key).expect("it awaits this input");
        task.inputs[place as usize] = Some(body);
        task.missing -= 1;
        if task.missing == 0 {
            self.enqueue(key);
        }
    }

    fn fail_for_input(&mut self, key: Key, place: usize, fate: &Fate<Body>) {
        let id = self.items[&key].spec.after[place];
        let fate = match fate {
            Fate::Cancelled => Fate::Cancelled,
            Fate::Lost => Fate::Failed(format!("it needs the result of task {id}, which was lost")),
            _ => Fate::Failed(format!("it needs the result of task {id}, which has failed")),
        };
        self.end_task(key, fate);
    }

    /// For when nothing is left that could give their results.
    pub(super) fn fail_the_awaiting(&mut self) {
        while let Some(&(id, key, _)) = self.awaited.first() {
            let reason = format!(
                "it needs the result of task {id}, which was never pushed, was not kept, or waits in its turn"
            );
            self.end_task(key, Fate::Failed(reason));
        }
    }

    pub(super) fn forget_inputs(&mut self, key: Key, task: &Item) {
        for ((place, &id), input) in (0..).zip(&task.spec.after).zip(&task.inputs) {
            self.awaited.remove(&(id, key, place));
            self.stop_using(input.as_ref().and_then(Body::key));
        }
    }

    /// Has a claimed task's inputs sent to its taker, and says whether all are there. If one is lost, the
    /// task fails.
    pub(super) fn gather_inputs(&mut self, key: Key, slot: Slot) -> bool {
        let results = self.items[&key].inputs.iter().map(|input| input.as_ref().and_then(Body::key));
        let results: Vec<_> = results.enumerate().filter_map(|(place, it)| Some((place, it?))).collect();
        if let Some(&(place, _)) = results.iter().find(|(_, result)| !self.items.contains_key(result)) {
            self.fail_for_input(key, place, &Fate::Lost);
            return false;
        }
        results.into_iter().filter(|&(_, result)| !self.bring(result, slot)).count() == 0
    }

    pub(super) fn listen(&mut self, slot: Slot) {
        if self.late_listeners.remove(&slot) {
            self.listeners.insert(slot);
            if !self.empty.is_empty() {
                self.give(slot, Order::DeliverEmpty(self.empty.clone()));
            }
            (0..self.kept.len()).for_each(|index| self.owe(slot, self.kept[index].clone()));
        }
    }

    pub(super) fn wake_late_listeners(&mut self) {
        while let Some(&slot) = self.late_listeners.first() {
            self.listen(slot);
        }
    }

    pub(super) fn stop_listening(&mut self, slot: Slot) {
        self.listeners.remove(&slot);
        self.late_listeners.remove(&slot);
        while let Some(outcome) = self.member_mut(slot).owed.pop_front() {
            self.stop_using(result_of(&outcome.fate));
        }
    }

    fn owe(&mut self, slot: Slot, outcome: Outcome<Body>) {
        let result = result_of(&outcome.fate).filter(|key| self.items.contains_key(key));
        self.start_using(result);
        if let Some(key) = result.filter(|_| self.member(slot).stays()) {
            self.bring(key, slot);
        }
        self.member_mut(slot).owed.push_back(outcome);
        self.to_review.insert(slot);
    }

    /// Gives a listener its outcomes in order, as far as it has their results. One that is leaving gets
    /// them only if it is told to stay.
    pub(super) fn deliver(&mut self, slot: Slot) {
        while self.member(slot).stays()
            && let Some(mut outcome) = self.member_mut(slot).owed.pop_front()
        {
            let result = result_of(&outcome.fate);
            match result {
                Some(key) if !self.items.contains_key(&key) => outcome.fate = Fate::Lost,
                Some(key) if !self.bring(key, slot) => return self.member_mut(slot).owed.push_front(outcome),
                _ => {}
            }
            self.give(slot, Order::Deliver(outcome));
            self.stop_using(result);
            result.into_iter().for_each(|key| self.spare(key, slot));
        }
    }

    fn give(&mut self, slot: Slot, delivery: Order) {
        let member = self.member_mut(slot);
        (member.deliveries, member.collects) = (member.deliveries + 1, false);
        self.order(slot, delivery);
    }
}
