//! What agents say to each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::orders::{Card, Entry, Notice, Order, Request};
use crate::Progress;
use crate::task::{Key, Who};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Message {
    Requests {
        first: u64,
        requests: Vec<Request>,
    },
    /// `taken` counts the requests that the ledger has.
    Orders {
        first: u64,
        orders: Vec<Order>,
        taken: u64,
    },
    /// The sender is the coordinator. Its slot is its term: a later one is higher.
    Leading {
        slot: u32,
    },
    Log {
        index: u64,
        entries: Arc<[Entry]>,
    },
    Snapshot {
        index: u64,
        ledger: Box<Ledger>,
    },
    Logged {
        index: u64,
    },
    /// Draws a `Farewell`, or a broken connection, from an agent that is gone.
    Ping,
    /// The sender takes no more part, as if it had died. It repeats this until it is dismissed.
    Farewell,
    Dismissed,
    Progress(Progress),
    Fetch {
        key: Key,
        ticket: u32,
    },
    Absent {
        ticket: u32,
    },
}

/// What a machine asks of the world, in order.
pub enum Effect {
    Send(Who, Message),
    Meet(Who, Card),
    Progress(Progress),
    Warn(String),
    /// The job's status must not be 0.
    Complain(String),
}

impl From<Notice> for Message {
    fn from(notice: Notice) -> Self {
        match notice {
            Notice::Orders { first, orders, taken } => Self::Orders { first, orders, taken },
            Notice::Dismissed => Self::Dismissed,
        }
    }
}
