//! All that is kept for one peer, and the numbering that orders and bounds its packets.

use std::collections::VecDeque;

use os::Span;
use smallvec::SmallVec;

use super::fabric::Region;
use super::shortage::Refusal;
use super::wire::{Frames, Header};
use crate::ProcessId;
use crate::network::queue::{Batcher, Queue};

/// The most packets that a peer has not acknowledged. It bounds what a provider must buffer.
pub const WINDOW: u16 = 128;

/// How frames go to a peer. Frames from it are taken however they come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Our greeting has had no answer yet.
    Greeted,
    /// Our first packet has had no answer yet.
    Probing,
    Fabric,
    Control,
    Lost,
}

pub struct Peer {
    pub id: ProcessId,
    pub route: Route,
    /// libfabric's handle for the peer, and the pass that it gave us.
    pub address: Option<(u64, u64)>,
    /// Frames that no packet has taken yet, each after its length.
    pub backlog: Queue,
    pub batcher: Batcher,
    pub fetches: VecDeque<Fetch>,
    /// Sends and reads that have not completed.
    pub sends: usize,
    pub reads: usize,
    /// In the list of peers with something to post.
    pub is_listed: bool,
    pub numbers: Numbers,
    pub watch: Option<Watch>,
    pub refusal: Option<Refusal>,
}

/// Kept while the fabric's link to a peer is in doubt.
#[derive(Default)]
pub struct Watch {
    /// How often the peer has polled its fabric dry without acknowledging anything.
    pub pongs: u32,
    pub awaits_pong: bool,
    pub acknowledged: u16,
}

impl Peer {
    pub fn new(id: ProcessId, route: Route) -> Self {
        Self {
            id,
            route,
            address: None,
            backlog: Queue::default(),
            batcher: Batcher::default(),
            fetches: VecDeque::new(),
            sends: 0,
            reads: 0,
            is_listed: false,
            numbers: Numbers::default(),
            watch: None,
            refusal: None,
        }
    }
}

#[derive(Default)]
pub struct Numbers {
    sent: u16,
    pub acknowledged: u16,
    /// Of the packets not acknowledged, how many lead up to the last with frames.
    undelivered: u16,
    taken: u16,
    /// The value of `taken` that the peer was last told.
    reported: u16,
    /// Packets that came before their turn: number, whether it asks, frames.
    early: Vec<(u16, bool, Vec<u8>)>,
    /// The next packet is to ask for an acknowledgement.
    must_ask: bool,
    has_asked: bool,
    is_asked: bool,
}

impl Numbers {
    #[inline]
    pub fn unacknowledged(&self) -> u16 {
        self.sent.wrapping_sub(self.acknowledged)
    }

    #[inline]
    pub fn has_window(&self) -> bool {
        self.unacknowledged() < WINDOW
    }

    pub fn are_frames_delivered(&self) -> bool {
        self.undelivered == 0
    }

    /// Has the peer acknowledge all packets so far, unless it has been asked to already.
    pub fn ask(&mut self) {
        self.must_ask |= !self.has_asked;
    }

    pub fn stop_asking(&mut self) {
        self.must_ask = false;
    }

    /// Whether a packet is due even without frames.
    #[inline]
    pub fn owes_packet(&self) -> bool {
        self.is_asked
            || self.taken.wrapping_sub(self.reported) >= WINDOW / 2
            || self.must_ask && self.has_window()
    }

    #[inline]
    pub fn header(&self, pass: u64) -> Header {
        Header { pass, number: self.sent, taken: self.taken, asks: self.must_ask && self.has_window() }
    }

    #[inline]
    pub fn note_sent(&mut self, header: Header, has_frames: bool) {
        (self.reported, self.is_asked) = (header.taken, false);
        if has_frames || header.asks {
            self.sent = self.sent.wrapping_add(1);
            (self.must_ask, self.has_asked) = (false, header.asks);
        }
        if has_frames {
            self.undelivered = self.unacknowledged();
        }
    }

    /// Takes a packet, and hands over the frames whose turn has come. `None` if it makes no sense.
    #[inline]
    pub fn take(&mut self, header: Header, frames: &[u8], mut sink: impl FnMut(&[u8])) -> Option<()> {
        // An acknowledgement that a later one has overtaken falls outside the range.
        let news = header.taken.wrapping_sub(self.acknowledged);
        if news <= self.unacknowledged() {
            self.acknowledged = header.taken;
            self.undelivered = self.undelivered.saturating_sub(news);
        }
        if frames.is_empty() && !header.asks {
            return Some(());
        }
        if header.number != self.taken {
            let fits = header.number.wrapping_sub(self.taken) < WINDOW && self.early.len() < WINDOW.into();
            return fits.then(|| self.early.push((header.number, header.asks, frames.to_vec())));
        }
        self.deliver(header.asks, frames, &mut sink)?;
        while let Some(at) = self.early.iter().position(|early| early.0 == self.taken) {
            let (_, asks, frames) = self.early.swap_remove(at);
            self.deliver(asks, &frames, &mut sink)?;
        }
        Some(())
    }

    #[inline]
    fn deliver(&mut self, asks: bool, frames: &[u8], sink: &mut impl FnMut(&[u8])) -> Option<()> {
        self.taken = self.taken.wrapping_add(1);
        self.is_asked |= asks;
        let mut frames = Frames(frames);
        frames.by_ref().for_each(sink);
        frames.0.is_empty().then_some(())
    }
}

pub type Regions = SmallVec<[Region; 2]>;

/// What one read moves.
pub(super) struct Piece {
    pub(super) target: Span,
    /// Which of the fetch's regions holds the target, if it needs any.
    pub(super) region: usize,
    pub(super) source: u64,
    pub(super) key: u64,
}

pub struct Fetch {
    pub(super) token: u32,
    pub(super) unposted: VecDeque<Piece>,
    pub(super) unfinished: usize,
    pub(super) regions: Regions,
}
