//! Joining two processes that the program has connected with a socket of its own.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::{Comm, Engine, Result};

const MAGIC: [u8; 8] = *b"campion\x02";
/// Far above what one process says about itself.
const LONGEST: usize = 1 << 16;

impl Comm {
    /// On a communicator of this process alone. It reads exactly what the other end's call writes.
    pub fn join_socket(&self, call: &'static str, socket: BorrowedFd<'_>) -> Result<Self> {
        let (_open, socket) = (self.engine().detector.outsiders.clone(), Socket(self.engine(), socket));
        let failed = |cause| error!(Other, "cannot join over descriptor {}: {cause}", socket.1.as_raw_fd());
        self.join(call, 0, || Ok(Box::new(|ours| socket.swap(&ours).map_err(failed))))
    }
}

/// The engine goes on while it is waited for.
struct Socket<'a>(&'a Engine, BorrowedFd<'a>);

impl Socket<'_> {
    fn swap(&self, ours: &[u8]) -> io::Result<Vec<u8>> {
        let message = [&MAGIC[..], &(ours.len() as u32).to_le_bytes(), ours].concat();
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        self.move_all(message.len(), |done| send(self.1, &message[done..], flags))?;
        let (magic, len) =
            (self.read(8)?, u32::from_le(bytemuck::pod_read_unaligned(&self.read(4)?)) as usize);
        let stranger = "the other end is not Campion's MPI_Comm_join, or the socket held unread data";
        let len = Some(len).filter(|&len| magic == MAGIC && len <= LONGEST);
        self.read(len.ok_or_else(|| io::Error::other(stranger))?)
    }

    fn read(&self, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.move_all(len, |done| Ok(recv(self.1, &mut bytes[done..], RecvFlags::DONTWAIT)?.0))?;
        Ok(bytes)
    }

    fn move_all(&self, len: usize, mut step: impl FnMut(usize) -> Result<usize, Errno>) -> io::Result<()> {
        let mut done = 0;
        while done < len {
            match step(done) {
                Ok(0) => return Err(io::Error::other("the other end has closed it")),
                Err(Errno::AGAIN | Errno::INTR) => self.0.idle_beside(Some(self.1.as_raw_fd())),
                moved => done += moved?,
            }
        }
        Ok(())
    }
}
