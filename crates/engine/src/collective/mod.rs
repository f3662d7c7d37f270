//! Collective operations on a communicator: blocking, as a request, or persistently, all from one body.

mod check;
mod driver;
mod hosts;
mod link;
mod operation;
mod operations;
mod values;

use std::pin::{Pin, pin};
use std::task::{Context, ready};

use coll::{Channel, Plan, Sink, inter};
use datatype::{Elements, Operator, Primitive, Scratch};

use crate::check::{Checker, name_of, signature};
use crate::lane::{Lane, Origin};
use crate::{comm::Comm, diagnosis::place::place, protocol::FIRST_AGREEMENT, topology::Topology};
use crate::{prelude::*, request::*};

pub use self::{driver::Persistent, link::Link, operation::*, operations::*};
pub use coll::{Blocks, Operands, Shares};
use link::Tags;
