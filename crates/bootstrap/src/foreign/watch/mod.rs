//! In place of an agent, each rank has a thread that sleeps. That of a host's first living rank is its steward.

mod host;
mod inbox;
mod mail;
mod office;
mod thread;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

pub use host::Host;
use inbox::Inbox;
pub use inbox::{Note, Task};
pub use mail::Mail;
use office::FLUSH_LIMIT;
use thread::{Abort, PLEADING, Thread};

use super::steward::Plea;

pub struct Watch {
    inbox: Arc<Inbox>,
    /// A forked child has no such thread.
    pid: u32,
}

impl Watch {
    pub fn start(host: Arc<Host>, abort: Abort) -> io::Result<Self> {
        let inbox = Arc::new(Inbox::new()?);
        let thread = Thread::new(host, inbox.clone(), abort);
        os::thread::spawn_deaf("campion-watch", || thread.run())?;
        Ok(Self { inbox, pid: std::process::id() })
    }

    pub fn give(&self, task: Task) {
        (self.pid == std::process::id()).then(|| self.inbox.push(task));
    }

    /// Waits until the thread has done a task, or is held up by a steward that is stopped.
    pub fn have_done(&self, task: fn(Sender<()>) -> Task) {
        let (done, waiter) = channel();
        self.give(task(done));
        _ = waiter.recv_timeout(FLUSH_LIMIT + Duration::from_millis(200));
    }

    /// Has the job ended, and the first of all pleas shown. It returns only if the thread cannot do that.
    pub fn plead(&self, plea: Plea) {
        if self.pid == std::process::id() {
            self.give(Task::Tell(Note::Plea(plea)));
            std::thread::sleep(2 * PLEADING);
        }
    }
}
