//! What a rank's other threads, and its neighbours on the host, say to the watch.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};

use judge::Waiting;
use rustix::event::{EventfdFlags, eventfd};
use serde::{Deserialize, Serialize};

use crate::Post;
use crate::foreign::steward::Plea;

/// From a rank to its host's steward.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Note {
    /// Its entry in the node table has changed.
    Look,
    Waiting(Box<Waiting>),
    /// Asks for [`Notice::Flushed`] once other hosts know what the node table says.
    Flush,
    Over,
    Plea(Plea),
}

/// From a steward to its host's ranks.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Notice {
    Flushed,
    Over,
    Ending(i32),
}

pub enum Task {
    Tell(Note),
    /// The sender is dropped once other hosts know.
    Flush(Sender<()>),
    /// The same for the process's exit, with which the thread ends.
    Leave(Sender<()>),
    Adopt(Arc<dyn Post>),
    /// The next bytes from another host's steward.
    Mail(u32, Vec<u8>),
    /// The network has lost some peer.
    Loss,
}

pub struct Inbox {
    tasks: Mutex<Vec<Task>>,
    /// Readable while there are tasks.
    pub bell: OwnedFd,
}

impl Inbox {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            tasks: Mutex::default(),
            bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
        })
    }

    pub fn push(&self, task: Task) {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner).push(task);
        _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }

    pub fn take(&self) -> Vec<Task> {
        _ = rustix::io::read(&self.bell, &mut [0; 8]);
        std::mem::take(&mut self.tasks.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
