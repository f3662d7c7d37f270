//! Everything under the engine's lock. Nothing here blocks or calls out: the state changes when an
//! operation starts, and when [`Core::poll`] finds a frame or news of a departure.

mod advert;
mod brisk;
mod bulk;
mod closing;
pub(crate) mod contexts;
mod express;
mod flow;
mod greeting;
mod inbox;
mod intake;
mod links;
mod membership;
mod outbox;
mod receive;
mod requeue;
mod revocation;
mod send;
mod shortcut;
mod single_copy;
mod slot;
pub(crate) mod slots;
mod spares;
mod stage;
mod tentative;
pub(crate) mod wire;

use std::sync::Arc;

use bootstrap::Job;
use transport::shm::{self, Shm};

pub use bulk::HEAD_LIMIT;
pub(crate) use intake::Intake;
pub use links::PeerId;
pub(crate) use links::{Peer, Route, SHORT_LIMIT};
pub(crate) use receive::{Message, Posting};
pub(crate) use send::{ROOMY_EAGER_LIMIT, Sending};
pub(crate) use shortcut::Receipt;
pub use slots::RequestId;

use crate::Error;
use crate::wait::{Crowd, FutileTests, Rotation, Sleepers, Turns};
use bulk::Bulk;
use contexts::Contexts;
use flow::Flow;
use links::Links;
use slots::{Slots, flag};
use spares::Spares;

/// Traffic since the start, and the queues as they stand.
///
/// Two that are counted together are kept apart here, or the compiler would add them as a slower vector.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Counters {
    pub messages_sent: u64,
    pub messages_received: u64,
    pub posted_receives: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub unexpected_messages: u64,
    /// The memory that unexpected messages take.
    pub unexpected_bytes: u64,
    /// Sent over a network by way of its own buffers, headers included.
    pub network_staged_bytes: u64,
    /// Received over a network straight from the sender's buffer into the user's.
    pub network_direct_bytes: u64,
}

pub(crate) struct Core {
    pub slots: Slots,
    pub contexts: Contexts,
    pub links: Links,
    pub counters: Counters,
    pub sleepers: Sleepers,
    pub turns: Turns,
    pub rotation: Rotation,
    pub crowd: Crowd,
    pub futile_tests: FutileTests,
    pub latest: Option<crate::collective::Latest>,
    /// Counts polls, and the blocking receives that did without one.
    pub polls: u32,

    /// Counts changes of other processes' states, and revocations.
    pub departures: u32,
    pub audit: Option<Box<crate::audit::Audit>>,
    pub tracer: Option<Box<crate::tracing::Tracer>>,
    pub vigil: crate::vigil::Vigil,
    pub damage: revocation::Damage,
    inbound: Vec<(PeerId, shm::Receiver)>,
    /// The ring that the next poll reads first, so that all get their turn.
    next_inbound: usize,
    senders_seen: u32,
    /// `Board::changes` when the board was last read; `None` asks for another reading.
    board_seen: Option<u32>,
    /// Peers with frames still to send, and peers whose connection has ended with no verdict yet.
    backlog: Vec<PeerId>,
    lost: Vec<PeerId>,
    bulk: Bulk,
    flow: Flow,
    spares: Spares,
    /// Bytes sent since the last poll, beyond what has been answered.
    unpolled: usize,
    /// Whether the last receive that waited with room for a long message got one.
    last_was_long: bool,
    pub is_stage_taken: bool,
    tentative: tentative::Watch,
    brisk: brisk::Unmatched,
    pub job: Arc<Job>,
}

impl Core {
    pub fn new(job: Arc<Job>, locals: Vec<PeerId>, shm: Option<Arc<Shm>>) -> Self {
        Self {
            slots: Slots::new(),
            contexts: Contexts::new(),
            links: Links::new(job.clone(), locals, shm),
            counters: Counters::default(),
            sleepers: Sleepers::default(),
            turns: Turns::default(),
            rotation: Rotation::default(),
            crowd: Crowd::default(),
            futile_tests: FutileTests::default(),
            latest: None,
            polls: 0,

            departures: 0,
            audit: None,
            tracer: None,
            vigil: crate::vigil::Vigil::default(),
            damage: revocation::Damage::default(),
            inbound: Vec::new(),
            next_inbound: 0,
            senders_seen: 0,
            board_seen: Some(0),
            backlog: Vec::new(),
            lost: Vec::new(),
            bulk: Bulk::default(),
            flow: Flow::new(job.size),
            unpolled: 0,
            spares: Spares::default(),
            last_was_long: false,
            is_stage_taken: false,
            tentative: tentative::Watch::default(),
            brisk: brisk::Unmatched::default(),
            job,
        }
    }

    /// From now on every message takes the long way, where it can be examined.
    pub fn avoid_shortcuts(&mut self) {
        self.links.add_detours(1);
        // Operations take their slower way once anything has departed.
        self.departures += 1;
    }

    /// Does a bounded share of the work that is ready, and says whether there was any.
    pub fn poll(&mut self) -> bool {
        (self.polls, self.unpolled) = (self.polls.wrapping_add(1), 0);
        let mut moved = self.poll_rings();
        if self.links.network.is_some() {
            moved |= self.poll_network();
        }
        if self.board_seen != Some(self.job.board.changes()) || !self.lost.is_empty() {
            moved |= self.read_news();
        }
        if moved && !self.flow.paused.is_empty() {
            self.match_proposals();
        }
        if !self.backlog.is_empty() {
            moved |= self.pump_backlog();
        }
        if self.has_tentative() {
            moved |= self.watch_tentative();
        }
        if !self.brisk.0.is_empty() && (!(moved || self.has_copies()) || self.polls.is_multiple_of(64)) {
            moved |= self.buffer_brisk_offer();
        }
        if !moved && self.polls.is_multiple_of(64) {
            moved = self.look_for_adverts(advert::ANSWER_TIME);
        }
        if moved {
            self.vigil.note_event();
        }
        moved
    }

    /// Ends a request's work, with the error that stopped it if any.
    pub fn end(&mut self, id: RequestId, error: Option<Error>) {
        if self.audit.is_some() {
            self.audit_end(id);
        }
        if self.tracer.is_some() {
            self.trace_headway(id);
        }
        let slot = &mut self.slots[id];
        if let Some(error) = error {
            slot.error = Some(error.on(crate::CommId::of(slot.context)));
        }
        if slot.transfer.is_some() || slot.has(flag::ADVERTISED) {
            self.release_bulk(id);
        }
        self.slots.finish(id);
    }

    pub fn end_cancelled(&mut self, id: RequestId) {
        self.slots[id].status.cancelled = true;
        self.end(id, None);
    }

    /// Tries to cancel a send or a receive. Its outcome tells whether that worked.
    pub fn cancel(&mut self, id: RequestId) {
        match self.slots.get(id).map(|slot| slot.work) {
            Some(slots::Work::Send) => self.cancel_send(id),
            Some(slots::Work::Receive) if self.unpost(id) => {
                self.end_cancelled(id);
                self.match_proposals();
            }
            _ => {}
        }
    }
}
