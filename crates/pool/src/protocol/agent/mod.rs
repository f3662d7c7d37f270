//! One agent: it holds, serves and fetches payloads, and speaks for its program. No call blocks.

mod calls;
mod transfers;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::message::{Effect, Message};
use super::node::Node;
use super::orders::{Greeting, Order, Policy, Request, Resumption, Spec, Transfer};
use crate::ids::Ids;
use crate::journal::Replay;
use crate::store::Store;
use crate::task::{Body, Fate, Key, Outcome, Task, Who};
use crate::{Progress, Summary, Traffic};
pub use calls::Pushed;

type Children = Vec<(Key, Spec)>;

/// How far a push that waits for room has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wait {
    Reported,
    /// Something has been dropped since.
    Stale,
    Hopeless,
}

pub struct Agent {
    me: Who,
    pub node: Node,
    pub store: Store,
    policy: Policy,
    /// Counts its keys and tickets.
    serial: u64,
    /// How many tasks it has asked the ledger for, and those that have come.
    asked: usize,
    ready: VecDeque<Task<Body>>,
    /// The ledger's key and the children of each task that the program has in hand.
    hands: BTreeMap<Key, (Key, Children)>,
    /// Pushes that wait for room, by the task that they are in.
    blocked: BTreeMap<Option<Key>, Wait>,
    answers: BTreeMap<u64, bool>,
    pub outcomes: VecDeque<Outcome<Body>>,
    empty_outcomes: Ids,
    /// How many deliveries have come, and at how many the ledger was told that the program waits for more.
    deliveries: u64,
    collected: Option<u64>,
    listens: bool,
    holds_open: bool,
    pub is_leaving: bool,
    pub is_stopped: bool,
    pub fault: Option<String>,
    pub resumption: Option<(Arc<Resumption>, u32)>,
    pub summary: Option<Arc<Summary>>,
    /// Whether a program that waits should look again.
    pub has_news: bool,
    to_fetch: VecDeque<Transfer>,
    fetching: BTreeMap<u32, Transfer>,
    next_ticket: u32,
    to_serve: VecDeque<(Who, u32, Key)>,
    reported: Option<(Progress, usize)>,
    pub traffic: Traffic,
}

impl Agent {
    pub fn new(me: Who, founders: &[Who], policy: Policy, store: Store) -> Self {
        Self {
            me,
            node: Node::new(me, founders, policy.mortal),
            store,
            policy,
            serial: 0,
            asked: 0,
            ready: VecDeque::new(),
            hands: BTreeMap::new(),
            blocked: BTreeMap::new(),
            answers: BTreeMap::new(),
            outcomes: VecDeque::new(),
            empty_outcomes: Ids::default(),
            deliveries: 0,
            collected: None,
            listens: false,
            holds_open: false,
            is_leaving: false,
            is_stopped: false,
            fault: None,
            resumption: None,
            summary: None,
            has_news: false,
            to_fetch: VecDeque::new(),
            fetching: BTreeMap::new(),
            next_ticket: 0,
            to_serve: VecDeque::new(),
            reported: None,
            traffic: Traffic::default(),
        }
    }

    /// For the first founder, before it greets: starts the pool from where a journal has left it.
    pub fn resume(&mut self, run: u32, Replay { roots, done, pending }: Replay) {
        let resumption = Arc::new(Resumption { run, roots, done: done.len() as u64 });
        self.node.request(Request::Resume(resumption, done));
        let mut tasks = Vec::new();
        for task in pending {
            let (body, after, policy) = (task.payload, task.after.into(), self.policy);
            let spec = Spec { id: task.id, priority: task.priority, body, after, name: task.name, policy };
            tasks.push((self.new_key(false), spec));
        }
        self.node.request(Request::Commit { tasks, parent: None, ticket: None });
    }

