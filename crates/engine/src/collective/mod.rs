//! Collective operations on a communicator: blocking, as a request, or persistently, all from one body.

mod check;
mod driver;
mod link;
mod operation;
mod operations;
mod values;

use std::pin::{Pin, pin};
use std::task::{Context, ready};

use coll::{Channel, Location, Plan, Sink, inter};
use datatype::{Elements, Operator, Primitive, Scratch};

use crate::check::{Checker, name_of, signature};
use crate::comm::Comm;
use crate::diagnosis::place::place;
use crate::lane::{Lane, Origin};
use crate::protocol::FIRST_AGREEMENT;
use crate::topology::Topology;
use crate::{prelude::*, request::*};

pub use self::{driver::Persistent, link::Link, operation::*, operations::*};
pub use coll::{Blocks, Operands, Shares};
use link::Tags;
