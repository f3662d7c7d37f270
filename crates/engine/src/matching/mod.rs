//! Pairs messages with receives in the order that the standard demands.

mod index;
mod key;
mod posted;
mod unexpected;

pub use key::Key;
pub use posted::Posted;
pub use unexpected::{Place, Unexpected};
