//! How threads wait: they poll, spin, sleep and wake. A helper thread stands in while the program computes.

mod driver;
mod helper;
mod pace;
mod requests;
mod sleep;
mod sleepers;
mod wait;

use std::sync::atomic::{AtomicU32, AtomicU64, fence};
use std::task::{Context, Wake};
use std::time::{Duration, Instant};

use node_table::{Core, NodeTable, Sleep};

use crate::{diagnosis::deadlock::Detector, diagnosis::tracing};
use crate::{goal::*, lane::*, prelude::*, request::*};

pub(crate) use self::{pace::*, sleep::*, sleepers::*};
pub use driver::Progress;
