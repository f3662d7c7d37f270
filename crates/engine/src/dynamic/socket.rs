//! Joining two processes that the program has connected with a socket of its own.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::{Class, Comm, Engine, Error, Result};

const MAGIC: [u8; 8] = *b"campion\x01";
/// Far above what one process says about itself.
const LONGEST: usize = 1 << 16;

impl Comm {
    /// On a communicator of this process alone. It reads exactly what the other end's call writes.
    pub fn join_socket(&self, call: &'static str, socket: BorrowedFd<'_>) -> Result<Self> {
        let _open = self.engine().detector.expect_outsider();
        self.join(call, 0, |ours| {
            swap(self.engine(), socket, &ours).map_err(|cause| {
                Error::new(
                    Class::Other,
                    format!("cannot join over descriptor {}: {cause}", socket.as_raw_fd()),
                )
            })
        })
    }
}

fn swap(engine: &Engine, socket: BorrowedFd<'_>, ours: &[u8]) -> io::Result<Vec<u8>> {
    let message = [&MAGIC[..], &(ours.len() as u32).to_le_bytes(), ours].concat();
    let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
    move_all(engine, socket, message.len(), |done| send(socket, &message[done..], flags))?;
    let read = |bytes: &mut [u8]| {
        move_all(engine, socket, bytes.len(), |done| {
            Ok(recv(socket, &mut bytes[done..], RecvFlags::DONTWAIT)?.0)
        })
    };
    let (mut magic, mut len) = ([0; 8], [0; 4]);
    read(&mut magic).and_then(|()| read(&mut len))?;
    let len = u32::from_le_bytes(len) as usize;
    if magic != MAGIC || len > LONGEST {
        return Err(io::Error::other(
            "the other end is not Campion's MPI_Comm_join, or the socket held unread data",
        ));
    }
    let mut theirs = vec![0; len];
    read(&mut theirs).map(|()| theirs)
}

fn move_all(
    engine: &Engine,
    socket: BorrowedFd<'_>,
    len: usize,
    mut step: impl FnMut(usize) -> rustix::io::Result<usize>,
) -> io::Result<()> {
    let mut done = 0;
    while done < len {
        match step(done) {
            Ok(0) => return Err(io::Error::other("the other end has closed it")),
            Ok(moved) => done += moved,
            Err(Errno::AGAIN | Errno::INTR) => engine.idle_beside(Some(socket.as_raw_fd())),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
