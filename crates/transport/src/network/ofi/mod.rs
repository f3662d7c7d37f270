//! The libfabric transport: frames in reliable datagrams, and fetches by RDMA reads.
//!
//! Datagrams have no connection to prove, and providers differ in whether they notice a death.
//! So each pair that talks also keeps a *control connection*, on the stream transport. It
//! proves the job's secret, carries the endpoint's name and a pass for its packets, ends when the
//! peer does, and carries the traffic itself where the fabric does not reach.

pub(super) mod choice;
mod control;
mod fabric;
mod packets;
pub(super) mod peer;
mod progress;
mod reads;
mod shortage;
mod slots;
pub(super) mod wire;

use std::collections::VecDeque;
use std::os::fd::RawFd;
use std::time::{Duration, Instant};

use os::{Span, Spans};
use rustc_hash::FxHashMap;

pub(super) use self::fabric::Library;
use self::fabric::{Code, Endpoint, TRY_AGAIN};
use self::peer::{Peer, Regions, Route};
use self::slots::{Purpose, Slots};
use self::wire::{FRAME_LIMIT, PACKET_LIMIT, PREFIX};
use super::Options;
use super::interface::{Config, Event, Network, Traffic, Warner};
use super::queue::Spares;
use super::stream::{self, Streams};
use crate::process::{ProcessId, Ticket};

/// Frames are refused while this many bytes wait.
const BACKLOG_LIMIT: usize = 128 * 1024;
/// How long a rank goes on polling a provider that cannot wake it.
const POLLING_PERIOD: Duration = Duration::from_millis(100);

pub struct Ofi {
    name: String,
    peers: Vec<Peer>,
    index: FxHashMap<ProcessId, u32>,
    /// The passes that we have given out.
    passes: FxHashMap<u64, u32>,
    /// Peers with something to post.
    listed: VecDeque<u32>,
    /// The peer and length of the frame just reserved, unless the control connection has it.
    reserved: Option<(u32, usize)>,
    exposed: FxHashMap<u32, (u32, Regions)>,
    slots: Slots,
    /// Receive slots that the provider does not have.
    unposted: Vec<u32>,
    completions: VecDeque<(u32, Result<usize, Code>)>,
    has_lost_packet: bool,
    /// Peers whose control connection has ended, and those that the fabric has failed, with the reasons.
    broken: Vec<(ProcessId, String)>,
    endings: Vec<(u32, String)>,
    /// Peers whose link is in doubt, and those who doubt theirs to us.
    watched: Vec<u32>,
    pings: Vec<ProcessId>,
    pinged: Instant,
    ping_period: Duration,
    /// How long the reads from a lost peer get to fail.
    patience: Duration,
    /// A software provider's read from a silent host neither ends nor can be cancelled, and would write to a
    /// buffer that the program has back. So where a job goes on without a host, the control connections
    /// fetch.
    may_read: bool,
    /// When a wait for reads last ran out.
    gave_up: Option<Instant>,
    /// Counts the polls.
    round: u64,
    /// Something has moved since `lively_at` was set.
    is_lively: bool,
    lively_at: Instant,
    /// Where a packet to inject is put together, and a frame for a lost peer goes.
    scratch: Vec<u8>,
    spares: Spares,
    traffic: Traffic,
    warner: Warner,
    /// Declared after all that holds regions, and before the control connections, whose end says that we have
    /// gone.
    endpoint: Endpoint,
    control: Streams,
}

// SAFETY: the domain is opened with FI_THREAD_DOMAIN, which asks only that calls do not overlap,
// and each slot's `Rc` is never cloned.
unsafe impl Send for Ofi {}

