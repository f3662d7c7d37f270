//! What the ledger holds for each agent and each task.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::protocol::orders::{Card, Notice, Order, Spec};
use crate::task::{Key, Who};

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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doing {
    /// The program runs outside any task, and could still push one.
    #[default]
    OwnWork,
    Waiting,
    /// It will run this task once the copies are in place.
    Claiming(Key),
    Running(Key),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Member {
    pub who: Who,
    pub standing: Standing,
    pub doing: Doing,
    pub greeted: bool,
    pub host: u64,
    pub(super) card: Option<Card>,
    pub(super) wants_results: bool,
    pub watches: bool,
    pub reserved: Option<Key>,
    pub held: BTreeSet<Key>,
    pub incoming: BTreeSet<Key>,
    pub batches: Vec<Batch>,
    /// It has refused a copy, or waits to push, and has had nothing to drop since.
    pub full: bool,
    pub blocked: bool,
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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// In a batch of this agent's.
    Staged(Slot),
    Queued,
    /// This agent fetches it while it runs another. An idle agent may still take it.
    Reserved(Slot),
    Claimed(Slot),
    /// Until its batch is committed.
    Running(Slot),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    pub spec: Spec,
    pub state: State,
    pub arrival: u64,
    pub holders: Vec<Slot>,
    /// Copies under way: to whom, and from whom.
    pub copying: Vec<(Slot, Slot)>,
    pub starved: bool,
    pub(super) strikes: u8,
}

/// Tasks that join the queue together, once each has its copies.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Batch {
    pub parent: Option<(Key, Vec<u8>)>,
    pub tasks: Vec<Key>,
    pub(super) unprotected: BTreeSet<Key>,
}

/// A queued task is listed under `All`, and under each of its holders and their hosts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum List {
    All,
    Host(u64),
    Holder(Slot),
    Reserved,
}

/// A list, a priority and an arrival.
pub type Place = (List, i32, u64);
