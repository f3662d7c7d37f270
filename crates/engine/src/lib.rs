//! The one engine under every language and ABI.
//!
//! An [`Engine`] belongs to a process. A [`Session`] gives [`Comm`]s, whose operations block or
//! give a [`RequestId`]. Everything that is more than one message is a future, run by
//! [`Engine::block_on`] or [`Engine::spawn`]. The engine starts no thread unless it is asked to.

pub mod audit;
mod buffered;
pub mod collective;
mod comm;
mod construct;
pub mod dynamic;
mod engine;
mod error;
mod give_back;
mod group;
mod interrupt;
mod lock;
mod mailbox;
mod matching;
mod p2p;
mod partitioned;
mod probe;
mod protocol;
mod recovery;
mod request;
mod session;
mod status;
mod tag_counts;
mod task;
pub mod topology;
mod tracing;
mod vigil;
mod wait;

pub use board::State;
pub use buffered::SendBuffer;
pub use comm::{Comm, CommId, Reserved};
pub use construct::Resource;
pub use engine::Engine;
pub use error::{Class, Error, Result};
pub use group::{Group, Likeness};
pub use interrupt::Interrupt;
pub use journal::mark_helper_thread;
pub use mailbox::{Delivery, Mailbox};
pub use p2p::Mode;
pub use partitioned::{PartitionedReceive, PartitionedSend};
pub use probe::Matched;
pub use protocol::{Counters, HEAD_LIMIT, PeerId, RequestId};
pub use recovery::Agreement;
pub use request::{Completion, RequestSet};
pub use session::Session;
pub use status::{ANY, Outcome, Status, TAG_LIMIT};
pub use transport::ProcessId;
pub use transport::network::Contact;
