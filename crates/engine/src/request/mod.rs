//! Requests: their ids, what is kept for each, and the table of a lane's.

mod id;
mod intake;
mod search;
mod slot;
mod table;

pub(crate) use id::{NO_TOKEN, ids_of};
pub use id::{RequestId, RequestSet, Token};
pub(crate) use intake::Intake;
pub(crate) use search::Search;
pub(crate) use slot::{Envelope, Phase, Rendezvous, Slot, Work, flag};
pub(crate) use table::{Deferred, Epilogue, Requests, unknown_request};
