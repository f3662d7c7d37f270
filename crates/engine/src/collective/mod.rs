//! Collective operations on a communicator: blocking, as a request, or persistently, all from one body.

mod check;
mod driver;
mod hosts;
mod link;
mod operation;
mod operations;
mod root;
mod terms;
mod values;

use std::pin::{Pin, pin};
use std::task::{Context, ready};

use callers::Place;
use coll::{Channel, Plan, Sink, inter};
use datatype::{Elements, Operator, Primitive, Scratch};

use crate::check::{Checker, Mistake, name_of, signature};
use crate::lane::{Lane, Origin};
use crate::{comm::Comm, comm::digest, protocol::COMPARISON_TAGS, topology::Topology};
use crate::{prelude::*, request::*};

pub use self::{driver::Persistent, link::Link, operation::*, operations::*, root::Root, terms::Terms};
pub use coll::{Blocks, Operands, Shares};
use {check::Form, link::Tags, values::bytes_of};
