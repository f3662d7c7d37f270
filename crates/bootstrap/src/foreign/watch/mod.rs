//! In place of an agent, each rank has a thread that sleeps. That of a host's first living rank is its steward.

mod host;
mod inbox;
mod mail;
mod office;
mod thread;

use std::io;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub use host::Host;
use inbox::Inbox;
pub use inbox::{Note, Task};
pub use mail::Mail;
use office::FLUSH_LIMIT;
use thread::{Abort, PLEADING, Thread};

use super::steward::Plea;

pub struct Watch {
    inbox: Arc<Inbox>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// A forked child has no such thread.
    pid: u32,
}

impl Watch {
    pub fn start(host: Arc<Host>, abort: Abort) -> io::Result<Self> {
        let inbox = Arc::new(Inbox::new()?);
        let thread = Thread::new(host, inbox.clone(), abort);
        let thread = Some(os::thread::spawn_deaf("campion-watch", || thread.run())?).into();
        Ok(Self { inbox, thread, pid: std::process::id() })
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

    /// For a process that exits. Memcheck takes a thread that is still there for a leak, so then it is awaited.
    pub fn leave(&self) {
        self.have_done(Task::Leave);
        let Some(thread) = self.thread.lock().unwrap().take_if(|_| os::valgrind::is_memcheck()) else {
            return;
        };
        let start = Instant::now();
        while !thread.is_finished() && start.elapsed() < FLUSH_LIMIT {
            std::thread::sleep(Duration::from_millis(1));
        }
        thread.is_finished().then(|| thread.join());
    }

    /// Has the job ended, and the first of all pleas shown. It returns only if the thread cannot do that.
    pub fn plead(&self, plea: Plea) {
        if self.pid == std::process::id() {
            self.give(Task::Tell(Note::Plea(plea)));
            std::thread::sleep(2 * PLEADING);
        }
    }
}
