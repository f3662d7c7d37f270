//! The names that all layers use. A folder's `mod.rs` adds what its own layer may.

pub use std::collections::VecDeque;
pub use std::ops::Range;
pub use std::sync::atomic::{AtomicBool, Ordering};
pub use std::sync::{Arc, Mutex};
pub use std::task::{Poll, Waker};

pub use datatype::Buffer;
pub use node_table::State;
pub use rustc_hash::{FxHashMap, FxHashSet};
pub use smallvec::SmallVec;
pub use transport::Ticket;

pub use crate::error::{Class, Error, Result};
pub(crate) use crate::{ids::*, status::*};
