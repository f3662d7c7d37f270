//! Signals as input on a descriptor, for the commands; the library leaves its caller's alone.

use std::io;
use std::mem::{offset_of, zeroed};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};

use super::checked;

const PASSED_ON: [i32; 6] = [SIGINT, SIGTERM, SIGQUIT, SIGTSTP, SIGUSR1, SIGUSR2];

pub struct Signals(OwnedFd);

impl Signals {
    /// Takes over the signals that a launcher passes on. The process must have one thread.
    pub fn take_over() -> io::Result<Self> {
        // SAFETY: zero is valid for these structures, every pointer is to a local, and the
        // descriptor is new.
        unsafe {
            let mut set = zeroed();
            for signal in PASSED_ON {
                libc::sigaddset(&mut set, signal);
            }
            let mut hangup: libc::sigaction = zeroed();
            libc::sigaction(SIGHUP, null(), &mut hangup);
            // Under nohup it stays ignored.
            if hangup.sa_sigaction != libc::SIG_IGN {
                libc::sigaddset(&mut set, SIGHUP);
            }
            // If this is inherited as ignored, children's statuses are thrown away.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_BLOCK, &set, null_mut());
            // Ranks must not inherit one as ignored, as a script's background jobs have SIGINT.
            for signal in PASSED_ON {
                libc::signal(signal, libc::SIG_DFL);
            }
            let fd = checked(libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))?;
            Ok(Self(OwnedFd::from_raw_fd(fd)))
        }
    }

    pub fn take(&self) -> Option<i32> {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut info).ok()?;
        Some(i32::from_ne_bytes(*info[offset_of!(libc::signalfd_siginfo, ssi_signo)..].first_chunk()?))
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Stops this process until it is continued.
pub fn suspend() {
    let _ = signal_hook::low_level::raise(libc::SIGSTOP);
}

/// Such as `signal 11 (SIGSEGV)`.
pub fn describe_signal(signal: i32) -> String {
    match signal_hook::low_level::signal_name(signal) {
        Some(name) => format!("signal {signal} ({name})"),
        None => format!("signal {signal}"),
    }
}
