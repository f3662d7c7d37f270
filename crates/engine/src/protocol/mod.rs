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

use std::collections::BTreeSet;
use std::mem::{replace, take};

use bytemuck::{CheckedBitPattern, Pod, Zeroable, checked};
use transport::shm::Haste;
use transport::ways::{Way, Ways};

use crate::members::{Members, ROOT};
use crate::{matching::*, prelude::*, request::*};

pub(crate) use self::{agreements::*, contexts::*, explain::*, frame::*};
pub(crate) use self::{message::*, peer::*, state::*, transmit::*};
pub use message::{HEAD_LIMIT, MessageId, Probed};
pub use state::Counters;
pub(crate) use transmit::CLEAR_LIMIT;
