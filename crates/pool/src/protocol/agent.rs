//! One agent: it holds, serves and fetches payloads, and speaks for its program. No call blocks.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::message::{Effect, Message};
use super::node::Node;
use super::orders::{Card, Greeting, Order, Protection, Request, Spec, Transfer};
use crate::store::Store;
use crate::task::{Key, Payload, Who};
use crate::{Progress, Summary, Task, Traffic};

/// Fetches that nobody waits for, at one time. Their bytes are outside the budget until they arrive.
const BACKGROUND_FETCHES: usize = 2;
const TICKETS: u32 = 1 << 30;

/// What the program has waited for.
pub enum Answer {
    Task(Task),
    Stored(bool),
    NoRoom,
    Admitted(bool),
    Stay,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Pushed {
    /// It counts when the running task is finished.
    Child,
    /// [`Answer::Stored`] follows.
    Sent,
    /// Try again once something has changed, unless [`Answer::NoRoom`] comes.
    Blocked,
}

pub struct Agent {
    me: Who,
    pub node: Node,
    pub store: Store,
    protection: Protection,
    pushed: u64,
    /// The running task's children.
    children: Option<Vec<(Key, Spec)>>,
    /// While the program waits for room: whether the ledger's knowledge of that is up to date.
    blocked: Option<bool>,
    to_fetch: VecDeque<Transfer>,
    fetching: BTreeMap<u32, Transfer>,
    next_ticket: u32,
    to_serve: VecDeque<(Who, u32, Key)>,
    reported: Option<(Progress, usize)>,
    pub traffic: Traffic,
    pub answer: Option<Answer>,
    pub summary: Option<Arc<Summary>>,
}

impl Agent {
    pub fn new(me: Who, founders: &[Who], greeting: Greeting, protection: Protection, store: Store) -> Self {
        let mut node = Node::new(me, founders);
        node.request(Request::Hello(greeting));
        Self {
            me,
            node,
            store,
            protection,
            pushed: 0,
            children: None,
            blocked: None,
            to_fetch: VecDeque::new(),
            fetching: BTreeMap::new(),
            next_ticket: 0,
            to_serve: VecDeque::new(),
            reported: None,
            traffic: Traffic::default(),
            answer: None,
            summary: None,
        }
    }

    pub fn push(&mut self, id: u64, priority: i32, payload: &Payload) -> Pushed {
        let key = Key { serial: self.pushed, pusher: self.me };
        if !self.store.put(key, payload, false) {
            if self.blocked.replace(true) != Some(true) {
                self.node.request(Request::Blocked { seen: self.node.orders_seen() });
            }
            return Pushed::Blocked;
        }
        self.stop_pushing();
        self.pushed += 1;
        let task = (key, Spec { id, priority, len: payload.len() as u64, protection: self.protection });
        if let Some(children) = &mut self.children {
            children.push(task);
            return Pushed::Child;
        }
        self.node.request(Request::Commit { tasks: vec![task], result: None });
        Pushed::Sent
    }

    /// Ends the wait for room.
    pub fn stop_pushing(&mut self) {
        if self.blocked.take().is_some() {
            self.answer = None;
            self.node.request(Request::Unblocked);
        }
    }

    /// Whether a program that waits should look again.
    pub fn has_news(&self) -> bool {
        self.answer.is_some() || self.blocked == Some(false)
    }

    pub fn warn(&mut self, text: &str) {
        self.node.effects.push(Effect::Warn(text.to_owned()));
    }

    pub fn has_task(&self) -> bool {
        self.children.is_some()
    }

    pub fn ask_for_task(&mut self) {
        self.node.request(Request::Next);
    }

    pub fn finish(&mut self, result: Vec<u8>) {
        if let Some(tasks) = self.children.take() {
            self.node.request(Request::Commit { tasks, result: Some(result) });
        }
    }

    pub fn give_back(&mut self, blame: bool) {
        if let Some(children) = self.children.take() {
            children.into_iter().for_each(|(key, _)| self.store.remove(key));
            self.node.request(Request::GiveBack { blame });
        }
    }

    pub fn leave(&mut self) {
        self.give_back(false);
        self.node.request(Request::Leave);
    }

    pub fn admit(&mut self, joiners: Vec<(Who, Card)>) {
        self.node.request(Request::Admit(joiners));
    }

    pub fn watch(&mut self) {
        self.node.request(Request::Watch);
    }

    pub fn receive(&mut self, from: Who, message: Message) {
        match self.node.receive(from, message) {
            Some(Message::Fetch { key, ticket }) => self.to_serve.push_back((from, ticket, key)),
            Some(Message::Absent { ticket }) => {
                if let Some(Transfer { key, from, .. }) = self.fetching.remove(&ticket) {
                    self.node.request(Request::Missed { key, from });
                }
            }
            _ => {}
        }
        while let Some(order) = self.node.next_order() {
            self.obey(order);
        }
    }

