//! The pool's protocol, as state machines that know no network, thread or clock.
//!
//! An [`Agent`] holds and runs payloads. Its [`node::Node`] carries requests to the
//! [`ledger::Ledger`] and orders back, each exactly once. The three most senior agents keep the
//! ledger: the first is the coordinator, whose [`lead::Lead`] passes on no order until the two
//! deputies have the entries that caused it. So a deputy that takes over contradicts nothing.
//! Where no agent can die, the deputies get the ledger only when the coordinator leaves.
//!
//! It assumes that messages from one agent to another keep their order, and that a notice of
//! death is true. The last messages of an agent that dies may be lost.

mod agent;
mod lead;
mod ledger;
mod message;
mod node;
mod orders;
#[cfg(test)]
mod simulation;

pub use agent::{Agent, Pushed};
pub use message::Effect;
pub use node::Ending;
pub use orders::{Blame, Card, Greeting, Policy, Resumption};
