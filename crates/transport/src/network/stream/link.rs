//! All that a process keeps for one peer.

use rustix::io::Errno;

use super::inbox::Inbox;
use super::outbox::{Outbox, Stock};
use super::socket::Socket;
use crate::ProcessId;
use crate::network::queue::Batcher;

/// The most system calls that one link gets in a row, in each direction.
pub const TURNS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Connecting,
    Open,
    /// The peer takes nothing more, but what it sent can still be read.
    Deaf,
    Lost,
}

pub struct Link {
    pub peer: ProcessId,
    pub state: State,
    pub socket: Option<Socket>,
    pub inbox: Inbox,
    pub outbox: Outbox,
    pub batcher: Batcher,
    /// In the list of links with something to write.
    pub is_listed: bool,
    /// The watcher reports room to send, and nothing is written until it does.
    pub awaits_room: bool,
    /// Writes in a row that found no room.
    pub refusals: u32,
    /// Something was written since the peer's kernel was last seen to have everything.
    pub is_unconfirmed: bool,
    /// The peer has been asked to acknowledge all frames so far.
    pub is_hurried: bool,
}

impl Link {
    pub fn new(peer: ProcessId, state: State) -> Self {
        Self {
            peer,
            state,
            socket: None,
            inbox: Inbox::default(),
            outbox: Outbox::default(),
            batcher: Batcher::default(),
            is_listed: false,
            awaits_room: false,
            refusals: 0,
            is_unconfirmed: false,
            is_hurried: false,
        }
    }

    #[inline]
    pub fn takes_output(&self) -> bool {
        matches!(self.state, State::Connecting | State::Open)
    }

    /// Writes a bounded share of the outbox, and says whether anything moved.
    #[inline]
    pub fn write(&mut self, stock: &mut Stock) -> bool {
        let Some(socket) = &self.socket else { return false };
        let mut moved = false;
        for _ in 0..TURNS {
            if self.outbox.is_empty() {
                break;
            }
            match self.outbox.write(socket, stock) {
                Ok(took_all) => {
                    (moved, self.is_unconfirmed, self.refusals) = (true, true, 0);
                    if !took_all {
                        break;
                    }
                }
                Err(Errno::AGAIN | Errno::NOBUFS | Errno::NOMEM) => {
                    self.refusals += 1;
                    break;
                }
                // The end is reported when reading gets there, after the peer's last frames.
                Err(_) => {
                    let _ = rustix::net::shutdown(&socket.fd, rustix::net::Shutdown::Both);
                    self.state = State::Deaf;
                    self.outbox.clear(stock);
                    return true;
                }
            }
        }
        moved
    }

    /// Whether the peer's kernel has all that was written.
    pub fn confirm(&mut self) -> bool {
        if self.is_unconfirmed {
            self.is_unconfirmed = self.state == State::Open
                && self.socket.as_ref().is_some_and(|socket| !socket.is_acknowledged());
        }
        !self.is_unconfirmed
    }
}
