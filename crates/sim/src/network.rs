//! A fabric in memory: ordered frames with seeded delays, of which a death loses the last, and fetches that
//! need no action by the sender.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::os::fd::RawFd;
use std::sync::{Arc, Mutex, MutexGuard};

use datatype::Buffer;
use fastrand::Rng;
use os::Span;
use transport::network::{Event, Network, Traffic};
use transport::{ProcessId, Ticket};

use crate::heap::uncounted;

pub const JOB: u64 = 1;

enum Parcel {
    Frame(Vec<u8>),
    /// The receiver's own fetch, from the sender's exposed memory.
    Fetch {
        exposed: u32,
        token: u32,
        into: Buffer,
    },
    End,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Conditions {
    pub frame_limit: usize,
    /// The frames that a queue holds.
    pub capacity: usize,
    /// Each parcel takes from 1 to this many ticks.
    pub delay: u64,
    /// Of so many buffers in eight, the fabric takes on the exposing, and again the fetch.
    pub fetches: u32,
    /// Whether a frame that may be batched waits for a flush.
    pub batches: bool,
    /// A frame stays with its sender for up to this many ticks, and then leaves only in a call of the sender's.
    pub lag: u64,
}

impl Conditions {
    pub fn any(rng: &mut Rng) -> Self {
        Self {
            frame_limit: 2048 << rng.u32(..6),
            capacity: 2 << rng.u32(..5),
            delay: 1 << rng.u32(..6),
            fetches: [0, 6, 8, 8][rng.usize(..4)],
            batches: rng.bool(),
            lag: [0, 0, 3, 30][rng.usize(..4)],
        }
    }
}

type Queues<T> = Vec<BTreeMap<u32, VecDeque<(u64, T)>>>;

pub struct Wires {
    pub now: u64,
    pub parcels: u64,
    pub in_flight: usize,
    /// For each rank, the bytes of the frames that it has sent and been sent.
    pub bytes: Vec<u64>,
    conditions: Conditions,
    rng: Rng,
    /// For each receiver and sender, parcels and when they arrive.
    queues: Queues<Parcel>,
    /// For each sender and receiver, frames and when they can leave.
    unflushed: Queues<Vec<u8>>,
    exposed: BTreeMap<(u32, u32), Buffer>,
    ended: Vec<bool>,
    /// Pairs of a rank and a peer that it has given up.
    abandoned: BTreeSet<(u32, u32)>,
    /// Each pair in both orders.
    connected: BTreeSet<(u32, u32)>,
}

impl Wires {
    pub fn new(ranks: u32, conditions: Conditions, rng: Rng) -> Self {
        let (exposed, abandoned, connected) = Default::default();
        let (queues, ended) = ((0..ranks).map(|_| BTreeMap::new()).collect(), vec![false; ranks as usize]);
        let unflushed = (0..ranks).map(|_| BTreeMap::new()).collect();
        Self {
            now: 0,
            parcels: 0,
            in_flight: 0,
            bytes: vec![0; ranks as usize],
            conditions,
            rng,
            queues,
            unflushed,
            exposed,
            ended,
            abandoned,
            connected,
        }
    }

    fn push(&mut self, from: u32, to: u32, parcel: Parcel) {
        if !self.ended[to as usize] && !self.abandoned.contains(&(to, from)) {
            let due = self.now + self.rng.u64(1..=self.conditions.delay);
            let queue = self.queues[to as usize].entry(from).or_default();
            // A fetch overtakes frames, and other fetches.
            let place = if matches!(parcel, Parcel::Fetch { .. }) {
                self.rng.usize(..=queue.len())
            } else {
                queue.len()
            };
            queue.insert(place, (due, parcel));
            (self.parcels, self.in_flight) = (self.parcels + 1, self.in_flight + 1);
        }
    }

    fn flush(&mut self, from: u32) {
        let mut unflushed = std::mem::take(&mut self.unflushed[from as usize]);
        unflushed.retain(|&to, frames| {
            let due = frames.iter().take_while(|(due, _)| *due <= self.now).count();
            for (_, frame) in frames.drain(..due) {
                [from, to].into_iter().for_each(|end| self.bytes[end as usize] += frame.len() as u64);
                if self.connected.insert((from, to))
                    && self.connected.insert((to, from))
                    && self.ended[to as usize]
                {
                    self.push(to, from, Parcel::End);
                }
                self.push(from, to, Parcel::Frame(frame));
            }
            !frames.is_empty()
        });
        self.unflushed[from as usize] = unflushed;
    }

    fn takes_fetch(&mut self) -> bool {
        self.rng.u32(..8) < self.conditions.fetches
    }

    fn cut(&mut self, from: u32, to: u32) {
        self.in_flight -= self.queues[to as usize].remove(&from).map_or(0, |queue| queue.len());
    }

    /// A process ends. What it has not flushed is lost, and if it is killed so are any of its last frames.
    pub fn end(&mut self, rank: u32, killed: bool) {
        self.ended[rank as usize] = true;
        self.exposed.retain(|&(owner, _), _| owner != rank);
        for (_, other) in Vec::from_iter(self.connected.range((rank, 0)..(rank + 1, 0)).copied()) {
            self.cut(other, rank);
            if let Some(queue) = self.queues[other as usize].get_mut(&rank).filter(|_| killed) {
                self.in_flight -= queue.drain(self.rng.usize(..=queue.len())..).count();
            }
            self.push(rank, other, Parcel::End);
        }
    }

    pub fn has_arrivals(&self, rank: u32) -> bool {
        self.queues[rank as usize]
            .values()
            .any(|queue| queue.front().is_some_and(|(due, _)| *due <= self.now))
    }

