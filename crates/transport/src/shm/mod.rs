//! Shared memory between the ranks of one job on one host. Ranks are named by their local number.

mod arrivals;
mod claim;
mod cursor;
mod direct;
mod endpoint;
mod pair;
mod ring;
mod segment;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering, compiler_fence, fence};

use node_table::NodeTable;
use os::{Span, Spans, window};

use crate::process::Ticket;

use std::sync::atomic;

use self::{claim::*, cursor::*, pair::*, ring::*, segment::*};
pub use direct::{Direct, Piece, Transfer};
pub use endpoint::{Endpoint, Haste};
pub use segment::{FRAME_LIMIT, STAGE, Segment};
