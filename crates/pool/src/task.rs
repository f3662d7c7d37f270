//! A task, and what names it among all agents.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone)]
pub struct Task {
    pub id: u64,
    pub priority: i32,
    pub payload: Arc<Vec<u8>>,
}

pub type Payload = Arc<Vec<u8>>;

/// An agent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Who {
    pub job: u64,
    pub rank: u32,
}

/// A task. Users' ids need not be unique, and a rerun pushes the same ones again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub serial: u64,
    pub pusher: Who,
}
