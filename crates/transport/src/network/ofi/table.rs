//! The table of the peers on the fabric, and parting from one.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Instant;

use os::{Span, Spans};
use rustc_hash::FxHashMap;
use rustix::event::epoll;
use rustix::time::{TimerfdClockId, TimerfdFlags, timerfd_create};

use super::channel::{Channel, Stage};
use super::choice::runs_over_sockets;
use super::greeting::Card;
use super::libfabric::{Code, Endpoint, READ_BY_PEER, Region};
use super::manners::{MEMORY_ADVICE, Manners, is_short_of_memory};
use super::packet::{FAREWELL, Header};
use crate::ProcessId;
use crate::network::descriptors::{explain, with_descriptor};
use crate::network::{Config, Event, Options, Traffic, context::Context, interface::random};
use crate::network::{queue::Queue, socket::interfaces};

/// A peer that only sockets reach, and all that waits for it.
pub struct Detour {
    pub peer: ProcessId,
    /// `None` if there is nothing to warn of.
    pub reason: Option<String>,
    pub records: Queue,
    pub exposed: Vec<(u32, Spans)>,
}

pub struct Fabric {
    /// Regions are declared first: one that is bound to the endpoint would keep it open past its receive buffers.
    pub(super) beacon: Option<Region>,
    /// For each token, the peer that may fetch, and what.
    pub(super) exposed: FxHashMap<u32, (usize, Spans, Vec<Region>)>,
    pub(super) windows: Vec<Region>,
    /// `None` once it has had to be closed. Declared before all that it may write to.
    pub(super) endpoint: Option<Endpoint>,
    /// On the heap, since a cache of registrations takes only what can be written.
    _beacon_byte: Vec<u8>,
    pub context: Arc<Context>,
    pub(super) name: String,
    /// Such as `verbs;ofi_rxm on mlx5_0`.
    pub(super) description: String,
    pub(super) card: Card,
    pub(super) manners: Manners,
    pub(super) runs_over_sockets: bool,
    pub(super) channels: Vec<Channel>,
    pub(super) index: FxHashMap<ProcessId, usize>,
    /// The peer to which each pass was given.
    pub(super) passes: FxHashMap<u64, usize>,
    pub(super) traffic: Traffic,
    /// Wakes a sleeper for what the provider's descriptor does not report.
    pub(super) timer: OwnedFd,
    pub(super) agenda: Agenda,
}

/// What polls have to do, and when.
#[derive(Default)]
pub struct Agenda {
    /// The peers that may have something to post.
    pub listed: BTreeSet<usize>,
    pub retries: BTreeSet<(Instant, usize)>,
    /// Peers to lose, and why, once their last packets have been read.
    pub endings: Vec<(usize, String)>,
    pub detours: Vec<(usize, Option<String>)>,
    pub polls: u64,
    pub next_check: Option<Instant>,
    /// Where the checks go on among the peers that are awaited, and among the others.
    pub turns: [usize; 2],
    /// A thread may be asleep, and those that are awake may leave at any time. So nothing is batched.
    pub has_sleeper: bool,
    /// When this rank first wanted to sleep, since anything last moved.
    pub idle_since: Option<Instant>,
    pub is_timer_set: bool,
}

