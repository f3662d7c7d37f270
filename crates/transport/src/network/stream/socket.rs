//! The system calls on sockets. None blocks or raises SIGPIPE, and no descriptor survives exec.

use std::io::{IoSlice, IoSliceMut};
use std::net::{IpAddr, Ipv6Addr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use os::Span;
use os::valgrind::sending;
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketAddrAny, SocketAddrUnix, SocketFlags};
use rustix::net::{SocketType, sockopt};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::address::{Place, unix_name};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
/// The kernel's limit on the keep-alive probes that may go unanswered.
const MOST_PROBES: u8 = 127;
/// Packets lost in a row that are no accident.
const UNANSWERED: u8 = 3;

pub struct Socket {
    pub fd: OwnedFd,
    pub is_tcp: bool,
    /// Until then its host cannot have been silent for long, so the kernel need not be asked.
    sound_until: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Sound,
    /// A packet has had no answer.
    Doubtful,
    /// Several have had none, for long enough to tell the user.
    Silent,
    /// And for all the time that a host is given.
    CutOff,
}

/// Makes a descriptor, raising the soft limit on their number if that is in the way.
pub fn with_descriptor<T>(mut make: impl FnMut() -> Result<T>) -> Result<T> {
    match retry_on_intr(&mut make) {
        Err(Errno::MFILE) => {
            let maximum = getrlimit(Resource::Nofile).maximum;
            setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).map_err(|_| Errno::MFILE)?;
            retry_on_intr(make)
        }
        made => made,
    }
}

/// An error in words, with the remedy where there is one.
pub fn explain(error: Errno) -> String {
    if error == Errno::MFILE {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        return format!("this process has used all its {limit} file descriptors; raise `ulimit -Hn`");
    }
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().to_lowercase()
}

impl Socket {
    fn new(place: Place) -> Result<(Self, SocketAddrAny)> {
        let address: SocketAddrAny = match place {
            Place::Unix(name) => SocketAddrUnix::new_abstract_name(unix_name(name).as_bytes())?.into(),
            Place::Tcp(address) => address.into(),
        };
        let family = address.address_family();
        let fd = with_descriptor(|| net::socket_with(family, SocketType::STREAM, FLAGS, None))?;
        Ok((Self { fd, is_tcp: family != AddressFamily::UNIX, sound_until: None }, address))
    }

    pub fn listen(place: Place) -> Result<Self> {
        let (socket, address) = Self::new(place)?;
        if matches!(place, Place::Tcp(address) if address.ip() == IpAddr::V6(Ipv6Addr::UNSPECIFIED)) {
            sockopt::set_ipv6_v6only(&socket.fd, false)?;
        }
        net::bind(&socket.fd, &address)?;
        // The kernel cuts this down to its own limit.
        net::listen(&socket.fd, i32::MAX)?;
        Ok(socket)
    }

    pub fn port(&self) -> Result<u16> {
        Ok(std::net::SocketAddr::try_from(net::getsockname(&self.fd)?)?.port())
    }

    /// Starts to connect. The socket is writable when that has ended, well or badly.
    pub fn connect(place: Place) -> Result<Self> {
        let (socket, address) = Self::new(place)?;
        match net::connect(&socket.fd, &address) {
            Ok(()) | Err(Errno::INPROGRESS | Errno::INTR) => Ok(socket),
            Err(error) => Err(error),
        }
    }

    pub fn accept(&self) -> Result<Self> {
        Ok(Self {
            fd: with_descriptor(|| net::accept_with(&self.fd, FLAGS))?,
            is_tcp: self.is_tcp,
            sound_until: None,
        })
    }

    /// Turns off Nagle's delay, and has the kernel probe an idle connection for longer than `patience`.
    /// The peer's kernel answers the probes however long its rank computes.
    pub fn tune(&self, patience: Duration) -> Result<()> {
        if self.is_tcp {
            let interval =
                patience.as_secs().div_ceil((MOST_PROBES - 2 * UNANSWERED).into()).min(i16::MAX as u64);
            sockopt::set_tcp_nodelay(&self.fd, true)?;
            self.probe_when_idle(patience)?;
            sockopt::set_tcp_keepintvl(&self.fd, Duration::from_secs(interval))?;
            sockopt::set_tcp_keepcnt(&self.fd, MOST_PROBES.into())?;
            sockopt::set_socket_keepalive(&self.fd, true)?;
        }
        Ok(())
    }

    /// If the connection has been idle that long already, the kernel sends a probe at once.
    fn probe_when_idle(&self, patience: Duration) -> Result<()> {
        sockopt::set_tcp_keepidle(&self.fd, idle_time(patience))
    }

