//! Why a world could not start on this host: an exit status, and the words for it.

use std::io;

use crate::Error;

/// Why ranks could not be started, and the exit status that a shell would give for it.
pub struct Trouble(pub u8, pub String);

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self(1, error.0)
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self(1, format!("cannot start ranks: {error}"))
    }
}
