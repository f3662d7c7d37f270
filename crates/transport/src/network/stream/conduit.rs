//! Sending without a copy: the user's pages are lent to a pipe, and passed on from it to a socket.
//!
//! The kernel may read them until the receiver has them. That is sound here, since exposed memory
//! is left alone until the receiver says that it has it all.

use std::os::fd::OwnedFd;

use os::Span;
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::pipe::{self, IoSliceRaw, PipeFlags, SpliceFlags};

use super::socket::Socket;

/// Modest, since all the pipes of one user share a limit of 64 MiB.
const CAPACITY: usize = 128 * 1024;

pub struct Conduit {
    read_end: OwnedFd,
    write_end: OwnedFd,
    /// The bytes that the socket has not taken yet.
    pub held: usize,
}

/// The one conduit of a process, which links borrow for a piece at a time.
#[derive(Default)]
pub enum Lender {
    #[default]
    Unopened,
    Has(Conduit),
    /// It is lent, or the kernel will not have it.
    Empty,
}

impl Lender {
    pub fn lend(&mut self) -> Option<Conduit> {
        match std::mem::replace(self, Self::Empty) {
            Self::Unopened => Conduit::open().ok(),
            Self::Has(conduit) => Some(conduit),
            Self::Empty => None,
        }
    }

    pub fn take_back(&mut self, conduit: Option<Conduit>) {
        match conduit {
            Some(conduit) if conduit.held == 0 => *self = Self::Has(conduit),
            Some(_) => *self = Self::Unopened,
            None => {}
        }
    }
}

impl Conduit {
    fn open() -> Result<Self> {
        let (read_end, write_end) = pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        pipe::fcntl_setpipe_size(&write_end, CAPACITY)?;
        Ok(Self { read_end, write_end, held: 0 })
    }

    /// Takes the first bytes of `spans`, and says how many.
    ///
    /// # Safety
    /// The spans stay readable and unchanged until the peer has read them, or is given up.
    pub unsafe fn fill(&mut self, spans: &[Span]) -> Result<usize> {
        // SAFETY: `Span` and `IoSliceRaw` are both laid out as `iovec`; the rest is the caller's promise.
        let lend = || unsafe {
            let slices = std::slice::from_raw_parts(spans.as_ptr().cast::<IoSliceRaw>(), spans.len());
            pipe::vmsplice(&self.write_end, slices, SpliceFlags::NONBLOCK)
        };
        let len = os::valgrind::sending(spans, || retry_on_intr(lend))?;
        self.held += len;
        Ok(len)
    }

    /// Passes on what the socket has room for. With `more`, a last short packet may wait.
    pub fn pour(&mut self, socket: &Socket, more: bool) -> Result<()> {
        let flags = if more { SpliceFlags::NONBLOCK | SpliceFlags::MORE } else { SpliceFlags::NONBLOCK };
        let held = self.held;
        let splice = || pipe::splice(&self.read_end, None, &socket.fd, None, held, flags);
        self.held -=
            without_sigpipe(|| retry_on_intr(splice), |sent| sent != Ok(held) && sent != Err(Errno::AGAIN))?;
        Ok(())
    }
}

/// `splice` has no flag against SIGPIPE, so the signal is blocked, and taken if it may have come.
fn without_sigpipe<T: Copy>(call: impl FnOnce() -> T, may_have_raised: impl FnOnce(T) -> bool) -> T {
    // SAFETY: the sets are initialised before they are read, and this thread's mask is put back.
    unsafe {
        let (mut only, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut only);
        libc::sigaddset(&mut only, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &only, &mut before);
        let result = call();
        if may_have_raised(result) {
            libc::sigtimedwait(&only, std::ptr::null_mut(), &std::mem::zeroed());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}
