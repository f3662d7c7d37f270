//! One wait of the event loop. Each part says afresh what it waits for, so nothing is registered
//! and nothing can go stale.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub struct Watch<'a, S> {
    files: Vec<PollFd<'a>>,
    sources: Vec<Option<S>>,
    deadline: Option<Instant>,
    hangup: Option<S>,
}

impl<'a, S> Watch<'a, S> {
    pub fn new() -> Self {
        Self { files: Vec::new(), sources: Vec::new(), deadline: None, hangup: None }
    }

    pub fn readable(&mut self, file: &'a impl AsFd, source: impl Into<S>) {
        self.files.push(PollFd::new(file, PollFlags::IN));
        self.sources.push(Some(source.into()));
    }

    /// Only ends the wait: every turn of the loop writes what it can.
    pub fn writable(&mut self, file: BorrowedFd<'a>) {
        self.files.push(PollFd::from_borrowed_fd(file, PollFlags::OUT));
        self.sources.push(None);
    }

    /// Reports `source`, after the others, if the far end of any file has been closed.
    pub fn on_hangup(&mut self, source: S) {
        self.hangup = Some(source);
    }

    pub fn until(&mut self, deadline: Option<Instant>) {
        self.deadline = self.deadline.into_iter().chain(deadline).min();
    }

    /// The sources that are ready, in the order in which they were added.
    pub fn wait(mut self) -> Vec<S> {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        // After an interruption nothing is ready, and the loop comes round again.
        let _ = poll(&mut self.files, left.and_then(|left| Timespec::try_from(left).ok()).as_ref());
        let ready = self.files.iter().map(|file| !file.revents().is_empty());
        let hangup =
            self.hangup.filter(|_| self.files.iter().any(|file| file.revents().contains(PollFlags::HUP)));
        let sources =
            self.sources.into_iter().zip(ready).filter_map(|(source, ready)| source.filter(|_| ready));
        sources.chain(hangup).collect()
    }
}
