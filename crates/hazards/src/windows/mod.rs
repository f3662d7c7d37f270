//! Checks on one-sided communication: conflicting accesses, false assertions, and memory that has gone.

pub(crate) mod access;
mod conflicts;
pub(crate) mod ledger;
pub(crate) mod review;
pub(crate) mod stores;
pub(crate) mod timeline;

pub use access::{Assertions, Lock};
pub use review::false_assertion;
pub use timeline::{converse, exist};
