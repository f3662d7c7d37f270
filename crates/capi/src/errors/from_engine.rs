//! The engine's errors as the standard's classes.

use super::{Blame, Class, Error};
use crate::handles::Kind;

macro_rules! class_of {
    ($error:expr, $($same:ident)*) => {
        match $error.class() {
            $(engine::Class::$same => Class::$same,)*
            engine::Class::Foreign(code) => return blamed(Error::from_code(code), &$error),
        }
    };
}

fn blamed(error: Error, cause: &engine::Error) -> Error {
    match cause.comm().and_then(crate::comm::handle_of) {
        Some(handle) => error.on(Blame::Object(Kind::Comm, handle)),
        None => match cause.comm().and_then(crate::files::handle_of) {
            Some(handle) => error.on(Blame::Object(Kind::File, handle)),
            None => error,
        },
    }
}

impl From<engine::Error> for Error {
    #[cold]
    #[inline(never)]
    fn from(error: engine::Error) -> Self {
        let class = class_of!(error,
            Arg Buffer Comm Count Dims Group Intern NoMem Op Other Rank Request Root Tag Topology Truncate Type
            Name Port Service Spawn
            Access Amode BadFile Conversion FileExists FileInUse Io NoSpace NoSuchFile
            NotSame Quota ReadOnly UnsupportedOperation
            Disp RmaAttach RmaFlavor RmaRange RmaShared RmaSync
            ProcFinalized ProcFailed ProcFailedPending Revoked
        );
        blamed(Error::new(class, &error), &error)
    }
}
