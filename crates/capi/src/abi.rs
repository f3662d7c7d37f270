//! The ABI that this library is linked for.
//!
//! The choice is made by the linker and not by a type parameter, so the bodies are compiled once
//! for all libraries. Link-time optimisation still folds each constant into the code that reads it.

use std::ffi::c_int;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

// SAFETY: each ABI crate defines these symbols as immutable and of these types, and a library holds one crate.
unsafe extern "Rust" {
    /// Every constant under its C name: `ABI.MPI_ANY_SOURCE`, `ABI.MPI_COMM_WORLD`.
    #[link_name = "CAMPION_LINKED_ABI"]
    pub safe static ABI: Abi;

    /// Apart, so that `ABI` is plain numbers, which always fold.
    #[link_name = "CAMPION_OBJECTS"]
    pub(crate) safe static OBJECT_OF: Objects;
}

/// The object that each predefined handle is the address of, under Open MPI's ABI.
pub type Objects = [Option<&'static std::sync::atomic::AtomicU64>; OBJECTS];

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Mpich,
    Standard,
    OpenMpi,
}

/// A handle of any kind. It is what the user sees too, except under Open MPI's ABI; see `addresses`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Handle(pub u32);

impl Handle {
    /// That of one of Open MPI's predefined objects, which Fortran knows as `integer`.
    pub const fn of_object(kind: Kind, integer: u32) -> Self {
        Self(kind as u32 * OBJECTS_OF_A_KIND + integer)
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

pub(crate) const OBJECTS_OF_A_KIND: u32 = 128;

/// The handles of Open MPI's predefined objects lie below this.
pub const OBJECTS: usize = (Kind::Win as usize + 1) * OBJECTS_OF_A_KIND as usize;

/// The indexes of predefined handles lie below this.
pub(crate) const RESERVED: u32 = 0x4000;

/// The bits of a handle that hold its index.
pub(crate) const INDEX: u32 = (1 << 24) - 1;
