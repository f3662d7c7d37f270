//! Sending without a copy: the user's pages are lent to a pipe, and passed on from it to a socket.
//!
//! The kernel may read them until the receiver has them. That is sound here, since exposed memory
//! is left alone until the receiver says that it has it all.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use os::{Span, window};
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::pipe::{self, PipeFlags, SpliceFlags};

use super::calls::Socket;

/// Modest, since all the pipes of one user share a limit of 64 MiB.
const CAPACITY: usize = 128 * 1024;

/// The one pipe of a network, which is opened on first need.
#[derive(Default)]
pub struct Splicer {
    ends: Option<(OwnedFd, OwnedFd)>,
    /// The bytes in the pipe, and the socket that has yet to take them.
    held: usize,
    holder: RawFd,
    /// The kernel will not have it.
    is_refused: bool,
}

impl Splicer {
    pub fn is_free_for(&self, socket: &Socket) -> bool {
        !self.is_refused && (self.held == 0 || self.holder == socket.fd.as_raw_fd())
    }

    /// For a socket that is about to close.
    pub fn forget(&mut self, socket: &Socket) {
        if self.held > 0 && self.is_free_for(socket) {
            *self = Self::default();
        }
    }

    /// Says how many bytes the socket took. The next call must be for the rest, some of which are in the pipe.
    ///
    /// # Safety
    /// The spans stay readable and unchanged until the peer has read them, or is given up.
    pub unsafe fn send(&mut self, socket: &Socket, spans: &[Span]) -> Result<usize> {
        let (len, mut sent) = (spans.iter().map(|span| span.len).sum(), 0);
        self.holder = socket.fd.as_raw_fd();
        let result = without_sigpipe(|| {
            while sent < len {
                // SAFETY: as the caller promises.
                self.is_refused = self.held == 0 && unsafe { self.fill(&window(spans, sent, len)) }.is_err();
                let Some((pipe, _)) = self.ends.as_ref().filter(|_| self.held > 0) else { break };
                let mut flags = SpliceFlags::NONBLOCK;
                flags.set(SpliceFlags::MORE, sent + self.held < len);
                let taken = retry_on_intr(|| pipe::splice(pipe, None, &socket.fd, None, self.held, flags))?;
                (self.held, sent) = (self.held - taken, sent + taken);
            }
            Ok(sent)
        });
        if sent > 0 { Ok(sent) } else { result }
    }

    unsafe fn fill(&mut self, spans: &[Span]) -> Result<()> {
        let open = || pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK);
        let resize = |ends: (OwnedFd, OwnedFd)| pipe::fcntl_setpipe_size(&ends.1, CAPACITY).map(|_| ends);
        let ends = self.ends.take().map_or_else(|| open().and_then(resize), Ok)?;
        let (_, write_end) = self.ends.insert(ends);
        // SAFETY: `Span` and `IoSliceRaw` are both laid out as `iovec`; the rest is the caller's promise.
        self.held = os::valgrind::sending(spans, || unsafe {
            let slices = std::slice::from_raw_parts(spans.as_ptr().cast(), spans.len());
            retry_on_intr(|| pipe::vmsplice(&*write_end, slices, SpliceFlags::NONBLOCK))
        })?;
        Ok(())
    }
}

/// `splice` has no flag against SIGPIPE, so the signal is blocked, and taken if it may have come.
fn without_sigpipe(call: impl FnOnce() -> Result<usize>) -> Result<usize> {
    // SAFETY: the sets are initialised before they are read, and this thread's mask is put back.
    unsafe {
        let (mut only, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut only);
        libc::sigaddset(&mut only, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &only, &mut before);
        let result = call();
        if result.is_err_and(|error| error != Errno::AGAIN) {
            libc::sigtimedwait(&only, std::ptr::null_mut(), &std::mem::zeroed());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}
