//! Messages between two ranks.

mod blocking;
#[cfg(feature = "serde")]
mod encoded;
mod interrupt;
mod message;
mod neighbour;

pub use interrupt::Interrupt;
pub use message::Message;
pub use neighbour::Neighbour;
