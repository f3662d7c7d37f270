//! Which of a host's ranks still run. Each holds a lock on one byte of the node table's file; the kernel
//! drops it when the process ends, and a forked child does not inherit it.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

pub struct Presence(OwnedFd);

impl Presence {
    /// `file` must be this process's last descriptor of the node table: closing any drops the lock.
    pub fn claim(file: OwnedFd, local_rank: usize) -> io::Result<Self> {
        let presence = Self(file);
        presence.lock(libc::F_SETLK, local_rank)?;
        Ok(presence)
    }

    /// For another rank of this host.
    pub fn is_vacant(&self, local_rank: usize) -> bool {
        self.lock(libc::F_GETLK, local_rank).is_ok_and(|found| found.l_type == libc::F_UNLCK as _)
    }

    fn lock(&self, command: libc::c_int, local_rank: usize) -> io::Result<libc::flock> {
        let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
        let mut lock = libc::flock { l_type, l_whence, l_start: local_rank as _, l_len: 1, l_pid: 0 };
        // SAFETY: both commands take a pointer to a `flock`.
        if unsafe { libc::fcntl(self.0.as_raw_fd(), command, &mut lock) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(lock)
    }
}
