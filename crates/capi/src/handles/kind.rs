//! What to say of a handle that is no live object of its kind.

use crate::abi::{Handle, Kind};
use crate::{Class, Error};

impl Kind {
    /// The class of error for a bad handle, and what the object is called.
    pub(crate) fn describe(self) -> (Class, &'static str) {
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