    pub fn receive_payload(&mut self, ticket: u32, payload: Payload) {
        self.traffic.fetched += payload.len() as u64;
        let Some(Transfer { key, urgent, .. }) = self.fetching.remove(&ticket) else { return };
        let kept = self.store.put(key, &payload, urgent);
        let seen = self.node.orders_seen();
        self.node.request(if kept { Request::Holds(key) } else { Request::Refused { key, seen } });
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Copy(transfer) if transfer.urgent => self.to_fetch.push_front(transfer),
            Order::Copy(transfer) => self.to_fetch.push_back(transfer),
            Order::Drop(key) => {
                self.store.remove(key);
                self.to_fetch.retain(|transfer| transfer.key != key);
                self.fetching.retain(|_, transfer| transfer.key != key);
                self.blocked = self.blocked.map(|_| false);
            }
            Order::Run { key, id, priority } => self.start(key, id, priority),
            Order::Stored(stored) => self.answer = Some(Answer::Stored(stored)),
            Order::ShortOfCopies => self.warn(
                "no agent of the task pool has room for a second copy, so some tasks have one for now; \
                 raise the pool's memory or spill limit",
            ),
            Order::NoRoom if self.blocked.is_some() => self.answer = Some(Answer::NoRoom),
            Order::NoRoom => {}
            Order::Meet(who, card) => self.node.effects.push(Effect::Meet(who, card)),
            Order::Forget(who) => self.node.lose(who),
            Order::Admitted(admitted) => self.answer = Some(Answer::Admitted(admitted)),
            Order::Stay => self.answer = Some(Answer::Stay),
            Order::End(summary) => {
                // A program that never reads the summary must not take the work for done.
                let (failed, lost) = (summary.failed.len(), summary.lost.len());
                if failed + lost > 0 && self.node.ledger().is_some() {
                    self.warn(&format!(
                        "a task pool has ended with tasks undone: {failed} failed three times, and {lost} were \
                         lost with their holders; its summary has their ids"
                    ));
                }
                self.summary = Some(summary);
            }
            Order::Release => self.node.retire(),
        }
    }

    fn start(&mut self, key: Key, id: u64, priority: i32) {
        if let Some(payload) = self.store.get(key) {
            self.children = Some(Vec::new());
            self.answer = Some(Answer::Task(Task { id, priority, payload }));
        } else {
            self.node.request(Request::Missed { key, from: self.me });
            self.node.request(Request::GiveBack { blame: false });
            self.ask_for_task();
        }
    }

    fn fetch(&mut self) {
        let orphans: Vec<_> = self.fetching.iter().filter(|(_, it)| self.node.is_down(it.from)).collect();
        for ticket in orphans.into_iter().map(|(&ticket, _)| ticket).collect::<Vec<_>>() {
            self.fetching.remove(&ticket).into_iter().for_each(|transfer| self.to_fetch.push_front(transfer));
        }
        while let Some(&transfer) = self.to_fetch.front() {
            let Transfer { key, from, len, urgent } = transfer;
            if self.node.is_down(from) {
                self.node.request(Request::Missed { key, from });
            } else if !urgent && (self.blocked.is_some() || !self.store.has_room(len)) {
                self.node.request(Request::Refused { key, seen: self.node.orders_seen() });
            } else if urgent || self.fetching.len() < BACKGROUND_FETCHES {
                self.next_ticket = (self.next_ticket + 1) % TICKETS;
                self.fetching.insert(self.next_ticket, transfer);
                self.node.send(from, Message::Fetch { key, ticket: self.next_ticket });
            } else {
                return;
            }
            self.to_fetch.pop_front();
        }
    }

    /// The next payload that another agent has asked for, with its ticket.
    pub fn next_to_serve(&mut self) -> Option<(Who, u32, Payload)> {
        while let Some((to, ticket, key)) = self.to_serve.pop_front() {
            if let Some(payload) = self.store.get(key) {
                self.traffic.served += payload.len() as u64;
                return Some((to, ticket, payload));
            }
            self.node.send(to, Message::Absent { ticket });
        }
        None
    }

    /// On the coordinator, tells the watchers of any progress since the last call.
    pub fn report_progress(&mut self) {
        let Some(ledger) = self.node.ledger().filter(|ledger| !ledger.has_ended()) else { return };
        let (progress, watchers): (_, Vec<_>) = (ledger.progress(), ledger.watchers().collect());
        if self.reported.replace((progress, watchers.len())) != self.reported {
            watchers.into_iter().for_each(|who| self.node.send(who, Message::Progress(progress)));
        }
    }

    /// Does all that can be done without another agent, and gives what the world must do.
    pub fn flush(&mut self) -> Vec<Effect> {
        let mut effects = Vec::new();
        loop {
            if self.node.is_active() {
                self.fetch();
            }
            self.node.flush();
            if self.node.effects.is_empty() {
                return effects;
            }
            for effect in std::mem::take(&mut self.node.effects) {
                match effect {
                    Effect::Send(to, message) if to == self.me => self.receive(to, message),
                    effect => effects.push(effect),
                }
            }
        }
    }
}
