//! A host's ranks, as each of them sees the others.

use std::sync::atomic::Ordering;

use node_table::{NodeTable, State};

use crate::foreign::presence::Presence;
use crate::foreign::steward::Charter;
use crate::seal::keyed_hash;

pub struct Host {
    pub charter: Charter,
    pub secret: [u8; 32],
    /// The world ranks that are here, and this one's place among them.
    pub locals: Vec<u32>,
    pub local_rank: usize,
    pub node_table: NodeTable,
    pub presence: Presence,
}

impl Host {
    /// Zero until that rank has joined.
    pub fn pid(&self, local_rank: usize) -> u32 {
        self.node_table.local_ranks()[local_rank].pid.load(Ordering::Acquire)
    }

    pub fn in_session(&self, local_rank: usize) -> bool {
        self.pid(local_rank) == 0
            || self.node_table.local_ranks()[local_rank].in_session.load(Ordering::Acquire)
    }

    /// For another rank than this one. It may take a system call.
    pub fn has_ended(&self, local_rank: usize) -> bool {
        self.node_table.state(self.locals[local_rank]) >= State::Exited
            || (self.pid(local_rank) != 0 && self.presence.is_vacant(local_rank))
    }

    /// The local rank of the steward, unless that is this rank.
    pub fn steward(&self) -> Option<usize> {
        (0..self.local_rank).find(|&local_rank| !self.has_ended(local_rank))
    }

    pub fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.locals.len()).filter(|&local_rank| local_rank != self.local_rank)
    }

    pub fn is_only_host(&self) -> bool {
        self.charter.placement.hosts() == 1
    }

    /// The name of the socket on which a rank listens once it is the steward. Strangers cannot take it first.
    pub fn door(&self, local_rank: usize) -> u64 {
        let hash = keyed_hash(&self.secret, format!("steward {}", self.locals[local_rank]).as_bytes());
        u64::from_ne_bytes(std::array::from_fn(|index| hash[index]))
    }
}
