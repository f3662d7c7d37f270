//! The launcher's dealings with the kernel. All of its `unsafe` is here, but for the transfers of `doctor` and `runner`.

mod ends;
mod kill_on_exit;
mod mpir;
mod signals;
mod spawn;
mod terminal;
mod watch;

pub use ends::{Descendant, Lookout};
pub use kill_on_exit::KillOnExit;
pub use mpir::{Mpir, ProcessTable};
pub use signals::{Signals, describe_signal, suspend};
pub use spawn::{Child, Exit, Group, Image, Surroundings, find_program};
pub use terminal::{Loan, is_in_foreground};
pub use watch::Watch;

use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{Result, refuse};

/// Makes room for `needed` descriptors, leaving the limit that ranks inherit alone if it is enough.
pub fn allow_descriptors(needed: u64) -> Result<()> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < needed)
        && setrlimit(Resource::Nofile, Rlimit { current: Some(needed), maximum }).is_err()
    {
        let host = bootstrap::host_name();
        refuse!(
            "so many ranks need {needed} file descriptors on {host}; raise the limit with `ulimit -n {needed}`"
        );
    }
    Ok(())
}

/// The major and minor version of this host's C library, if that is GNU's.
pub fn glibc_version() -> Option<(u32, u32)> {
    #[cfg(not(target_env = "gnu"))]
    return None;
    #[cfg(target_env = "gnu")]
    {
        // SAFETY: it gives a constant string.
        let text = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) }.to_str().ok()?;
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??))
    }
}

/// The local date and time, as `date` writes them.
pub fn date() -> String {
    let mut text = [0u8; 64];
    // SAFETY: the call writes 26 bytes at most, and `time` needs no place for its result.
    unsafe { libc::ctime_r(&libc::time(std::ptr::null_mut()), text.as_mut_ptr().cast()) };
    String::from_utf8_lossy(&text).trim_end_matches(['\0', '\n']).to_owned()
}

/// NFS may tell of a full disk or quota only here, and dropping the file would ignore that.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is this call's own, and is not used again.
    checked(unsafe { libc::close(file.into_raw_fd()) }).map(drop)
}

fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
