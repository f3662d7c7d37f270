//! The ABI that this library is linked for.
//!
//! The choice is made by the linker and not by a type parameter, so the bodies are compiled once
//! for both libraries. Link-time optimisation still folds each constant into the code that reads it.

use std::ffi::c_int;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

// SAFETY: each ABI crate defines this symbol as an immutable `Abi`, and a library holds one of them.
unsafe extern "Rust" {
    /// Every constant under its C name: `ABI.MPI_ANY_SOURCE`, `ABI.MPI_COMM_WORLD`.
    #[link_name = "CAMPION_LINKED_ABI"]
    pub safe static ABI: Abi;
}

/// A handle of any kind, as the user sees it. All fit 32 bits, in both ABIs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Handle(pub u32);

impl Handle {
    /// A pointer-sized handle. One that does not fit becomes a handle that is never valid.
    #[inline]
    pub fn from_wide(raw: usize) -> Self {
        Self(u32::try_from(raw).unwrap_or(u32::MAX))
    }

    /// Whether it lies in the range of the predefined and null handles.
    #[inline]
    pub fn is_predefined(self) -> bool {
        self.0 & INDEX < RESERVED
    }
}

impl std::fmt::Display for Handle {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:#x}", self.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Comm = 1,
    Datatype,
    Errhandler,
    File,
    Group,
    Info,
    Keyval,
    Message,
    Op,
    Request,
    Session,
    Win,
    ControlHandle,
    PerformanceHandle,
    PerformanceSession,
}

impl Kind {
    /// The null handle of this kind.
    #[inline]
    pub fn null(self) -> Handle {
        match self {
            Self::Comm => ABI.MPI_COMM_NULL,
            Self::Datatype => ABI.MPI_DATATYPE_NULL,
            Self::Errhandler => ABI.MPI_ERRHANDLER_NULL,
            Self::File => ABI.MPI_FILE_NULL,
            Self::Group => ABI.MPI_GROUP_NULL,
            Self::Info => ABI.MPI_INFO_NULL,
            Self::Keyval => Handle(ABI.MPI_KEYVAL_INVALID as u32),
            Self::Message => ABI.MPI_MESSAGE_NULL,
            Self::Op => ABI.MPI_OP_NULL,
            Self::Request => ABI.MPI_REQUEST_NULL,
            Self::Session => ABI.MPI_SESSION_NULL,
            Self::Win => ABI.MPI_WIN_NULL,
            Self::ControlHandle => ABI.MPI_T_CVAR_HANDLE_NULL,
            Self::PerformanceHandle => ABI.MPI_T_PVAR_HANDLE_NULL,
            Self::PerformanceSession => ABI.MPI_T_PVAR_SESSION_NULL,
        }
    }
}

/// The indexes of predefined handles lie below this.
pub(crate) const RESERVED: u32 = 0x4000;

/// The bits of a handle that hold its index.
pub(crate) const INDEX: u32 = (1 << 24) - 1;
