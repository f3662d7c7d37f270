//! Ways to send and receive that are built on the plain ones.

mod buffered;
mod headed;
mod interrupt;
mod mailbox;
mod partitioned;

pub use buffered::SendBuffer;
pub use headed::{HeadRoom, Headed};
pub use interrupt::Interrupt;
pub use mailbox::{Delivery, Mailbox};
pub use partitioned::{PartitionedReceive, PartitionedSend};
