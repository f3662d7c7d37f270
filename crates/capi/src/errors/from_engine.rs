//! The engine's errors as the standard's classes.

use super::{Class, Error};

macro_rules! class_of {
    ($error:expr, $($same:ident)*) => {
        match $error.class() {
            $(engine::Class::$same => Class::$same,)*
            engine::Class::Foreign(code) => return Error::from_code(code).within($error.comm()),
        }
    };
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
        Error::new(class, &error).within(error.comm())
    }
}
