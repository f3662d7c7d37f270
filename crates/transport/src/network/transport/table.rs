//! The table of peers: meeting one, writing to it, and parting from it.

use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashMap;
use rustix::event::epoll::EventFlags;

use super::peer::Peer;
use crate::ProcessId;
use crate::network::{Config, Event, Options, Traffic, context::Context, descriptors::explain};
use crate::network::{connect::Connector, record::Control, socket::Splicer};

pub struct Transport {
    pub context: Arc<Context>,
    pub(super) connector: Connector,
    pub(super) peers: Vec<Peer>,
    pub(super) index: FxHashMap<ProcessId, usize>,
    /// For each token, the peer that may fetch, and what.
    pub(super) exposed: FxHashMap<u32, (usize, os::Spans)>,
    pub(super) splicer: Splicer,
    pub(super) traffic: Traffic,
    pub(super) agenda: Agenda,
}

/// What polls have to do, and when.
#[derive(Default)]
pub struct Agenda {
    /// The peers with a batch.
    pub listed: std::collections::BTreeSet<usize>,
    /// Peers to lose, and why.
    pub endings: Vec<(usize, String)>,
    pub polls: u64,
    /// The peer that was last heard on a socket, and how often in a row.
    pub streak: (usize, u32),
    /// Each of these three has passed if it is `None`.
    pub quiet_from: Option<Instant>,
    pub next_look: Option<Instant>,
    pub next_check: Option<Instant>,
    /// A thread may be asleep, and those that are awake may leave at any time. So nothing is batched.
    pub has_sleeper: bool,
}

impl Transport {
    pub fn open(config: Config, options: Options) -> Result<Self, String> {
        let context = Context::new(config, options)?;
        let connector = Connector::open(context.clone())?;
        let (peers, index, exposed, splicer, traffic, agenda) = Default::default();
        Ok(Self { context, connector, peers, index, exposed, splicer, traffic, agenda })
    }

    /// A peer's place in the table. A new one is called.
    pub(super) fn reach(&mut self, id: ProcessId) -> usize {
        self.index.get(&id).copied().unwrap_or_else(|| {
            self.connector.dial(id);
            self.entry(id)
        })
    }

    pub(super) fn entry(&mut self, id: ProcessId) -> usize {
        *self.index.entry(id).or_insert_with(|| {
            let mut peer = Peer { id, ..Peer::default() };
            peer.outbox.push(&Control::Greeting(self.connector.local.address.host.clone()));
            self.peers.push(peer);
            self.peers.len() - 1
        })
    }

    /// Sends frames that have waited elsewhere, as records.
    pub fn take_over(&mut self, id: ProcessId, records: &[u8]) {
        let index = self.reach(id);
        let Some(peer) = Some(&mut self.peers[index]).filter(|peer| !peer.is_lost) else { return };
        peer.outbox.records.push(records);
        (peer.outbox.owed, peer.is_hurried) = (peer.outbox.records.len(), false);
        self.write(index);
    }

    pub(super) fn write_listed(&mut self) -> bool {
        std::mem::take(&mut self.agenda.listed).into_iter().filter(|&index| self.write(index)).count() > 0
    }

    /// Sends what can be sent now, and says whether that was anything.
    pub(super) fn write(&mut self, index: usize) -> bool {
        !self.peers[index].awaits_room && self.write_socket(index)
    }

    pub(super) fn write_socket(&mut self, index: usize) -> bool {
        let Peer { socket, outbox, awaits_room, .. } = &mut self.peers[index];
        let Some(socket) = socket else { return false };
        // SAFETY: transfers are from exposed memory, and `withdraw` ends any that is unfinished.
        let moved = unsafe { outbox.write(socket, &mut self.splicer) };
        if std::mem::replace(awaits_room, !outbox.is_empty()) != *awaits_room {
            self.watch(index);
        }
        moved
    }

    /// Has the epoll set report a peer's input, and room to send if it awaits that.
    pub(super) fn watch(&mut self, index: usize) {
        let Peer { socket: Some(socket), awaits_room, .. } = &self.peers[index] else { return };
        let events = if *awaits_room { EventFlags::IN | EventFlags::OUT } else { EventFlags::IN };
        let failed = |error| (index, format!("its connection cannot be watched: {}", explain(error)));
        self.agenda.endings.extend(socket.watch(index as u64, events).err().map(failed));
    }

    /// Stops all that touches the user's memory on a peer's behalf, and reports the reason if there is one.
    pub(super) fn lose(&mut self, index: usize, reason: Option<String>) {
        let Some(peer) = Some(&mut self.peers[index]).filter(|peer| !peer.is_lost) else { return };
        reason.into_iter().for_each(|reason| self.context.report(Event::Lost(peer.id, reason)));
        self.connector.cancel(peer.id);
        self.exposed.retain(|_, (to, ..)| *to != index);
        peer.socket.iter().for_each(|socket| self.splicer.forget(socket));
        peer.close(&self.context);
    }
}
