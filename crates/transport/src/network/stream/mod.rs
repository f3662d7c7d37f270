//! The stream transport: TCP between hosts, and abstract Unix sockets between jobs on one.

pub(super) mod address;
mod conduit;
mod connector;
pub(super) mod handshake;
mod inbox;
pub(super) mod interfaces;
mod link;
mod listeners;
mod outbox;
mod pace;
mod progress;
mod search;
mod sentry;
mod socket;
mod watcher;
pub(super) mod wire;

use std::os::fd::{BorrowedFd, RawFd};

use os::{Span, Spans};
use rustc_hash::FxHashMap;

pub use self::address::abridge;
use self::connector::Connector;
use self::link::{Link, State};
use self::outbox::Stock;
use self::pace::Pace;
use self::sentry::Sentry;
use self::watcher::{Key, Watcher};
use self::wire::{FRAME_LIMIT, Kind};
use super::Options;
use super::interface::{Config, Event, Network, Traffic};
use crate::process::{ProcessId, Ticket};

/// The bytes of a ticket that the streams read. Another transport may add its own.
pub const TICKET: usize = 4;
const READ_BUFFER: usize = 256 * 1024;

pub struct Streams {
    name: &'static str,
    watcher: Watcher,
    connector: Connector,
    sentry: Sentry,
    links: Vec<Link>,
    index: FxHashMap<ProcessId, u32>,
    /// The open links with something to write, but for those that await room.
    writers: Vec<u32>,
    /// The link and the length of the frame just reserved.
    reserved: (u32, usize),
    /// For each token, the link that may fetch, and from where.
    exposed: FxHashMap<u32, (u32, Spans)>,
    /// Events that arose outside a poll.
    deferred: Vec<Event<'static>>,
    /// Notes for the transport above. With none above, each is answered with an empty one.
    pub(super) notes: Option<Vec<(ProcessId, Vec<u8>)>>,
    /// All links read into it, and frames for a lost peer are written to it.
    buffer: Vec<u8>,
    stock: Stock,
    pace: Pace,
    traffic: Traffic,
}

impl Streams {
    pub fn open(config: Config, options: &Options) -> Result<Self, String> {
        let watcher = Watcher::new().map_err(socket::explain)?;
        Ok(Self {
            name: if config.host_only { "unix" } else { "tcp" },
            sentry: Sentry::new(&config, options),
            connector: Connector::new(config, options, &watcher)?,
            watcher,
            links: Vec::new(),
            index: FxHashMap::default(),
            writers: Vec::new(),
            reserved: (0, 0),
            exposed: FxHashMap::default(),
            deferred: Vec::new(),
            notes: None,
            buffer: vec![0; READ_BUFFER],
            stock: Stock::default(),
            pace: Pace::new(),
            traffic: Traffic::default(),
        })
    }

    /// Sends a note to the transport above the peer's.
    pub(super) fn note(&mut self, to: ProcessId, note: &[u8]) {
        let link = self.link(to);
        self.send(link, Kind::Note, note);
    }

    /// Has the descriptor of [`Network::prepare_sleep`] stand for `fd` too.
    pub(super) fn watch(&self, fd: BorrowedFd<'_>) -> Result<(), String> {
        self.watcher.add(fd, Key::Guest, false).map_err(socket::explain)
    }

    pub(super) fn has_sleeper(&self) -> bool {
        self.pace.has_sleeper
    }

    /// The link to a peer, which is called if there is none.
    #[inline]
    fn link(&mut self, peer: ProcessId) -> u32 {
        match self.index.get(&peer) {
            Some(&link) => link,
            None => {
                self.connector.call(peer, &self.watcher);
                self.pace.look_now();
                self.entry(peer)
            }
        }
    }

    fn entry(&mut self, peer: ProcessId) -> u32 {
        *self.index.entry(peer).or_insert_with(|| {
            self.links.push(Link::new(peer, State::Connecting));
            self.links.len() as u32 - 1
        })
    }

    fn send(&mut self, link: u32, kind: Kind, body: &[u8]) {
        if self.links[link as usize].takes_output() {
            self.links[link as usize].outbox.push(kind, body, &mut self.stock.spares);
            self.write(link);
        }
    }

    /// Writes what can be written now, and lists the link if more is left.
    #[inline]
    fn write(&mut self, index: u32) -> bool {
        let link = &mut self.links[index as usize];
        let moved = !link.awaits_room && link.write(&mut self.stock);
        self.list(index);
        if self.pace.has_sleeper && self.links[index as usize].is_listed {
            self.await_room(index, true);
        }
        moved
    }

    #[inline]
    fn list(&mut self, index: u32) {
        let link = &mut self.links[index as usize];
        if !link.is_listed && !link.outbox.is_empty() && !link.awaits_room && link.state == State::Open {
            link.is_listed = true;
            self.writers.push(index);
        }
    }

