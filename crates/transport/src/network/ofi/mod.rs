//! libfabric: frames in reliable datagrams, and fetches by RDMA reads. No pair has a connection of Campion's.

pub mod adapters;
mod calls;
mod channel;
pub mod choice;
pub mod greeting;
mod health;
pub mod libfabric;
mod manners;
mod meeting;
mod memory;
pub mod packet;
mod poll;
pub mod providers;
mod sleep;
mod table;

pub use self::manners::open;
pub use self::table::{Detour, Fabric};
