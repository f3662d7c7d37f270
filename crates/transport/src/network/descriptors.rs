//! What to do, and to say, when descriptors run out.

use rustix::io::{Errno, Result, retry_on_intr};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Makes a descriptor, raising the soft limit on their number if that is in the way.
pub fn with_descriptor<T>(mut make: impl FnMut() -> Result<T>) -> Result<T> {
    match retry_on_intr(&mut make) {
        Err(Errno::MFILE) => {
            let maximum = getrlimit(Resource::Nofile).maximum;
            setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).map_err(|_| Errno::MFILE)?;
            retry_on_intr(make)
        }
        made => made,
    }
}

/// An error in words, with the remedy where there is one.
pub fn explain(error: Errno) -> String {
    if error == Errno::MFILE {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        return format!("this process has used all its {limit} file descriptors; raise `ulimit -Hn`");
    }
    error.to_string().split(" (os error").next().unwrap_or_default().to_lowercase()
}
