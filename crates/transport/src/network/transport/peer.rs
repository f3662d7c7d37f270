//! All that is kept for one peer.

use std::time::Instant;

use crate::ProcessId;
use crate::network::socket::{Inbox, Outbox, Socket};
use crate::network::{Event, Sink, context::Context, ofi::Channel, packet::Header, queue::Queue};

/// The frames to a peer between two polls that go at once, so that a program that sends and then computes loses
/// nothing. Only a burst is gathered.
const AT_ONCE: u32 = 2;
/// Past this, one more system call costs little beside the copying.
const BATCH_LIMIT: usize = 16 * 1024;

/// How frames go to a peer. Frames from it are taken however they come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Route {
    #[default]
    Socket,
    /// They wait, since our first packet has had no answer yet.
    Probing,
    Fabric,
    Lost(Instant),
}

#[derive(Default)]
pub struct Peer {
    pub id: ProcessId,
    pub route: Route,
    /// `None` while it is being called, and once it is lost.
    pub socket: Option<Socket>,
    pub inbox: Inbox,
    pub outbox: Outbox,
    pub channel: Channel,
    /// The length of the frame just reserved.
    pub reserved: usize,
    /// The socket is full, and the epoll set will say when it is not.
    pub awaits_room: bool,
    /// It has been asked to acknowledge all frames so far.
    pub is_hurried: bool,
    /// While it is in doubt whether packets get through: the pings that it has answered since it acknowledged any.
    pub doubt: Option<u32>,
    pub awaits_pong: bool,
    /// A count of the polls, and the frames that may be batched since that one.
    pub burst: (u64, u32),
}

impl Peer {
    pub fn is_lost(&self) -> bool {
        matches!(self.route, Route::Lost(_))
    }

    pub fn uses_packets(&self) -> bool {
        matches!(self.route, Route::Probing | Route::Fabric)
    }

    /// Where frames to it wait.
    pub fn queue(&mut self) -> &mut Queue {
        if self.uses_packets() { &mut self.channel.backlog } else { &mut self.outbox.records }
    }

    /// Whether the latest frame may wait for others.
    pub fn is_in_burst(&mut self, polls: u64) -> bool {
        self.burst = (polls, if self.burst.0 == polls { self.burst.1.saturating_add(1) } else { 1 });
        self.burst.1 > AT_ONCE && self.queue().len() < BATCH_LIMIT
    }

    /// Asks for an acknowledgement, and watches whether one comes.
    pub fn suspect(&mut self) {
        (self.channel.window.must_ask, self.doubt) = (true, self.doubt.or(Some(0)));
    }

    /// Takes a packet. Frames or an acknowledgement show that packets pass in both directions.
    pub fn take(&mut self, header: Header, body: &[u8], sink: Sink) -> Result<(), String> {
        let has_news = self.channel.window.take(header, body, |frame| sink(Event::Frame(self.id, frame)))?;
        if self.route == Route::Probing && (has_news || !body.is_empty()) {
            (self.route, self.doubt) = (Route::Fabric, None);
        }
        self.doubt = self.doubt.map(|pongs| if has_news { 0 } else { pongs });
        Ok(())
    }

    /// Forgets all but the reads that are under way, which libfabric cannot cancel.
    pub fn close(&mut self, context: &Context) {
        self.inbox.fetches.iter().for_each(|&(token, _)| context.report(Event::Aborted(token)));
        let Channel { fetches, sends, reads, .. } = std::mem::take(&mut self.channel);
        let channel = Channel { fetches, sends, reads, ..Channel::default() };
        *self = Self { id: self.id, route: Route::Lost(Instant::now()), channel, ..Self::default() };
        (reads == 0).then(|| self.channel.abort(context));
    }
}
