//! Requests: their ids, what is kept for each, and the table of a lane's.

mod id;
mod intake;
mod search;
mod slot;
mod table;

use crate::{matching::Key, prelude::*};

pub(crate) use self::{id::*, intake::*, search::*, slot::*, table::*};
pub use id::{RequestId, RequestSet};