impl Ofi {
    pub fn open(config: Config, options: &Options) -> Result<Self, String> {
        let endpoint = choice::open(options).map_err(|reason| match shortage::is_short_of_memory() {
            true => format!("{reason}. Memory is short: {}", shortage::ADVICE),
            false => reason,
        })?;
        let warner = Warner::new(&config);
        let mut control = Streams::open(config, options)?;
        control.notes = Some(Vec::new());
        if let Some(descriptor) = endpoint.wait_descriptor() {
            control.watch(descriptor)?;
        }
        let mut this = Self {
            name: format!(
                "ofi ({}{})",
                endpoint.offer.provider(),
                if options.strict { ", strict" } else { "" }
            ),
            peers: Vec::new(),
            index: FxHashMap::default(),
            passes: FxHashMap::default(),
            listed: VecDeque::new(),
            reserved: None,
            exposed: FxHashMap::default(),
            slots: Slots::default(),
            unposted: Vec::new(),
            completions: VecDeque::new(),
            has_lost_packet: false,
            broken: Vec::new(),
            endings: Vec::new(),
            watched: Vec::new(),
            pings: Vec::new(),
            pinged: Instant::now(),
            ping_period: options.connect_timeout / PINGS,
            patience: options.patience.min(READ_LIMIT),
            may_read: !options.survive || options.strict || choice::is_hardware(&endpoint.offer),
            gave_up: None,
            round: 0,
            is_lively: false,
            lively_at: Instant::now(),
            scratch: vec![0; PACKET_LIMIT],
            spares: Spares::default(),
            traffic: Traffic::default(),
            warner,
            endpoint,
            control,
        };
        match this.add_receives() {
            Ok(()) | Err(TRY_AGAIN) => Ok(this),
            Err(code) => Err(format!(
                "{} takes no receive buffers: {}; check `ulimit -l`",
                this.name,
                this.endpoint.explain(code)
            )),
        }
    }

    fn add_receives(&mut self) -> Result<(), Code> {
        for _ in 0..self.endpoint.limits.receives {
            self.unposted.push(self.slots.take(Purpose::Receive, &mut self.endpoint)?);
        }
        self.post_receives()
    }

    #[inline]
    fn list(&mut self, index: u32) {
        if !std::mem::replace(&mut self.peers[index as usize].is_listed, true) {
            self.listed.push_back(index);
        }
    }
}

impl Drop for Ofi {
    fn drop(&mut self) {
        if self.endpoint.owns_regions() {
            self.exposed.clear();
            self.peers.clear();
            self.slots.unregister();
        }
        self.endpoint.shut();
    }
}

impl Network for Ofi {
    fn name(&self) -> &str {
        &self.name
    }

    fn address(&self) -> Vec<u8> {
        self.control.address()
    }

    fn frame_limit(&self) -> usize {
        FRAME_LIMIT
    }

    fn reserve(&mut self, to: ProcessId, len: usize) -> Option<&mut [u8]> {
        assert!(len <= FRAME_LIMIT, "a frame of {len} bytes is too long");
        let index = self.peer(to);
        let peer = &mut self.peers[index as usize];
        self.reserved = Some((index, len));
        match peer.route {
            Route::Lost => Some(&mut self.scratch[..len]),
            Route::Control if peer.backlog.is_empty() => {
                self.reserved = None;
                self.control.reserve(to, len)
            }
            _ if peer.backlog.len() >= BACKLOG_LIMIT => None,
            _ => {
                let (prefix, frame) = peer.backlog.room(PREFIX + len, &mut self.spares).split_at_mut(PREFIX);
                prefix.copy_from_slice(&(len as u16).to_le_bytes());
                Some(frame)
            }
        }
    }

    fn commit(&mut self, to: ProcessId, may_batch: bool) {
        let Some((index, len)) = self.reserved else { return self.control.commit(to, may_batch) };
        let peer = &mut self.peers[index as usize];
        if peer.route == Route::Lost {
            return;
        }
        peer.backlog.extend(PREFIX + len);
        self.is_lively = true;
        if may_batch && !self.control.has_sleeper() && peer.batcher.holds(self.round, peer.backlog.len()) {
            self.list(index);
        } else {
            self.post(index);
        }
    }

    fn flush(&mut self) {
        self.post_listed();
        self.control.flush();
    }