    /// The first founder's requests so far become the ledger's first entry.
    pub fn greet(&mut self, greeting: Greeting) {
        self.node.request(Request::Hello(greeting));
        self.node.flush();
    }

    fn new_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn new_key(&mut self, is_result: bool) -> Key {
        Key::new(self.me, self.new_serial(), is_result)
    }

    pub fn warn(&mut self, text: &str) {
        self.node.effects.push(Effect::Warn(text.to_owned()));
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

    fn obey(&mut self, order: Order) {
        self.has_news |= match order {
            Order::Drop(_) => !self.blocked.is_empty(),
            Order::Copy(_) | Order::Meet(..) | Order::Forget(_) | Order::End(_) | Order::Release => false,
            _ => true,
        };
        match order {
            Order::Journal(resumption, slot) => self.resumption = Some((resumption, slot)),
            // Results are delivered in the order in which they were sent for.
            Order::Copy(it) if it.urgent && !it.key.is_result() => self.to_fetch.push_front(it),
            Order::Copy(transfer) => self.to_fetch.push_back(transfer),
            Order::Drop(key) => {
                self.store.remove(key);
                self.to_fetch.retain(|transfer| transfer.key != key);
                self.fetching.retain(|_, transfer| transfer.key != key);
                self.blocked.values_mut().for_each(|wait| *wait = Wait::Stale);
            }
            // The ledger has taken it back by now.
            Order::Run(_) if self.is_leaving => {}
            Order::Run(task) => self.start(*task),
            Order::Deliver(mut outcome) => {
                if let Fate::Done(result) = outcome.fate {
                    let unreadable =
                        |_| Fate::Failed("its result cannot be read from the spill folder".into());
                    outcome.fate = self.open(result).map_or_else(unreadable, Fate::Done);
                }
                self.outcomes.push_back(outcome);
                self.deliveries += 1;
            }
            Order::DeliverEmpty(ids) => (self.empty_outcomes, self.deliveries) = (ids, self.deliveries + 1),
            Order::Answer { ticket, yes } => self.answers.extend([(ticket, yes)]),
            Order::ShortOfCopies => self.warn(
                "no agent of the task pool has room for a second copy, so some tasks have one for now; \
                 raise the pool's memory or spill limit",
            ),
            Order::NoRoom(parent) => {
                self.blocked.entry(parent).and_modify(|wait| *wait = Wait::Hopeless);
            }
            Order::Meet(who, card) => self.node.effects.push(Effect::Meet(who, card)),
            Order::Forget(who) => self.node.lose(who),
            Order::Stay => {
                self.is_leaving = false;
                (0..self.asked).for_each(|_| self.node.request(Request::Next));
            }
            Order::Stopped(fault) => (self.is_stopped, self.fault) = (true, self.fault.take().or(fault)),
            Order::Complain(summary) => self.node.effects.push(Effect::Complain(summary.complaint())),
            Order::End(summary) => {
                if self.node.has_untaken_tasks() && !summary.stopped {
                    let text = "a task was pushed as its pool ended, since another thread of that agent was \
                                waiting in it; hold the pool open while more tasks may come";
                    self.node.effects.push(Effect::Complain(text.to_owned()));
                }
                self.summary = Some(summary);
            }
            Order::Release => self.node.retire(),
        }
    }

    /// Gets the bytes if this agent holds them, or gives their key if they cannot be read.
    fn open(&mut self, body: Body) -> Result<Body, Key> {
        body.key().map_or(Ok(body), |key| self.store.get(key).map(Body::Inline).ok_or(key))
    }

    fn start(&mut self, task: Task<Body>) {
        let task_key = task.key;
        match task.try_map(|body| self.open(body)) {
            Ok(task) => {
                self.asked -= 1;
                self.ready.push_back(task);
            }
            Err(key) => {
                self.node.request(Request::Missed { key, from: self.me });
                self.node.request(Request::GiveBack(task_key, None));
                self.node.request(Request::Next);
            }
        }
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
