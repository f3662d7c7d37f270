//! Has the kernel kill a process group when this process ends, even by SIGKILL.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::Pid;

use super::checked;

/// From fcntl(2); the `libc` crate lacks it for glibc.
const F_SETSIG: libc::c_int = 10;

/// An idle pipe whose ends are both set to send SIGKILL in place of SIGIO. Whichever end closes
/// first sets off the other. Unlike a parent-death signal, it reaches a wrapper's children too.
pub struct KillOnExit {
    _ends: [OwnedFd; 2],
}

impl KillOnExit {
    pub fn to_group(group: Pid) -> io::Result<Self> {
        Self::new(-group.as_raw_pid())
    }

    pub fn to_process(process: Pid) -> io::Result<Self> {
        Self::new(process.as_raw_pid())
    }

    fn new(owner: libc::pid_t) -> io::Result<Self> {
        let ends: [OwnedFd; 2] = pipe_with(PipeFlags::CLOEXEC)?.into();
        for end in &ends {
            for (command, value) in
                [(libc::F_SETOWN, owner), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)]
            {
                // SAFETY: these commands take a number.
                checked(unsafe { libc::fcntl(end.as_raw_fd(), command, value) })?;
            }
        }
        Ok(Self { _ends: ends })
    }
}
