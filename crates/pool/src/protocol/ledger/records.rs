//! What the ledger holds for each agent, task and result.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::protocol::orders::{Card, Notice, Order, Spec};
use crate::task::{Body, Key, Outcome, Who};

/// An agent's place in the order of seniority. It is never reused.
pub(super) type Slot = u32;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    #[default]
    Staying,
    /// It is handing over what it holds.
    Leaving,
    Released,
    Gone,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Member {
    pub who: Who,
    pub standing: Standing,
    pub greeted: bool,
    pub host: u64,
    pub(super) card: Option<Card>,
    pub watches: bool,
    /// It has been let in among the agents that get tasks.
    pub has_started: bool,
    /// How many tasks its program waits for, beyond those that it has claimed.
    pub wanted: u32,
    /// The tasks that it has claimed or is running.
    pub hands: Vec<Key>,
    pub reserved: Option<Key>,
    pub holds_open: bool,
    /// Outcomes that wait for their results to reach it, or for their turn.
    pub owed: VecDeque<Outcome<Body>>,
    pub deliveries: u64,
    /// Its program waits for an outcome.
    pub collects: bool,
    pub held: BTreeSet<Key>,
    pub incoming: BTreeSet<Key>,
    pub batches: VecDeque<Batch>,
    /// It has refused a copy, and has had nothing to drop since.
    pub full: bool,
    /// How many orders it must have seen to know of the last `Drop`.
    pub last_drop: u64,
    pub requests_taken: u64,
    pub orders_confirmed: u64,
    pub unconfirmed: VecDeque<Order>,
}

impl Member {
    pub fn orders_given(&self) -> u64 {
        self.orders_confirmed + self.unconfirmed.len() as u64
    }

    pub fn orders_from(&self, first: u64) -> (Who, Notice) {
        let orders = self.unconfirmed.range((first - self.orders_confirmed) as usize..).cloned().collect();
        (self.who, Notice::Orders { first, orders, taken: self.requests_taken })
    }

    pub fn forget_orders(&mut self, seen: u64) {
        self.unconfirmed.drain(..(seen - self.orders_confirmed) as usize);
        self.orders_confirmed = seen;
    }

    pub fn stays(&self) -> bool {
        self.standing == Standing::Staying
    }

    /// Otherwise its program runs outside any task, and could still push one.
    pub fn waits(&self) -> bool {
        self.wanted > 0 || self.collects
    }

    /// Says whether the task was in its hands.
    pub fn let_go(&mut self, key: Key) -> bool {
        self.hands.iter().position(|&it| it == key).map(|place| self.hands.swap_remove(place)).is_some()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// In a batch of this agent's.
    Staged(Slot),
    /// For the results of other tasks.
    Awaiting,
    Queued,
    /// This agent fetches it while it runs another. An idle agent may still take it.
    Reserved(Slot),
    /// This agent will run it once the copies are in place.
    Claimed(Slot),
    /// Until its batch is committed.
    Running(Slot),
    /// It is no task, but the result of one.
    Result,
}

/// A task, or a result that agents hold.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Item {
    pub spec: Spec,
    pub state: State,
    pub arrival: u64,
    pub holders: Vec<Slot>,
    /// Copies under way: to whom, and from whom.
    pub copying: Vec<(Slot, Slot)>,
    pub starved: bool,
    pub(super) strikes: u8,
    /// An agent has died while it ran this task.
    pub(super) is_suspect: bool,
    /// A task's share of the results in `spec.after`, and how many have not come.
    pub(super) inputs: Box<[Option<Body>]>,
    pub(super) missing: u32,
    /// How many outcomes and inputs name this result.
    pub(super) uses: u32,
}

impl Item {
    pub fn staged(spec: Spec, slot: Slot) -> Self {
        Self {
            holders: spec.body.key().map(|_| slot).into_iter().collect(),
            inputs: vec![None; spec.after.len()].into(),
            missing: spec.after.len() as u32,
            spec,
            state: State::Staged(slot),
            arrival: 0,
            copying: Vec::new(),
            starved: false,
            strikes: 0,
            is_suspect: false,
            uses: 1,
        }
    }

    pub fn needs_holders(&self) -> bool {
        self.spec.body.key().is_some()
    }
}

/// Tasks that join the queue together, with their parent's result, once each has its copies.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Batch {
    pub parent: Option<(Key, Body)>,
    pub items: Vec<Key>,
    pub(super) unprotected: BTreeSet<Key>,
    pub(super) ticket: Option<u64>,
}

/// A queued task is listed under `All`, and under each of its holders and their hosts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum List {
    All,
    Host(u64),
    Holder(Slot),
    Reserved,
    Suspects,
}

/// A list, a priority and an arrival.
pub type Place = (List, i32, u64);

/// The count of the agents that may run, and those that must wait to.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct SlowStart {
    pub allowed: usize,
    pub started: usize,
    pub done_at_last_tick: u64,
    pub held_back: BTreeSet<Slot>,
}
