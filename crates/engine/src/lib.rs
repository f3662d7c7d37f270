//! The one engine under every language and ABI.
//!
//! An [`Engine`] belongs to a process. A [`Session`] gives [`Comm`]s, whose operations block or
//! give a [`RequestId`]. Everything that is more than one message is a future, run by
//! [`Progress::block_on`] or [`Progress::spawn`].

#[macro_use]
mod deref;
#[macro_use]
mod error;

pub mod collective;
mod comm;
mod connections;
mod construct;
mod diagnosis;
pub mod dynamic;
mod engine;
mod goal;
mod group;
mod ids;
mod lane;
mod letter;
mod lifecycle;
mod matching;
mod members;
mod messaging;
mod options;
mod p2p;
mod prelude;
mod probe;
mod progress;
mod protocol;
mod recovery;
mod request;
mod runs;
mod status;
mod sync;
pub mod topology;
mod wildcards;

pub use callers::{Place, Stack};
pub use comm::Comm;
pub use construct::Resource;
pub use diagnosis::check;
pub use diagnosis::steps::{Listener, Passage, Step};
pub use engine::{Engine, Registration, Session};
pub use error::{Class, Error, Result};
pub use group::{Group, Likeness};
pub use ids::{CommId, PeerId};
pub use journal::mark_helper_thread;
pub use messaging::{
    Delivery, HeadRoom, Headed, Interrupt, Mailbox, PartitionedReceive, PartitionedSend, SendBuffer,
};
pub use node_table::State;
pub use options::Options;
pub use p2p::Mode;
pub use probe::Matched;
pub use progress::Progress;
pub use protocol::{Counters, HEAD_LIMIT, MessageId, Probed};
pub use recovery::Agreement;
pub use request::{RequestId, RequestSet};
pub use status::{ANY, Outcome, Status, TAG_LIMIT};
pub use transport::ProcessId;
pub use transport::network::{Contact, rdma};
pub use transport::ways::Way;
