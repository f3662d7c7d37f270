//! Hands a descriptor to other processes of this host. They need share only its network namespace, so unlike
//! `/proc/PID/fd` this reaches into containers, and into programs that forbid tracing.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};

const ANCILLARY: usize = rustix::cmsg_space!(ScmRights(1));

/// A socket's name, which every user can see and write to, and a password that only the sender is told.
pub type Address = [u64; 2];

fn socket_address(name: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("campion-handover-{name:016x}"))
}

pub struct Receiver {
    socket: UnixDatagram,
    pub address: Address,
}

impl Receiver {
    pub fn open() -> io::Result<Self> {
        let address = [crate::random()?, crate::random()?].map(u64::from_ne_bytes);
        Ok(Self { socket: UnixDatagram::bind_addr(&socket_address(address[0])?)?, address })
    }

    /// The descriptor, if [`send`] has returned in the other process. It never waits.
    pub fn take(self) -> Option<OwnedFd> {
        loop {
            let (mut password, mut space) = ([0; 8], [MaybeUninit::uninit(); ANCILLARY]);
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
            recvmsg(&self.socket, &mut [IoSliceMut::new(&mut password)], &mut control, flags).ok()?;
            if let Some(RecvAncillaryMessage::ScmRights(mut files)) = control.drain().next()
                && u64::from_ne_bytes(password) == self.address[1]
            {
                return files.next();
            }
        }
    }
}

/// It never waits. Each receiver gets a socket of its own, since one has room for few unread datagrams.
pub fn send(file: BorrowedFd<'_>, [name, password]: Address) -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    socket.connect_addr(&socket_address(name)?)?;
    let (files, mut space) = ([file], [MaybeUninit::uninit(); ANCILLARY]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    sendmsg(&socket, &[IoSlice::new(&password.to_ne_bytes())], &mut control, SendFlags::DONTWAIT)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    #[test]
    fn only_the_descriptor_with_the_password_is_taken() {
        let [wrong, right] = [c"wrong", c"right"].map(|label| crate::memfd(label).unwrap());
        let receiver = Receiver::open().unwrap();
        let [name, password] = receiver.address;
        send(wrong.as_fd(), [name, !password]).unwrap();
        send(right.as_fd(), [name, password]).unwrap();
        let inode = |file: OwnedFd| rustix::fs::fstat(file).unwrap().st_ino;
        assert_eq!(inode(receiver.take().unwrap()), inode(right));
        assert!(Receiver::open().unwrap().take().is_none());
    }
}