    fn arrivals(&mut self, rank: u32) -> Vec<(u32, Parcel)> {
        let mut arrived = Vec::new();
        self.queues[rank as usize].retain(|&from, queue| {
            let due = queue.iter().take_while(|(due, _)| *due <= self.now).count();
            arrived.extend(queue.drain(..due).map(|(_, parcel)| (from, parcel)));
            !queue.is_empty()
        });
        self.in_flight -= arrived.len();
        arrived
    }
}

/// One rank's end of the wires.
pub struct Port {
    rank: u32,
    wires: Arc<Mutex<Wires>>,
    frame: Vec<u8>,
    /// For each fetch that has not ended, its token and its source.
    fetches: BTreeMap<u32, u32>,
    traffic: Traffic,
}

impl Port {
    pub fn new(rank: u32, wires: Arc<Mutex<Wires>>) -> Self {
        Self { rank, wires, frame: Vec::new(), fetches: BTreeMap::new(), traffic: Traffic::default() }
    }

    fn wires(&self) -> MutexGuard<'_, Wires> {
        self.wires.lock().unwrap()
    }

    /// Says whether the fetch is done. One from a dead process never is.
    fn copy(&self, from: u32, exposed: u32, into: &Buffer) -> bool {
        let wires = self.wires();
        let source = wires.exposed.get(&(from, exposed));
        assert!(
            source.is_some() || wires.ended[from as usize],
            "rank {from} let go of a buffer during a fetch"
        );
        source.map(|source| into.copy_from(source)).is_some()
    }
}

impl Network for Port {
    fn name(&self) -> &str {
        "sim"
    }

    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    fn frame_limit(&self) -> usize {
        self.wires().conditions.frame_limit
    }

    fn reserve(&mut self, to: ProcessId, len: usize) -> Option<&mut [u8]> {
        let wires = self.wires();
        let queued = wires.queues[to.rank as usize].get(&self.rank).map_or(0, VecDeque::len);
        let unflushed = wires.unflushed[self.rank as usize].get(&to.rank).map_or(0, VecDeque::len);
        let has_room = queued + unflushed < wires.conditions.capacity;
        drop(wires);
        has_room.then(|| {
            self.frame = vec![0; len];
            &mut self.frame[..]
        })
    }

    fn commit(&mut self, to: ProcessId, may_batch: bool) {
        let (frame, mut wires) = (std::mem::take(&mut self.frame), self.wires.lock().unwrap());
        let Conditions { batches, lag, .. } = wires.conditions;
        let due = wires.now + wires.rng.u64(..=lag);
        uncounted(|| {
            wires.unflushed[self.rank as usize].entry(to.rank).or_default().push_back((due, frame));
            (!(batches && may_batch)).then(|| wires.flush(self.rank));
        });
    }

    fn is_flushed(&self, to: ProcessId) -> bool {
        !self.wires().unflushed[self.rank as usize].contains_key(&to.rank)
    }

    fn poll(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        uncounted(|| self.wires().flush(self.rank));
        let arrivals = uncounted(|| self.wires().arrivals(self.rank));
        for (from, parcel) in &arrivals {
            let process = ProcessId { job: JOB, rank: *from };
            match parcel {
                Parcel::Frame(frame) => sink(Event::Frame(process, frame)),
                Parcel::Fetch { exposed, token, into } if self.copy(*from, *exposed, into) => {
                    self.traffic.fetched_bytes += into.len() as u64;
                    self.fetches.remove(token);
                    sink(Event::Fetched(process, *token));
                }
                Parcel::Fetch { .. } => {}
                Parcel::End => sink(Event::Lost(process, "it closed the connection".to_owned())),
            }
        }
        let wires = self.wires.lock().unwrap();
        let is_cut = |from: u32| wires.abandoned.contains(&(self.rank, from));
        let aborted: Vec<_> =
            self.fetches.iter().filter(|(_, from)| is_cut(**from)).map(|it| *it.0).collect();
        for &token in &aborted {
            self.fetches.remove(&token);
            sink(Event::Aborted(token));
        }
        !arrivals.is_empty() || !aborted.is_empty()
    }

    unsafe fn expose(&mut self, _to: ProcessId, token: u32, spans: &[Span]) -> Option<Ticket> {
        let mut wires = self.wires();
        wires.takes_fetch().then(|| {
            // SAFETY: the caller's promise; the buffer is forgotten on `withdraw`, or when its rank ends.
            wires.exposed.insert((self.rank, token), unsafe { Buffer::from_spans(spans.iter().copied()) });
            Ticket::from_slice(&token.to_ne_bytes())
        })
    }

    fn withdraw(&mut self, token: u32) {
        self.wires().exposed.remove(&(self.rank, token));
    }

    unsafe fn fetch(&mut self, from: ProcessId, ticket: &[u8], token: u32, spans: &[Span]) -> bool {
        // SAFETY: the caller's promise; the parcel is dropped when the peer is given up or this rank ends.
        let into = unsafe { Buffer::from_spans(spans.iter().copied()) };
        let exposed = bytemuck::pod_read_unaligned(ticket);
        let mut wires = self.wires.lock().unwrap();
        let is_taken = wires.takes_fetch();
        if is_taken {
            wires.push(from.rank, self.rank, Parcel::Fetch { exposed, token, into });
            self.fetches.insert(token, from.rank);
        }
        is_taken
    }

    fn abandon(&mut self, peer: ProcessId) {
        let mut wires = self.wires();
        wires.abandoned.insert((self.rank, peer.rank));
        wires.cut(peer.rank, self.rank);
    }

    fn prepare_sleep(&mut self) -> Option<RawFd> {
        None
    }

    fn end_sleep(&mut self) {}

    fn is_drained(&mut self, to: ProcessId) -> bool {
        self.is_flushed(to)
    }

    fn traffic(&self) -> Traffic {
        self.traffic
    }
}
