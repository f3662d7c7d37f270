//! Check mode: finds mistakes in a program's use of MPI.
//!
//! It observes the protocol, and so costs nothing when it is not asked for. Every send of the
//! program's then waits for its receive, and every blocking collective for all ranks, as the standard allows.

mod buffers;
mod findings;
mod kinds;
mod loans;
mod messages;

pub(crate) use buffers::{name_of, signature};
pub use findings::Findings;
pub use kinds::Mistake;
pub use loans::Loans;
pub(crate) use messages::{Checker, and_more, could_be_buffered};
pub use messages::{enter, message};
