//! Passes a rank's signals on to its command, which has a process group of its own.

use std::io;
use std::sync::{Arc, Mutex};

use libc::{SIGTSTP, SIGUSR1, SIGUSR2};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::system::{Signals, suspend};

#[derive(Default)]
struct State {
    group: Option<Pid>,
    /// The rank has output to see to, so a signal does not end it yet.
    is_busy: bool,
    ending: Option<i32>,
}

#[derive(Clone, Default)]
pub struct Relay(Arc<Mutex<State>>);

impl State {
    fn pass(&self, signal: i32) {
        self.group.zip(Signal::from_named_raw(signal)).inspect(|it| _ = kill_process_group(it.0, it.1));
    }

    fn end_if_due(&self) {
        self.ending.filter(|_| !self.is_busy).inspect(|signal| signal_hook::low_level::exit(128 + signal));
    }

    fn hear(&mut self, signal: i32) {
        self.pass(signal);
        match signal {
            SIGUSR1 | SIGUSR2 => {}
            SIGTSTP => {
                suspend();
                self.pass(libc::SIGCONT);
            }
            _ => self.ending = Some(signal),
        }
        self.end_if_due();
    }
}

impl Relay {
    /// The process must have one thread.
    pub fn start() -> io::Result<Self> {
        let (signals, relay) = (Signals::take_over()?, Self::default());
        let state = relay.0.clone();
        std::thread::Builder::new().spawn(move || {
            loop {
                _ = poll(&mut [PollFd::new(&signals, PollFlags::IN)], None);
                signals.take().inspect(|&signal| state.lock().unwrap().hear(signal));
            }
        })?;
        Ok(relay)
    }

    /// A rank that is not busy ends as soon as a signal has asked for that.
    pub fn set_busy(&self, is_busy: bool) {
        let mut state = self.0.lock().unwrap();
        state.is_busy = is_busy;
        state.end_if_due();
    }

    /// Names the group until the result is dropped, which must be before its leader is reaped.
    pub fn aim(&self, group: Pid) -> impl Drop {
        struct Aim<'a>(&'a Relay);
        impl Drop for Aim<'_> {
            fn drop(&mut self) {
                self.0.0.lock().unwrap().group = None;
            }
        }
        let mut state = self.0.lock().unwrap();
        state.group = Some(group);
        state.ending.inspect(|&signal| state.pass(signal));
        Aim(self)
    }

    pub fn is_ending(&self) -> bool {
        self.0.lock().unwrap().ending.is_some()
    }
}