    pub fn peer_ip(&self) -> Option<IpAddr> {
        Some(std::net::SocketAddr::try_from(net::getpeername(&self.fd).ok()??).ok()?.ip().to_canonical())
    }

    #[inline]
    pub fn send(&self, bytes: &[u8]) -> Result<usize> {
        sending(&[], || retry_on_intr(|| net::send(&self.fd, bytes, SendFlags::NOSIGNAL)))
    }

    /// Sends bytes that more will follow at once, in the same packet.
    pub fn send_start(&self, bytes: &[u8]) -> Result<usize> {
        sending(&[], || retry_on_intr(|| net::send(&self.fd, bytes, SendFlags::NOSIGNAL | SendFlags::MORE)))
    }

    #[inline]
    pub fn receive(&self, room: &mut [u8]) -> Result<usize> {
        retry_on_intr(|| net::recv(&self.fd, &mut *room, RecvFlags::empty())).map(|(len, _)| len)
    }

    /// # Safety
    /// The spans are readable.
    pub unsafe fn send_spans(&self, spans: &[Span]) -> Result<usize> {
        // SAFETY: `Span` and `IoSlice` are both laid out as `iovec`, and only the kernel reads through them.
        let slices = unsafe { std::slice::from_raw_parts(spans.as_ptr().cast::<IoSlice>(), spans.len()) };
        let send = || net::sendmsg(&self.fd, slices, &mut Default::default(), SendFlags::NOSIGNAL);
        sending(spans, || retry_on_intr(send))
    }

    /// # Safety
    /// The spans are writable.
    pub unsafe fn receive_spans(&self, spans: &mut [Span]) -> Result<usize> {
        let (first, count) = (spans.as_mut_ptr().cast::<IoSliceMut>(), spans.len());
        // SAFETY: `Span` and `IoSliceMut` are both laid out as `iovec`, and only the kernel writes through them.
        let slices = unsafe { std::slice::from_raw_parts_mut(first, count) };
        retry_on_intr(|| net::recvmsg(&self.fd, slices, &mut Default::default(), RecvFlags::empty()))
            .map(|message| message.bytes)
    }

    /// Whether the peer's kernel holds all that was sent, so that our exit cannot discard it.
    pub fn is_acknowledged(&self) -> bool {
        let mut unacknowledged: libc::c_int = 0;
        // SAFETY: SIOCOUTQ, which is TIOCOUTQ, writes one int.
        !self.is_tcp
            || unsafe { libc::ioctl(self.fd.as_raw_fd(), libc::TIOCOUTQ, &mut unacknowledged) } != 0
            || unacknowledged == 0
    }

    /// Sends the acknowledgement that the kernel is holding back.
    pub fn acknowledge(&self) {
        // If this fails, the kernel's own timer sends it.
        let _ = sockopt::set_tcp_quickack(&self.fd, true);
    }

    /// How the peer's host has taken our packets. Keep-alive probes stop while data is in flight, and
    /// TCP_USER_TIMEOUT would also end a connection whose receiver merely computes with a full window.
    pub fn health(&mut self, now: Instant, patience: Duration) -> Health {
        if !self.is_tcp || self.sound_until.is_some_and(|until| now < until) {
            return Health::Sound;
        }
        // SAFETY: `tcp_info` is plain integers.
        let mut info: libc::tcp_info = unsafe { std::mem::zeroed() };
        let mut len = size_of_val(&info) as libc::socklen_t;
        let (fd, room) = (self.fd.as_raw_fd(), (&raw mut info).cast());
        // SAFETY: the kernel writes at most `len` bytes.
        if unsafe { libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, room, &mut len) } != 0 {
            return Health::Sound;
        }
        let quiet = Duration::from_millis(info.tcpi_last_ack_recv.min(info.tcpi_last_data_recv).into());
        self.sound_until = Some(now + idle_time(patience).saturating_sub(quiet));
        match info.tcpi_retransmits.max(info.tcpi_probes) {
            0 => Health::Sound,
            1..UNANSWERED => {
                // The kernel's own probes are far apart. If this fails, they still come.
                let _ = self.probe_when_idle(patience);
                Health::Doubtful
            }
            _ if quiet >= patience => Health::CutOff,
            _ if quiet >= settings::warning_delay(patience) => Health::Silent,
            _ => Health::Doubtful,
        }
    }
}

/// How long a connection is idle before its first probe.
fn idle_time(patience: Duration) -> Duration {
    Duration::from_secs((patience.as_secs() / 2).clamp(1, 5))
}
