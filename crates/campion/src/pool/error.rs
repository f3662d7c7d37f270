//! The pool's errors as this crate's.

use crate::Error;

pub(super) fn error(error: pool::Error) -> Error {
    let message = error.to_string();
    match error {
        pool::Error::Engine(error) => error.into(),
        pool::Error::Invalid(_) => Error::Invalid { message },
        pool::Error::Full(_) => Error::Full { message },
        pool::Error::Journal { kind, .. } => Error::Io { kind, message },
        pool::Error::Broken(_) => Error::Failed { rank: None, message },
        pool::Error::LastAgent | pool::Error::Other(_) => Error::Other { message },
    }
}