    /// Forgets all memory of the user's that the link knew, and closes it.
    fn close(&mut self, index: u32) {
        let link = &mut self.links[index as usize];
        link.outbox.clear(&mut self.stock);
        let closed = std::mem::replace(link, Link::new(link.peer, State::Lost));
        if let Some(socket) = closed.socket {
            self.watcher.remove(&socket.fd);
        }
        self.connector.settle(closed.peer, &self.watcher);
        self.pace.forget(index);
    }

    fn lose(&mut self, index: u32, reason: String) {
        let Link { peer, state, .. } = self.links[index as usize];
        if state != State::Lost {
            self.close(index);
            self.deferred.push(Event::Lost(peer, reason));
        }
    }
}

impl Network for Streams {
    fn name(&self) -> &str {
        self.name
    }

    fn address(&self) -> Vec<u8> {
        self.connector.address().encode()
    }

    fn frame_limit(&self) -> usize {
        FRAME_LIMIT
    }

    fn reserve(&mut self, to: ProcessId, len: usize) -> Option<&mut [u8]> {
        assert!(len <= FRAME_LIMIT, "a frame of {len} bytes is too long");
        let index = self.link(to);
        self.reserved = (index, len);
        let link = &mut self.links[index as usize];
        if link.takes_output() {
            link.outbox.reserve(len, &mut self.stock.spares)
        } else {
            Some(&mut self.buffer[..len])
        }
    }

    fn commit(&mut self, to: ProcessId, may_batch: bool) {
        let (index, len) = self.reserved;
        let link = &mut self.links[index as usize];
        debug_assert_eq!(link.peer, to);
        if !link.takes_output() {
            return;
        }
        link.outbox.commit(len);
        link.is_hurried = false;
        self.traffic.staged_bytes += len as u64;
        if may_batch && !self.pace.has_sleeper && link.batcher.holds(self.pace.round, link.outbox.owed()) {
            self.list(index);
        } else {
            self.write(index);
        }
    }

    fn flush(&mut self) {
        self.write_listed(false);
    }

    fn is_flushed(&self, to: ProcessId) -> bool {
        self.index
            .get(&to)
            .map(|&link| &self.links[link as usize])
            .is_none_or(|link| link.outbox.owed() == 0 && link.state != State::Deaf)
    }

    fn poll(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        self.progress(sink)
    }

    unsafe fn expose(&mut self, to: ProcessId, token: u32, spans: &[Span]) -> Option<Ticket> {
        let link = self.link(to);
        self.exposed.insert(token, (link, spans.into()));
        Some(Ticket::from_slice(&token.to_le_bytes()))
    }

    fn withdraw(&mut self, token: u32) {
        if let Some((link, _)) = self.exposed.remove(&token)
            && self.links[link as usize].outbox.uses(token)
        {
            self.lose(link, "a message to it was withdrawn half sent".to_owned());
        }
    }

    unsafe fn fetch(&mut self, from: ProcessId, ticket: &[u8], token: u32, spans: &[Span]) -> bool {
        let Some(exposed) = ticket.first_chunk::<TICKET>().copied().map(u32::from_le_bytes) else {
            return false;
        };
        let (index, len) = (self.link(from), spans.iter().map(|span| span.len).sum());
        let link = &mut self.links[index as usize];
        if link.state == State::Lost {
            return false;
        }
        if len == 0 {
            self.deferred.push(Event::Fetched(from, token));
            return true;
        }
        // SAFETY: the caller keeps the spans writable until the fetch arrives or the link closes.
        unsafe { link.inbox.expect(token, spans, len) };
        self.traffic.fetched_bytes += len as u64;
        self.send(index, Kind::Request, &wire::request(exposed, len));
        true
    }

    fn abandon(&mut self, peer: ProcessId) {
        let link = self.entry(peer);
        self.close(link);
        self.deferred.retain(|event| !matches!(event, Event::Fetched(from, _) if *from == peer));
    }

    fn prepare_sleep(&mut self) -> Option<RawFd> {
        let moved = self.write_listed(true);
        self.cool();
        self.pace.look_now();
        self.pace.has_sleeper = true;
        let is_idle =
            self.deferred.is_empty() && self.connector.outcomes.is_empty() && self.writers.is_empty();
        (is_idle && !moved).then(|| self.watcher.descriptor())
    }

    fn end_sleep(&mut self) {
        self.pace.has_sleeper = false;
    }

    fn is_drained(&mut self, to: ProcessId) -> bool {
        let Some(&index) = self.index.get(&to) else { return true };
        self.write(index);
        let link = &mut self.links[index as usize];
        if link.outbox.owed() == 0 && link.confirm() {
            return true;
        }
        // Without this, the peer's kernel holds its acknowledgement back for 40 ms or more.
        if link.outbox.is_empty() && !std::mem::replace(&mut link.is_hurried, true) {
            self.send(index, Kind::Hurry, &[]);
        }
        false
    }

    fn traffic(&self) -> Traffic {
        self.traffic
    }
}
