//! Lending this process's terminal to a debugger.

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpgrp, kill_process_group, waitid};
use rustix::stdio::stdin;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp};

/// Whether standard input is a terminal whose keys are for this process.
pub fn is_in_foreground() -> bool {
    tcgetpgrp(stdin()) == Ok(getpgrp())
}

/// Dropping it takes the terminal back, as it was.
pub struct Loan {
    modes: Termios,
    pub borrower: Option<Pid>,
}

impl Loan {
    pub fn prepare() -> std::io::Result<Self> {
        // SAFETY: zero is a valid set. In the background this process must still write, and take the terminal back.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigaddset(&mut set, libc::SIGTTOU);
            libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        }
        Ok(Self { modes: tcgetattr(stdin())?, borrower: None })
    }

    /// The shell knows nothing of the borrower, so after Ctrl-Z nobody would read the terminal.
    pub fn undo_suspension(&self) {
        let is_stopped = |&pid: &Pid| {
            matches!(waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG), Ok(Some(_)))
        };
        self.borrower.filter(is_stopped).inspect(|&pid| _ = kill_process_group(pid, Signal::CONT));
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let _ = tcsetpgrp(stdin(), getpgrp());
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.modes);
    }
}
