//! The kinds of object that handles stand for.

use super::Handle;
use crate::{ABI, Class, Error};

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

    /// The class of error for a bad handle, and what the object is called.
    pub(super) fn describe(self) -> (Class, &'static str) {
        match self {
            Self::Comm => (Class::Comm, "communicator"),
            Self::Datatype => (Class::Type, "datatype"),
            Self::Errhandler => (Class::Errhandler, "error handler"),
            Self::File => (Class::File, "file"),
            Self::Group => (Class::Group, "group"),
            Self::Info => (Class::Info, "info object"),
            Self::Keyval => (Class::Keyval, "attribute key"),
            Self::Message => (Class::Request, "message"),
            Self::Op => (Class::Op, "operation"),
            Self::Request => (Class::Request, "request"),
            Self::Session => (Class::Session, "session"),
            Self::Win => (Class::Win, "window"),
            Self::ControlHandle => (Class::ToolInvalidHandle, "control variable"),
            Self::PerformanceHandle => (Class::ToolInvalidHandle, "performance variable"),
            Self::PerformanceSession => (Class::ToolInvalidSession, "performance session"),
        }
    }

    /// The error for the argument `name`, whose `handle` is no live object of this kind.
    #[cold]
    pub fn refuse(self, handle: Handle, name: &str) -> Error {
        let (class, noun) = self.describe();
        let text = match crate::abi::predefined_name(self, handle) {
            Some(null) if handle == self.null() => format!("{name} is {null}"),
            Some(known) if self == Self::Comm => {
                format!("{name} is {known}, which exists only between MPI_Init and MPI_Finalize")
            }
            Some(known) => format!("{name} is {known}, which Campion does not have"),
            None => format!(
                "{name} is {handle}, which is no {noun}: it has been freed or finalized, or was never set"
            ),
        };
        Error::new(class, text)
    }
}