impl Fabric {
    pub fn new(config: Config, options: Options, endpoint: Endpoint) -> Result<Self, String> {
        let (context, Endpoint { offer, domain, .. }) = (Context::new(config, options)?, &endpoint);
        let name =
            format!("ofi ({}{})", offer.provider, if context.options.strict { ", strict" } else { "" });
        let (description, manners) = (offer.description.clone(), Manners::of(offer));
        let timer = with_descriptor(|| timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC));
        let timer = timer.map_err(explain)?;
        context.watch(&timer)?;
        domain.descriptor().filter(|_| manners.wakes_sleepers).map(|it| context.watch(it)).transpose()?;
        let byte = vec![0];
        let beacon = domain.register(Span { address: byte.as_ptr() as usize, len: 1 }, READ_BY_PEER);
        let failed = |code| format!("{description} registers no memory: {}", offer.library.explain(code));
        let (beacon, host) = (beacon.map_err(failed)?, interfaces::host_name());
        let card = Card { dialect: offer.dialect.clone(), name: domain.name.clone(), host };
        let (channels, index, passes, exposed, windows, traffic, agenda) = Default::default();
        Ok(Self {
            runs_over_sockets: runs_over_sockets(offer, &context.options),
            endpoint: Some(endpoint),
            beacon,
            _beacon_byte: byte,
            context,
            name,
            description,
            card,
            manners,
            channels,
            index,
            passes,
            exposed,
            windows,
            traffic,
            timer,
            agenda,
        })
    }

    /// A peer's place in the table. A new one is looked up at the next poll.
    pub(super) fn entry(&mut self, id: ProcessId) -> usize {
        *self.index.entry(id).or_insert_with(|| {
            let (index, pass) = (self.channels.len(), u64::from_le_bytes(random()));
            self.channels.push(Channel { id, pass, ..Channel::default() });
            self.passes.insert(pass, index);
            self.agenda.listed.insert(index);
            index
        })
    }

    pub(super) fn out_of_memory(&self) -> String {
        format!("libfabric's {} is out of memory; {MEMORY_ADVICE}", self.description)
    }

    pub(super) fn explain(&self, code: Code) -> String {
        if code == libc::ENOMEM && is_short_of_memory() {
            return self.out_of_memory();
        }
        let error = self.endpoint.as_ref().map(|it| it.offer.library.explain(code)).unwrap_or_default();
        format!("{} reports: {error}", self.description)
    }

    /// Whether a lost peer would leave no operation that only closing the endpoint ends, or else ends the job.
    pub(super) fn may_use_rdma(&self) -> bool {
        self.manners.ends_operations || !self.context.options.survive
    }

    /// For a peer that has turned to its sockets.
    pub fn leave_to_sockets(&mut self, peer: ProcessId) {
        let index = self.entry(peer);
        self.agenda.detours.push((index, None));
    }

    pub fn next_detour(&mut self) -> Option<Detour> {
        let is_due = |&(index, _): &(usize, _)| !self.channels[index].is_lost();
        let (index, reason) = std::iter::from_fn(|| self.agenda.detours.pop()).find(is_due)?;
        let theirs = self.exposed.extract_if(|_, (to, ..)| *to == index);
        let exposed = theirs.map(|(token, (_, spans, _))| (token, spans)).collect();
        let Channel { id: peer, ref mut backlog, .. } = self.channels[index];
        let records = std::mem::take(backlog);
        self.lose(index, None);
        Some(Detour { peer, reason, records, exposed })
    }

    /// Tells a peer that it has been given up, if that takes no waiting.
    pub(super) fn bid_farewell(&mut self, index: usize) {
        if let (Some(endpoint), Some(link)) = (&mut self.endpoint, &self.channels[index].link) {
            _ = endpoint.inject(link.handle, [bytemuck::bytes_of(&Header::bare(link.pass, FAREWELL)), &[]]);
        }
    }

    /// Stops all that touches the user's memory on a peer's behalf, and reports the reason if there is one.
    pub(super) fn lose(&mut self, index: usize, reason: Option<String>) {
        let Some(channel) = Some(&mut self.channels[index]).filter(|it| !it.is_lost()) else { return };
        let Channel { id, stage, pass, link, unfinished, under_way, exposed, retry_at, .. } =
            std::mem::take(channel);
        // A peer that has not been answered must not take a farewell for an answer.
        let (link, now) = (link.filter(|_| stage == Stage::Open), Instant::now());
        *channel =
            Channel { id, stage: Stage::Lost(now), pass, link, unfinished, under_way, ..Channel::default() };
        retry_at.inspect(|&time| _ = self.agenda.retries.remove(&(time, index)));
        if let Some(reason) = reason {
            self.context.report(Event::Lost(id, reason));
            self.bid_farewell(index);
        }
        let is_safe = under_way.direct + under_way.staged == 0 || !self.manners.mishandles_reads;
        (is_safe && under_way.all() + exposed + self.windows.len() > 0).then(|| self.sever(index));
        self.exposed.retain(|_, (to, ..)| *to != index);
        (under_way.direct == 0).then(|| self.channels[index].abort(&self.context));
    }

    /// Ends a peer's operations on our memory, and has ours on its memory fail, where the provider can. Closing a
    /// region does not end one that has begun.
    fn sever(&mut self, index: usize) {
        let Some(Endpoint { domain, .. }) = self.endpoint.as_ref().filter(|_| self.manners.can_sever) else {
            return;
        };
        let Some(mut link) = self.channels[index].link.take() else { return };
        // SAFETY: this provider allows it, and the link gets a new handle or is dropped.
        unsafe { domain.forget(link.handle) };
        self.channels[index].link =
            domain.resolve(&link.name).map(|new| link.handle = new).ok().and(Some(link));
    }

    /// Only this ends an operation that neither fails by itself nor can be severed. It cuts off all peers.
    pub(super) fn close(&mut self) {
        (0..self.channels.len()).for_each(|index| self.lose(index, Some(CLOSED.to_owned())));
        // A region that is bound to the endpoint would keep it open.
        (self.beacon, self.windows) = Default::default();
        if let Some(endpoint) = self.endpoint.take().filter(|_| self.manners.mishandles_reads) {
            // This provider writes only inside calls of ours, and there will be none.
            endpoint.domain.descriptor().inspect(|it| _ = epoll::delete(&self.context.epoll, it));
            std::mem::forget(endpoint);
        }
        for channel in &mut self.channels {
            channel.under_way = Default::default();
            channel.abort(&self.context);
        }
    }
}

pub const CLOSED: &str = "libfabric had to be closed, to end an operation on a lost peer";
