//! The socket on which a rank that has loaded another MPI library than Campion gives itself away.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use bootstrap::decoy::{COMPONENT, DESCRIPTOR, descriptor_value};
use rustix::net::{RecvFlags, recv};

/// Clear of the numbers that scripts choose, and that a program gets after its wrapper has closed this one.
const LOWEST: i32 = 100;

pub struct Decoy {
    ours: UnixStream,
    theirs: OwnedFd,
    is_spent: bool,
}

impl Decoy {
    pub fn open() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok(Self { ours, theirs: rustix::io::fcntl_dupfd_cloexec(theirs, LOWEST)?, is_spent: false })
    }

    /// The end that ranks inherit.
    pub fn end(&self) -> BorrowedFd<'_> {
        self.theirs.as_fd()
    }

    pub fn variables(&self) -> [String; 2] {
        let descriptor = descriptor_value(self.theirs.as_raw_fd());
        [format!("{DESCRIPTOR}={descriptor}"), format!("{}={}", COMPONENT.0, COMPONENT.1)]
    }

    pub fn listener(&self) -> Option<&UnixStream> {
        (!self.is_spent).then_some(&self.ours)
    }

    /// Why the job must end, if a library has called. It gets no answer, and so prints no error of its own.
    pub fn hear(&mut self) -> Option<String> {
        self.is_spent = true;
        let has_called = recv(&self.ours, &mut [0], RecvFlags::DONTWAIT).is_ok_and(|(len, _)| len > 0);
        has_called.then(|| {
            "a rank has started an MPICH or Intel MPI that Campion could not stand in for, as when it is linked \
             statically or under another name; rebuild the program with Campion's mpicc or mpifort, or name \
             Campion's libraries in -genv LD_PRELOAD"
                .to_owned()
        })
    }
}
