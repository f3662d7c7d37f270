//! What the program asks of its agent, from any of its threads.

use std::sync::Arc;

use super::{Agent, Wait};
use crate::protocol::orders::{Blame, Card, Request, Spec};
use crate::task::{Body, Fate, INLINE_LIMIT, Key, Name, NewTask, Outcome, Payload, Task, Who};

#[derive(Debug, PartialEq, Eq)]
pub enum Pushed {
    /// With the ticket of the ledger's answer, if one was asked for.
    Accepted(Option<u64>),
    /// Try again once something has changed.
    Blocked,
    NoRoom,
    /// The agent is leaving, or no longer has the parent.
    Refused,
}

impl Agent {
    /// A child counts when its parent is finished.
    pub fn push(&mut self, task: &NewTask, name: Name, hand: Option<Key>, confirm: bool) -> Pushed {
        let is_out = self.is_leaving || self.summary.is_some() || !self.node.is_active();
        let parent = hand.and_then(|hand| self.hands.get(&hand)).map(|&(key, _)| key);
        if is_out || parent.is_some() != hand.is_some() {
            return Pushed::Refused;
        }
        let key = self.new_key(false);
        // The ledger will only count it.
        let body =
            if self.is_stopped { Some(Body::Inline(Arc::default())) } else { self.wrap(key, &task.payload) };
        if body.is_none() && self.blocked.get(&parent) != Some(&Wait::Hopeless) {
            return self.wait_for_room(parent);
        }
        self.unblock(parent);
        let Some(body) = body else { return Pushed::NoRoom };
        let (after, policy) = (task.after[..].into(), self.policy);
        let spec = Spec { id: task.id, priority: task.priority, body, after, name, policy };
        if let Some((_, children)) = hand.and_then(|hand| self.hands.get_mut(&hand)) {
            children.push((key, spec));
            return Pushed::Accepted(None);
        }
        let ticket = confirm.then(|| self.new_serial());
        self.node.request(Request::Commit { tasks: vec![(key, spec)], parent: None, ticket });
        Pushed::Accepted(ticket)
    }

    /// Gives nothing if there is no room.
    fn wrap(&mut self, key: Key, bytes: &Payload) -> Option<Body> {
        if bytes.len() <= INLINE_LIMIT {
            return Some(Body::Inline(bytes.clone()));
        }
        self.store.put(key, bytes, false).then_some(Body::Held { key, len: bytes.len() as u64 })
    }

    fn wait_for_room(&mut self, parent: Option<Key>) -> Pushed {
        if self.blocked.insert(parent, Wait::Reported) != Some(Wait::Reported) {
            self.node.request(Request::Blocked { parent, seen: self.node.orders_seen() });
        }
        Pushed::Blocked
    }

    fn unblock(&mut self, parent: Option<Key>) {
        if self.blocked.remove(&parent).is_some() {
            self.node.request(Request::Unblocked(parent));
            self.has_news = true;
        }
    }

    pub fn answer(&mut self, ticket: u64) -> Option<bool> {
        self.answers.remove(&ticket)
    }

    /// The tasks that the program has in hand, or waits for.
    pub fn busy_slots(&self) -> usize {
        self.asked + self.ready.len() + self.hands.len()
    }

    pub fn ask_for_task(&mut self) {
        self.asked += 1;
        if !self.is_leaving {
            self.node.request(Request::Next);
        }
    }

    /// The program gets a key for this turn alone, which is of no use if the task comes to this agent again.
    pub fn next_task(&mut self) -> Option<Task<Body>> {
        let (task, hand) = (self.ready.pop_front()?, self.new_key(false));
        self.hands.insert(hand, (task.key, Vec::new()));
        Some(Task { key: hand, ..task })
    }

    /// Gives nothing unless the program has that task in hand.
    pub fn children_of(&self, hand: Key) -> Option<Vec<Name>> {
        Some(self.hands.get(&hand)?.1.iter().map(|(_, child)| child.name).collect())
    }

    pub fn finish(&mut self, hand: Key, result: &Payload) {
        if let Some((key, tasks)) = self.hands.remove(&hand) {
            let result_key = self.new_key(true);
            let result = self.wrap(result_key, result).expect("a result always has room");
            self.unblock(Some(key));
            self.node.request(Request::Commit { tasks, parent: Some((key, result)), ticket: None });
        }
    }

    pub fn give_back(&mut self, hand: Key, blame: Option<Blame>) {
        if let Some((key, children)) = self.hands.remove(&hand) {
            children.into_iter().for_each(|(key, _)| self.store.remove(key));
            self.unblock(Some(key));
            self.node.request(Request::GiveBack(key, blame));
        }
    }

    /// If there is none and the program `will_wait` without limit, the agent counts as idle.
    pub fn next_outcome(&mut self, will_wait: bool) -> Option<Outcome<Body>> {
        if !std::mem::replace(&mut self.listens, true) {
            self.node.request(Request::Listen);
        }
        let empty = |id| Outcome { id, fate: Fate::Done(Body::Inline(Arc::default())), resumed: false };
        let outcome = self.empty_outcomes.pop_first().map(empty).or_else(|| self.outcomes.pop_front());
        let is_idle = outcome.is_none() && will_wait && (!self.holds_open || self.is_stopped);
        if is_idle && self.collected.replace(self.deliveries) != self.collected {
            self.node.request(Request::Collect(self.deliveries));
        }
        outcome
    }

    pub fn hold(&mut self, holds: bool) {
        (self.holds_open, self.has_news) = (holds, true);
        self.node.request(Request::Hold(holds));
    }

    /// Gives the ticket of the answer.
    pub fn cancel(&mut self, id: u64) -> u64 {
        let ticket = self.new_serial();
        self.node.request(Request::Cancel { id, ticket });
        ticket
    }

    pub fn stop(&mut self, fault: Option<String>) {
        (self.is_stopped, self.has_news) = (true, true);
        self.fault = self.fault.take().or(fault.clone());
        self.node.request(Request::Stop(fault));
    }

    /// If the ledger tells it to stay, `is_leaving` becomes false again.
    pub fn leave(&mut self) {
        if !std::mem::replace(&mut self.is_leaving, true) {
            self.has_news = true;
            self.asked += std::mem::take(&mut self.ready).len();
            while let Some((&key, _)) = self.hands.first_key_value() {
                self.give_back(key, None);
            }
            self.unblock(None);
            self.node.request(Request::Leave);
        }
    }

    /// Gives the ticket of the answer.
    pub fn admit(&mut self, joiners: Vec<(Who, Card)>) -> u64 {
        let ticket = self.new_serial();
        self.node.request(Request::Admit { joiners, ticket });
        ticket
    }

    /// On the coordinator, whether tasks wait for [`Self::start_more`].
    pub fn holds_agents_back(&self) -> bool {
        self.node.ledger().is_some_and(|ledger| ledger.holds_agents_back())
    }

    pub fn start_more(&mut self) {
        self.node.request(Request::StartMore);
    }

    pub fn watch(&mut self) {
        self.node.request(Request::Watch);
    }
}
