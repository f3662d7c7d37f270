//! A blocking connection that carries messages and descriptors between processes of one user.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use rustix::process::{Pid, geteuid};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::frame::{self, Decoder};

const ANCILLARY: usize = rustix::cmsg_space!(ScmRights(3));

/// The abstract socket of an agent. It is no file, so it goes when its process does.
pub fn socket_address(agent: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("campion-agent-{agent:016x}"))
}

pub struct Channel {
    stream: UnixStream,
    decoder: Decoder,
    peer: Option<Pid>,
    /// The descriptors that have arrived so far.
    files: Vec<OwnedFd>,
}

impl Channel {
    pub fn connect(agent: u64) -> io::Result<Self> {
        Self::new(UnixStream::connect_addr(&socket_address(agent)?)?)
    }

    /// Abstract sockets have no permissions, so each end checks the other's credentials.
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        let peer = credentials(&stream)?;
        if peer.uid != geteuid().as_raw() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it belongs to another user"));
        }
        Ok(Self { stream, decoder: Decoder::default(), peer: Pid::from_raw(peer.pid), files: Vec::new() })
    }

    /// The process at the other end, unless this one's PID namespace hides it.
    pub fn peer(&self) -> Option<Pid> {
        self.peer
    }

    pub fn take_files<const N: usize>(&mut self) -> crate::Result<[OwnedFd; N]> {
        let lacking =
            |_| crate::Error("out of file descriptors; raise the limit with `ulimit -n`".to_owned());
        std::mem::take(&mut self.files).try_into().map_err(lacking)
    }

    /// Sends a message with up to three descriptors. A closed peer is an error, never SIGPIPE.
    pub fn send(&self, message: &impl Serialize, files: &[BorrowedFd<'_>]) -> io::Result<()> {
        let bytes = frame::encode(message);
        let mut space = [MaybeUninit::uninit(); ANCILLARY];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(files));
        }
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let part = [IoSlice::new(rest)];
            rest =
                &rest[retry_on_intr(|| sendmsg(&self.stream, &part, &mut control, SendFlags::NOSIGNAL))?..];
            control.clear();
        }
        Ok(())
    }

    /// Waits for the next message.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.receive_with(RecvFlags::empty())
    }

    /// The next message, if all of it has arrived.
    pub fn try_receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        match self.receive_with(RecvFlags::DONTWAIT) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            other => other.map(Some),
        }
    }

    fn receive_with<T: DeserializeOwned>(&mut self, flags: RecvFlags) -> io::Result<T> {
        loop {
            if let Some(message) = self.decoder.take()? {
                return Ok(message);
            }
            let mut bytes = [0; 4096];
            let mut space = [MaybeUninit::uninit(); ANCILLARY];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let flags = flags | RecvFlags::CMSG_CLOEXEC;
            let mut parts = [IoSliceMut::new(&mut bytes)];
            let len = retry_on_intr(|| recvmsg(&self.stream, &mut parts, &mut control, flags))?.bytes;
            if len == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it closed the connection"));
            }
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(files) = message {
                    self.files.extend(files);
                }
            }
            self.decoder.feed(&bytes[..len]);
        }
    }
}

/// rustix cannot express the process id 0, which the kernel gives for a process out of sight.
fn credentials(stream: &UnixStream) -> io::Result<libc::ucred> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut len = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the option fills in a `ucred`, whose size is given.
    let status = unsafe {
        libc::getsockopt(
            stream.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut len,
        )
    };
    if status == 0 { Ok(peer) } else { Err(io::Error::last_os_error()) }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}
