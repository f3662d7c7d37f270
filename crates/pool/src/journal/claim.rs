//! Keeps a second job out of a journal's folder, by a lock that ends with its process.
//!
//! The first agent holds the lock alone until it has begun its run. Then all agents share it, since any of
//! them may outlast the first.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

/// The agents of a pool that has just ended, or been killed, let go one by one.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(10);

pub struct Claim(File);

pub fn in_use() -> io::Error {
    let cause = "another pool is using it; wait for that job to end, or name another folder";
    io::Error::new(io::ErrorKind::ResourceBusy, cause)
}

impl Claim {
    /// Makes the folder if need be.
    pub fn alone(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        Self::take(folder, FlockOperation::NonBlockingLockExclusive)
    }

    pub fn shared(folder: &Path) -> io::Result<Self> {
        Self::take(folder, FlockOperation::NonBlockingLockShared)
    }

    fn take(folder: &Path, operation: FlockOperation) -> io::Result<Self> {
        let path = folder.join("lock");
        // NFS locks a file only as it was opened, but another user's may be open to reading alone.
        let file = File::options().read(true).append(true).create(true).open(&path);
        let file = file.or_else(|error| File::open(&path).map_err(|_| error))?;
        acquire(|| flock(&file, operation)).map(|()| Self(file))
    }
}

/// Any other error means that the file system has no locks, and the pool goes on without.
pub(super) fn acquire(try_lock: impl Fn() -> Result<(), Errno>) -> io::Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while try_lock() == Err(Errno::WOULDBLOCK) {
        if Instant::now() >= deadline {
            return Err(in_use());
        }
        std::thread::sleep(RETRY);
    }
    Ok(())
}

impl Drop for Claim {
    /// Closing would not do while a forked child has the file too.
    fn drop(&mut self) {
        let _ = flock(&self.0, FlockOperation::Unlock);
    }
}
