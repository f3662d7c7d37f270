//! The one table of MPI's functions and constants, and the code made from it.
//!
//! The table is the text files beside this crate's `src`; `docs/contributing/c-interface.md` gives their format.
//! They are part of the source, so a malformed line is a panic that quotes it.
#![forbid(unsafe_code)]

pub mod bodies;
mod constant;
mod function;
pub mod rust;

pub use constant::{Constant, Value, constants};
pub use function::{Direction, Function, Kind, Parameter, callbacks, chapters, functions};

/// A binary interface that Campion builds a library for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Abi {
    Mpich,
    Standard,
    OpenMpi,
}

impl Abi {
    pub const ALL: [Self; 3] = [Self::Mpich, Self::Standard, Self::OpenMpi];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mpich => "mpich",
            Self::Standard => "standard",
            Self::OpenMpi => "openmpi",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|abi| abi.name() == name)
    }

    pub fn soname(self) -> &'static str {
        match self {
            Self::Mpich => "libmpi.so.12",
            Self::Standard => "libmpi_abi.so.1",
            Self::OpenMpi => "libmpi.so.40",
        }
    }

    /// Whether a handle of this type is a pointer rather than an `int`.
    pub fn has_wide(self, handle: &str) -> bool {
        self != Self::Mpich || handle == "File" || handle.starts_with("T_")
    }
}

/// The types of handle, without their `MPI_`.
pub const HANDLES: [&str; 17] = [
    "Comm",
    "Datatype",
    "Errhandler",
    "File",
    "Group",
    "Info",
    "Message",
    "Op",
    "Request",
    "Session",
    "Win",
    "T_cvar_handle",
    "T_enum",
    "T_event_instance",
    "T_event_registration",
    "T_pvar_handle",
    "T_pvar_session",
];

fn lines(text: &'static str) -> impl Iterator<Item = &'static str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}
