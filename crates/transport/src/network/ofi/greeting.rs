//! How two processes come to know each other on the fabric.
//!
//! ```text
//! caller -> called   greeting, under a pass that is its HMAC by the secret of the called one's job
//! called -> caller   greeting, under the caller's pass
//! caller -> called   any packet, under the called one's pass
//! ```
//!
//! Each sends frames once a packet has come under its own pass. The one called needs no help from the launcher.

use serde::{Deserialize, Serialize};

use crate::ProcessId;
use crate::network::socket::Address;
use crate::network::{rdma::Remote, record::encode};

/// What a process publishes, after the address of its sockets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    /// Endpoints can talk if this is the same for both.
    pub dialect: String,
    pub name: Vec<u8>,
    /// Only for messages.
    pub host: String,
}

impl Card {
    /// `None` if the process has only sockets.
    pub fn of(address: &[u8]) -> Option<Self> {
        postcard::from_bytes::<(Address, Self)>(address).ok().map(|(_, card)| card)
    }
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Greeting {
    /// The sender's job and rank.
    pub from: (u64, u32),
    pub card: Card,
    /// What packets to the sender must carry. It is random, and for this pair alone.
    pub pass: u64,
    /// A byte to read, in order to find out whether the sender is still there.
    pub beacon: Remote,
}

impl Greeting {
    /// The pass of a first greeting.
    pub fn sign(&self, to: ProcessId, secret: &[u8; 32]) -> u64 {
        let tag = encryption::keyed_hash(secret, &encode(&("fabric greeting 1", to.job, to.rank, self)));
        bytemuck::pod_read_unaligned(&tag[..8])
    }

    pub fn decode(body: &[u8]) -> Option<Self> {
        postcard::from_bytes(body).ok()
    }
}
