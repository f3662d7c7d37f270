//! One epoll set over all the sockets of a process.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};

use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Result;
use smallvec::SmallVec;

use super::socket::with_descriptor;

const BATCH: usize = 64;

/// What a descriptor belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Link(u32),
    Listener(u32),
    Attempt(u32),
    /// Only there to wake a sleeper.
    Guest,
}

impl Key {
    fn data(self) -> EventData {
        let (kind, index) = match self {
            Self::Link(index) => (0, index),
            Self::Listener(index) => (1, index),
            Self::Attempt(index) => (2, index),
            Self::Guest => (3, 0),
        };
        EventData::new_u64(kind << 32 | u64::from(index))
    }

    fn from_data(data: EventData) -> Self {
        let index = data.u64() as u32;
        match data.u64() >> 32 {
            0 => Self::Link(index),
            1 => Self::Listener(index),
            2 => Self::Attempt(index),
            _ => Self::Guest,
        }
    }
}

pub struct Ready {
    pub key: Key,
    /// There are bytes, an end or an error to read.
    pub readable: bool,
}

pub struct Watcher(OwnedFd);

fn interest(room: bool) -> EventFlags {
    if room { EventFlags::IN | EventFlags::OUT } else { EventFlags::IN }
}

impl Watcher {
    pub fn new() -> Result<Self> {
        with_descriptor(|| epoll::create(epoll::CreateFlags::CLOEXEC)).map(Self)
    }

    /// Watches for input, and with `room` for room to send too.
    pub fn add(&self, fd: impl AsFd, key: Key, room: bool) -> Result<()> {
        epoll::add(&self.0, fd, key.data(), interest(room))
    }

    pub fn change(&self, fd: impl AsFd, key: Key, room: bool) -> Result<()> {
        epoll::modify(&self.0, fd, key.data(), interest(room))
    }

    /// Closing is not enough: a forked child may hold the descriptor too.
    pub fn remove(&self, fd: impl AsFd) {
        // The only error is that it is not in the set.
        let _ = epoll::delete(&self.0, fd);
    }

    pub fn ready(&self) -> SmallVec<[Ready; 8]> {
        let mut room = [const { MaybeUninit::uninit() }; BATCH];
        let Ok((events, _)) = epoll::wait(&self.0, &mut room, Some(&Timespec::default())) else {
            return SmallVec::new();
        };
        let ready = |&epoll::Event { data, flags, .. }| Ready {
            key: Key::from_data(data),
            readable: flags != EventFlags::OUT,
        };
        events.iter().map(ready).collect()
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}
