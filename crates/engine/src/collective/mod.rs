//! Collective operations on a communicator: blocking, as a request, or persistently, all from one body.

mod check;
mod driver;
mod link;
mod operation;
mod operations;
mod values;

pub use coll::{Blocks, Operands, Shares};
pub use driver::Persistent;
pub use link::Link;
pub use operation::{Collective, Root, Terms};
pub use operations::*;
