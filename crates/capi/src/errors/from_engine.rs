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
    let owner = |id| {
        let object = |kind, handle: Option<_>| Some(Blame::Object(kind, handle?));
        object(Kind::Comm, crate::comm::handle_of(id))
            .or_else(|| object(Kind::File, crate::files::handle_of(id)))
            .or_else(|| object(Kind::Win, crate::windows::handle_of(id)))
    };
    match cause.comm().and_then(owner) {
        Some(blame) => error.on(blame),
        None => error,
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
