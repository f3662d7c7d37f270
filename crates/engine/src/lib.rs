//! The one engine under every language and ABI.
//!
//! An [`Engine`] belongs to a process. A [`Session`] gives [`Comm`]s, whose operations block or
//! give a [`RequestId`]. Everything that is more than one message is a future, run by
//! [`Progress::block_on`] or [`Progress::spawn`].

mod buffered;
pub mod check;
pub mod collective;
mod comm;
mod connections;
mod construct;
mod deadlock;
pub mod dynamic;
mod engine;
mod error;
mod goal;
mod group;
mod ids;
mod interrupt;
mod lane;
mod lifecycle;
mod mailbox;
mod matching;
mod members;
mod memory_wait;
mod options;
mod p2p;
mod partitioned;
mod place;
mod probe;
mod progress;
mod protocol;
mod recovery;
mod request;
mod session;
mod status;
mod sync;
mod tag_counts;
pub mod topology;
mod tracing;

pub use buffered::SendBuffer;
pub use comm::{Comm, Reserved};
pub use construct::Resource;
pub use engine::Engine;
pub use error::{Class, Error, Result};
pub use group::{Group, Likeness};
pub use ids::{CommId, PeerId};
pub use interrupt::Interrupt;
pub use journal::mark_helper_thread;
pub use mailbox::{Delivery, Mailbox};
pub use node_table::State;
pub use options::Options;
pub use p2p::Mode;
pub use partitioned::{PartitionedReceive, PartitionedSend};
pub use probe::Matched;
pub use progress::{Completion, Progress};
pub use protocol::{Counters, HEAD_LIMIT};
pub use recovery::Agreement;
pub use request::{RequestId, RequestSet};
pub use session::Session;
pub use status::{ANY, Outcome, Status, TAG_LIMIT};
pub use transport::ProcessId;
pub use transport::network::Contact;
pub use transport::ways::Way;
