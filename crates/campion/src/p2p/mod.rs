//! Messages between two ranks.

mod blocking;
#[cfg(feature = "serde")]
pub(crate) mod encoded;
mod interrupt;
mod message;

pub use interrupt::Interrupt;
pub use message::Message;