    fn is_flushed(&self, to: ProcessId) -> bool {
        let Some(&index) = self.index.get(&to) else { return true };
        let peer = &self.peers[index as usize];
        peer.backlog.is_empty()
            && if peer.route == Route::Control {
                self.control.is_flushed(to)
            } else {
                peer.sends == 0 || peer.route == Route::Lost
            }
    }

    fn poll(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        self.progress(sink)
    }

    unsafe fn expose(&mut self, to: ProcessId, token: u32, spans: &[Span]) -> Option<Ticket> {
        // The route may not be known yet, so the ticket serves for both.
        let index = self.peer(to);
        // SAFETY: the caller's promise is passed on.
        let mut ticket = unsafe { self.control.expose(to, token, spans) }?;
        if !matches!(self.peers[index as usize].route, Route::Control | Route::Lost) {
            let Some(regions) = self.register_source(spans, &mut ticket) else {
                self.control.withdraw(token);
                return None;
            };
            self.exposed.insert(token, (index, regions));
        }
        Some(ticket)
    }

    fn withdraw(&mut self, token: u32) {
        self.exposed.remove(&token);
        self.control.withdraw(token);
    }

    unsafe fn fetch(&mut self, from: ProcessId, ticket: &[u8], token: u32, spans: &[Span]) -> bool {
        let index = self.peer(from);
        let Some(sources) = ticket.get(stream::TICKET..).and_then(wire::remotes) else { return false };
        let targets: Spans = os::window(spans, 0, usize::MAX);
        if !self.may_read
            || self.peers[index as usize].route != Route::Fabric
            || sources.is_empty()
            || targets.is_empty()
        {
            // SAFETY: the caller's promise is passed on.
            return unsafe { self.control.fetch(from, ticket, token, spans) };
        }
        self.start_reads(index, token, &targets, &sources).is_some()
    }

    fn abandon(&mut self, peer: ProcessId) {
        let index = self.entry(peer);
        self.part(index);
    }

    fn prepare_sleep(&mut self) -> Option<RawFd> {
        let has_work = !(self.completions.is_empty() && self.endings.is_empty() && self.pings.is_empty());
        if has_work || self.post_listed() || self.post_receives() == Err(TRY_AGAIN) {
            return None;
        }
        if std::mem::take(&mut self.is_lively) {
            self.lively_at = Instant::now();
        }
        // Nothing wakes a rank whose post was refused, unless a completion is still to come.
        let is_refused = |&index: &u32| self.peers[index as usize].route == Route::Fabric;
        let must_poll = self.slots.transmits == 0 && self.listed.iter().any(is_refused);
        match self.endpoint.may_sleep() {
            Some(false) => None,
            Some(true) if !must_poll => self.control.prepare_sleep(),
            _ => self.control.prepare_sleep().filter(|_| self.lively_at.elapsed() >= POLLING_PERIOD),
        }
    }

    fn end_sleep(&mut self) {
        self.control.end_sleep();
    }

    fn is_drained(&mut self, to: ProcessId) -> bool {
        let Some(&index) = self.index.get(&to) else { return true };
        let numbers = &mut self.peers[index as usize].numbers;
        let is_delivered = numbers.are_frames_delivered();
        if !is_delivered {
            numbers.ask();
        }
        self.post(index);
        is_delivered && self.peers[index as usize].backlog.is_empty() && self.control.is_drained(to)
    }

    fn traffic(&self) -> Traffic {
        let Traffic { staged_bytes, fetched_bytes } = self.control.traffic();
        Traffic {
            staged_bytes: staged_bytes + self.traffic.staged_bytes,
            fetched_bytes: fetched_bytes + self.traffic.fetched_bytes,
        }
    }
}

/// A link in doubt has failed once the peer has answered this many pings, and no packet.
/// Counting answers, not seconds, keeps a peer that computes from being taken for unreachable.
pub const PINGS: u32 = 32;

/// The longest that a rank blocks for reads from a peer that is already given up.
pub const READ_LIMIT: Duration = Duration::from_secs(10);
