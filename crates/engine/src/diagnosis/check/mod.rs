//! Check mode: finds mistakes in a program's use of MPI.
//!
//! It observes the protocol, and so costs nothing when it is not asked for. Every send of the
//! program's then waits for its receive, and every blocking collective for all ranks, as the standard allows.

mod abandoned;
mod buffers;
mod clock;
mod findings;
mod kinds;
mod messages;
mod orders;
mod races;
mod suppressions;

pub(crate) use abandoned::abandoning;
pub(crate) use buffers::{name_of, signature};
pub use findings::Findings;
pub use kinds::Mistake;
pub(crate) use messages::{Checker, and_more, could_be_buffered, is_programs};
pub use messages::{enter, message};
pub(crate) use orders::{Choice, Orders};
pub(crate) use races::{Races, note_wildcards_place};
pub use suppressions::Suppressions;
