//! The system's errors as MPI's classes.

use std::io;
use std::path::Path;

use engine::{Class, Error};

/// Returns an error of the given class.
macro_rules! fail {
    ($class:ident, $($text:tt)+) => {
        return Err(engine::Error::new(engine::Class::$class, format!($($text)+)))
    };
}
pub(crate) use fail;

/// "cannot `verb` `path`: `cause`".
pub(crate) fn failure(verb: &str, path: &Path, cause: io::Error) -> Error {
    use io::ErrorKind::*;
    let class = match cause.kind() {
        NotFound => Class::NoSuchFile,
        AlreadyExists => Class::FileExists,
        PermissionDenied => Class::Access,
        ReadOnlyFilesystem => Class::ReadOnly,
        StorageFull => Class::NoSpace,
        QuotaExceeded => Class::Quota,
        InvalidFilename | NotADirectory | IsADirectory => Class::BadFile,
        ResourceBusy | ExecutableFileBusy => Class::FileInUse,
        _ => Class::Io,
    };
    Error::new(class, format!("cannot {verb} {path:?}: {cause}"))
}

/// The classes that keep their meaning when one rank tells the others.
const SHARED: [Class; 13] = {
    use Class::*;
    [
        Io, NoSuchFile, FileExists, Access, ReadOnly, NoSpace, Quota, BadFile, FileInUse, Amode, Arg, Type,
        Conversion,
    ]
};

pub(crate) fn encode(error: &Error) -> Vec<u8> {
    let class = SHARED.iter().position(|class| *class == error.class()).unwrap_or_default();
    [&[class as u8], error.to_string().as_bytes()].concat()
}

pub(crate) fn decode(bytes: &[u8], rank: usize) -> Error {
    let text = String::from_utf8_lossy(&bytes[1..]);
    Error::new(SHARED[usize::from(bytes[0])], format!("on rank {rank}: {text}"))
}
