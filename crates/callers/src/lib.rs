//! Where the program has called from. A [`Place`] is cheap to take, and is put into words only when reported.

mod crash;
mod frame;
mod modules;
mod place;
mod python;
mod stack;
mod symbols;
mod unwind;

pub use crash::{BACKTRACE_FLAG, report_crashes};
pub use frame::{Frame, Owner};
pub use modules::{Location, locate};
pub use place::Place;
pub use stack::{Stack, backtrace};
pub use unwind::{Call, walk};
