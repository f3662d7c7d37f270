//! MPI-IO on POSIX files.
//!
//! A [`View`] turns a position into runs of the file, and a [`Memory`] gives the bytes for them.
//! An independent access moves them itself; a collective one first gathers small runs from all ranks
//! into large ones.

mod access;
mod aggregate;
mod batch;
mod disk;
mod error;
mod file;
mod locks;
mod lustre;
mod memory;
mod options;
mod pieces;
mod pointer;
mod system;
mod team;
mod view;

pub use access::At;
pub use disk::Direction;
pub use file::{File, Whence, delete};
pub use memory::{Conversion, External32, Memory};
pub use options::{Choice, Hints, Mode};
pub use view::View;
