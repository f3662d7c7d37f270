//! Noticing that processes have ended, with no signal handler, no thread and no pidfd, which Linux 4.18 lacks.
//!
//! The kernel is asked. A process that ends closes its pipes and sockets a moment before, so it is asked soon
//! after any hang-up, and then less and less often.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use rustix::process::Pid;

const SHORTEST_GAP: Duration = Duration::from_micros(50);
/// For a process whose descriptors something else still holds.
const LONGEST_GAP: Duration = Duration::from_millis(250);

/// When to look for processes that have ended.
pub struct Lookout {
    alerted: Instant,
    pub next_look: Instant,
}

impl Lookout {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { alerted: now, next_look: now }
    }

    /// Something suggests that a process is about to end.
    pub fn alert(&mut self) {
        *self = Self::new();
    }

    pub fn is_due(&mut self) -> bool {
        let now = Instant::now();
        let is_due = self.next_look <= now;
        if is_due {
            self.next_look = now + ((now - self.alerted) / 4).clamp(SHORTEST_GAP, LONGEST_GAP);
        }
        is_due
    }
}

/// A process that is not this one's child. Its open `stat` file stays its own when its id is used again.
pub struct Descendant(File);

impl Descendant {
    pub fn find(pid: Pid) -> io::Result<Self> {
        File::open(format!("/proc/{}/stat", pid.as_raw_pid())).map(Self)
    }

    /// Also while its parent has yet to wait for it, but not while any thread outlives the first.
    pub fn has_ended(&self) -> bool {
        let mut stat = [0; 512];
        match self.0.read_at(&mut stat, 0) {
            Ok(len) => {
                let stat = String::from_utf8_lossy(&stat[..len]);
                // From the state on; proc_pid_stat(5) has the count of threads 17 fields later.
                let mut fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
                matches!((fields.next(), fields.nth(16)), (Some("Z" | "X"), Some("0" | "1")))
            }
            Err(error) => error.raw_os_error() == Some(libc::ESRCH),
        }
    }
}
