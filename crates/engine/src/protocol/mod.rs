//! The protocol of one lane, as a state machine. Calls and frames go in; frames and [`Action`]s come out.
//! It has no clock, makes no system call, and touches no memory of a peer.

mod agreements;
mod closing;
mod contexts;
mod departure;
mod explain;
mod flow;
mod frame;
mod holding;
mod input;
mod message;
mod peer;
mod plain;
mod probing;
mod receive;
mod rendezvous;
mod requeue;
mod revocation;
mod send;
mod state;
mod transmit;

pub(crate) use agreements::{FIRST_AGREEMENT, STEPS, is_agreement, number_of};
pub(crate) use contexts::{SELF, WORLD};
pub(crate) use explain::numbered;
pub(crate) use frame::{Header, Kind, SHORT};
pub use message::{HEAD_LIMIT, MessageId, Probed};
pub(crate) use message::{Message, Posting, Sending};
pub(crate) use peer::{Peers, Route};
pub use state::Counters;
pub(crate) use state::{Action, Event, Observer, Protocol};
pub(crate) use transmit::{Cargo, Outlet};
