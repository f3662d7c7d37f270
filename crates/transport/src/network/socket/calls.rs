//! The system calls on sockets. None blocks or raises SIGPIPE, and no descriptor survives exec.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use encryption::{Decryptor, Encryptor};
use os::{Span, valgrind::sending};
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::{Errno, Result, readv, retry_on_intr};
use rustix::net::{self, RecvFlags, SendFlags, SocketAddrAny, SocketAddrUnix, SocketFlags, sockopt};

use super::address::Place;
use super::encrypted::{Decrypting, Encrypting};
use crate::network::{Trust, context::Context, descriptors::with_descriptor};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

pub struct Socket {
    pub fd: OwnedFd,
    /// For warnings: the name of the peer's host, or else its address. Empty until the peer is known.
    pub host: String,
    pub(super) is_tcp: bool,
    /// Until then its host cannot have been silent for long, so the kernel need not be asked.
    pub(super) sound_until: Option<std::time::Instant>,
    pub(super) context: Arc<Context>,
    /// Both are there if the stream is encrypted. Then only [`Self::send_spans`] may write to it.
    pub(super) encrypting: Option<Encrypting>,
    pub(super) decrypting: Option<Decrypting>,
}

impl Socket {
    fn new(fd: OwnedFd, is_tcp: bool, context: &Arc<Context>) -> Self {
        let (host, sound_until, encrypting, decrypting) = Default::default();
        Self { fd, host, is_tcp, sound_until, context: context.clone(), encrypting, decrypting }
    }

    fn open(place: Place, context: &Arc<Context>) -> Result<(Self, SocketAddrAny)> {
        let address: SocketAddrAny = match place {
            // The name is what follows the `@`.
            Place::Unix(_) => SocketAddrUnix::new_abstract_name(&place.to_string().as_bytes()[1..])?.into(),
            Place::Tcp(address) => address.into(),
        };
        let make = || net::socket_with(address.address_family(), net::SocketType::STREAM, FLAGS, None);
        Ok((Self::new(with_descriptor(make)?, place.ip().is_some(), context), address))
    }

    pub fn listen(place: Place, context: &Arc<Context>) -> Result<Self> {
        let (socket, address) = Self::open(place, context)?;
        if place.ip() == Some(Ipv6Addr::UNSPECIFIED.into()) {
            sockopt::set_ipv6_v6only(&socket.fd, false)?;
        }
        net::bind(&socket.fd, &address)?;
        // The kernel cuts this down to its own limit.
        net::listen(&socket.fd, i32::MAX).map(|()| socket)
    }

    /// Starts to connect. Until that has ended, well or badly, a send says to try again.
    pub fn connect(place: Place, context: &Arc<Context>) -> Result<Self> {
        let (socket, address) = Self::open(place, context)?;
        match net::connect(&socket.fd, &address) {
            Ok(()) | Err(Errno::INPROGRESS | Errno::INTR) => Ok(socket),
            Err(error) => Err(error),
        }
    }

    pub fn accept(&self) -> Result<Self> {
        Ok(Self::new(with_descriptor(|| net::accept_with(&self.fd, FLAGS))?, self.is_tcp, &self.context))
    }

    /// Has the epoll set report these events under this key, in place of any others.
    pub fn watch(&self, key: u64, events: EventFlags) -> Result<()> {
        let (set, key) = (&self.context.epoll, EventData::new_u64(key));
        epoll::modify(set, &self.fd, key, events).or_else(|_| epoll::add(set, &self.fd, key, events))
    }

    pub fn unwatch(&self) {
        // The only error is that it is not in the set.
        _ = epoll::delete(&self.context.epoll, &self.fd);
    }

    pub fn peer_ip(&self) -> Option<IpAddr> {
        ip_of(net::getpeername(&self.fd).ok()??)
    }

    pub fn own_ip(&self) -> Option<IpAddr> {
        ip_of(net::getsockname(&self.fd).ok()?)
    }

