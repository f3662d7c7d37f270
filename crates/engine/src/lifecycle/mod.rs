//! How sessions begin and end.

mod barrier;
mod pending;
mod sessions;

pub(crate) use barrier::Barrier;
pub(crate) use pending::Owner;
