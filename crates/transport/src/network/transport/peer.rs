//! All that is kept for one peer.

use crate::ProcessId;
use crate::network::socket::{Inbox, Outbox, Socket};
use crate::network::{Event, context::Context, frames::Frames};

#[derive(Default)]
pub struct Peer {
    pub id: ProcessId,
    pub is_lost: bool,
    /// `None` while it is being called, and once it is lost.
    pub socket: Option<Socket>,
    pub inbox: Inbox,
    pub outbox: Outbox,
    pub frames: Frames,
    /// The socket is full, and the epoll set will say when it is not.
    pub awaits_room: bool,
    /// It has been asked to acknowledge all frames so far.
    pub is_hurried: bool,
}

impl Peer {
    pub fn close(&mut self, context: &Context) {
        self.inbox.fetches.iter().for_each(|&(token, _)| context.report(Event::Aborted(token)));
        *self = Self { id: self.id, is_lost: true, ..Self::default() };
    }
}