    pub fn is_encrypted(&self) -> bool {
        self.encrypting.is_some()
    }

    /// Whether this end of a connected socket would do without encryption.
    pub fn is_trusted(&self) -> bool {
        // What goes to one of the host's own addresses goes over loopback too.
        let is_own = |ip: IpAddr| ip.is_loopback() || self.own_ip() == Some(ip);
        match self.context.options.trust {
            Trust::Nothing => false,
            Trust::Loopback => !self.is_tcp || self.peer_ip().is_some_and(is_own),
            Trust::Network => true,
        }
    }

    pub fn encrypt_with(&mut self, (encryptor, decryptor): (Encryptor, Decryptor)) {
        (self.encrypting, self.decrypting) =
            (Some(Encrypting::new(encryptor)), Some(Decrypting::new(decryptor)));
    }

    pub fn send(&self, bytes: &[u8], flags: SendFlags) -> Result<usize> {
        debug_assert!(self.encrypting.is_none());
        send(&self.fd, bytes, flags)
    }

    pub fn receive(&self, room: &mut [u8], flags: RecvFlags) -> Result<usize> {
        receive(&self.fd, room, flags)
    }

    /// Says how many bytes the socket took. The next call must start with the rest.
    ///
    /// # Safety
    /// The spans are readable.
    pub unsafe fn send_spans(&mut self, spans: &[Span]) -> Result<usize> {
        if let Some(encrypting) = &mut self.encrypting {
            // SAFETY: as the caller promises.
            return unsafe { encrypting.send(spans, |bytes| send(&self.fd, bytes, SendFlags::empty())) };
        }
        // SAFETY: `Span` and `IoSlice` are both laid out as `iovec`, and only the kernel reads through them.
        let slices = unsafe { std::slice::from_raw_parts(spans.as_ptr().cast(), spans.len()) };
        let send = || net::sendmsg(&self.fd, slices, &mut Default::default(), SendFlags::NOSIGNAL);
        sending(spans, || retry_on_intr(send))
    }

    /// # Safety
    /// The spans are writable.
    pub unsafe fn receive_spans(&self, spans: &mut [Span]) -> Result<usize> {
        // SAFETY: `Span` and `IoSliceMut` are both laid out as `iovec`, and only the kernel writes through them.
        let slices = unsafe { std::slice::from_raw_parts_mut(spans.as_mut_ptr().cast(), spans.len()) };
        received(|| readv(&self.fd, slices))
    }

    /// Whether the peer's kernel holds all that was sent, so that our exit cannot discard it.
    pub fn is_acknowledged(&self) -> bool {
        let mut unacknowledged: libc::c_int = 0;
        // SAFETY: SIOCOUTQ, which is TIOCOUTQ, writes one int.
        self.is_tcp.then(|| unsafe { libc::ioctl(self.fd.as_raw_fd(), libc::TIOCOUTQ, &mut unacknowledged) });
        unacknowledged == 0
    }
}

fn ip_of(address: SocketAddrAny) -> Option<IpAddr> {
    Some(SocketAddr::try_from(address).ok()?.ip().to_canonical())
}

fn send(fd: &OwnedFd, bytes: &[u8], flags: SendFlags) -> Result<usize> {
    sending(&[], || retry_on_intr(|| net::send(fd, bytes, flags | SendFlags::NOSIGNAL)))
}

pub(super) fn receive(fd: &OwnedFd, room: &mut [u8], flags: RecvFlags) -> Result<usize> {
    received(|| net::recv(fd, &mut *room, flags).map(|(len, _)| len))
}

/// The end of the stream is an error, as a reset is.
fn received(call: impl FnMut() -> Result<usize>) -> Result<usize> {
    retry_on_intr(call).and_then(|len| if len > 0 { Ok(len) } else { Err(Errno::CONNRESET) })
}

impl Drop for Socket {
    /// Closing is not enough: a forked child may hold the descriptor too.
    fn drop(&mut self) {
        self.unwatch();
    }
}
