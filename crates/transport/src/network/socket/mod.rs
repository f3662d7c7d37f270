//! TCP and abstract Unix sockets, the places where they listen, and the records and fetches on a connected one.

pub mod address;
mod calls;
mod encrypted;
mod health;
mod inbox;
pub mod interfaces;
mod outbox;
mod splice;

pub use self::address::{Address, Place};
pub use self::{calls::Socket, inbox::Inbox, outbox::Outbox, splice::Splicer};
