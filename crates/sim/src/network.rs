//! A network in memory: ordered lanes with seeded delays, of which a death loses the last frames.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::os::fd::RawFd;
use std::sync::{Arc, Mutex, MutexGuard};

use datatype::Buffer;
use fastrand::Rng;
use os::Span;
use transport::network::{Event, Network, Traffic};
use transport::{ProcessId, Ticket};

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

pub struct Conditions {
    pub frame_limit: usize,
    /// The frames that a lane holds.
    pub capacity: usize,
    /// Each parcel takes from 1 to this many ticks.
    pub delay: u64,
    pub fetches: bool,
}

pub struct Wires {
    pub now: u64,
    pub parcels: u64,
    pub in_flight: usize,
    conditions: Conditions,
    rng: Rng,
    /// For each receiver and sender, parcels and when they arrive.
    lanes: Vec<BTreeMap<u32, VecDeque<(u64, Parcel)>>>,
    exposed: BTreeMap<(u32, u32), Buffer>,
    ended: Vec<bool>,
    /// Pairs of a rank and a peer that it has given up.
    abandoned: BTreeSet<(u32, u32)>,
    connected: BTreeSet<(u32, u32)>,
}

impl Wires {
    pub fn new(ranks: u32, conditions: Conditions, rng: Rng) -> Self {
        let (exposed, abandoned, connected) = Default::default();
        let (lanes, ended) = ((0..ranks).map(|_| BTreeMap::new()).collect(), vec![false; ranks as usize]);
        Self {
            now: 0,
            parcels: 0,
            in_flight: 0,
            conditions,
            rng,
            lanes,
            exposed,
            ended,
            abandoned,
            connected,
        }
    }

    fn push(&mut self, from: u32, to: u32, parcel: Parcel) {
        if !self.ended[to as usize] && !self.abandoned.contains(&(to, from)) {
            let due = self.now + self.rng.u64(1..=self.conditions.delay);
            self.lanes[to as usize].entry(from).or_default().push_back((due, parcel));
            (self.parcels, self.in_flight) = (self.parcels + 1, self.in_flight + 1);
        }
    }

    fn cut(&mut self, from: u32, to: u32) {
        self.in_flight -= self.lanes[to as usize].remove(&from).map_or(0, |lane| lane.len());
    }

    /// A process ends. If it is killed, each of its lanes loses any number of its last frames.
    pub fn end(&mut self, rank: u32, killed: bool) {
        self.ended[rank as usize] = true;
        self.exposed.retain(|&(owner, _), _| owner != rank);
        for other in 0..self.ended.len() as u32 {
            self.cut(other, rank);
            if let Some(lane) = self.lanes[other as usize].get_mut(&rank).filter(|_| killed) {
                self.in_flight -= lane.drain(self.rng.usize(..=lane.len())..).count();
            }
            if self.connected.contains(&(rank.min(other), rank.max(other))) {
                self.push(rank, other, Parcel::End);
            }
        }
    }

    fn arrivals(&mut self, rank: u32) -> Vec<(u32, Parcel)> {
        let mut arrived = Vec::new();
        self.lanes[rank as usize].retain(|&from, lane| {
            let due = lane.iter().take_while(|(due, _)| *due <= self.now).count();
            arrived.extend(lane.drain(..due).map(|(_, parcel)| (from, parcel)));
            !lane.is_empty()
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
}

impl Port {
    pub fn new(rank: u32, wires: Arc<Mutex<Wires>>) -> Self {
        Self { rank, wires, frame: Vec::new() }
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
        let queued = wires.lanes[to.rank as usize].get(&self.rank).map_or(0, VecDeque::len);
        let has_room = queued < wires.conditions.capacity;
        drop(wires);
        has_room.then(|| {
            self.frame = vec![0; len];
            &mut self.frame[..]
        })
    }

    fn commit(&mut self, to: ProcessId, _may_batch: bool) {
        let (frame, mut wires) = (std::mem::take(&mut self.frame), self.wires.lock().unwrap());
        let is_new = wires.connected.insert((self.rank.min(to.rank), self.rank.max(to.rank)));
        if is_new && wires.ended[to.rank as usize] {
            wires.push(to.rank, self.rank, Parcel::End);
        }
        wires.push(self.rank, to.rank, Parcel::Frame(frame));
    }

    fn flush(&mut self) {}

    fn is_flushed(&self, _to: ProcessId) -> bool {
        true
    }

    fn poll(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let is_blocked = crate::schedule::run_others_while_blocked(self.rank);
        let arrivals = self.wires().arrivals(self.rank);
        for (from, parcel) in &arrivals {
            let process = ProcessId { job: JOB, rank: *from };
            match parcel {
                Parcel::Frame(frame) => sink(Event::Frame(process, frame)),
                Parcel::Fetch { exposed, token, into } if self.copy(*from, *exposed, into) => {
                    sink(Event::Fetched(process, *token));
                }
                Parcel::Fetch { .. } => {}
                Parcel::End => sink(Event::Lost(process, "it closed the connection".to_owned())),
            }
        }
        is_blocked || !arrivals.is_empty()
    }

    unsafe fn expose(&mut self, _to: ProcessId, token: u32, spans: &[Span]) -> Option<Ticket> {
        let mut wires = self.wires();
        wires.conditions.fetches.then(|| {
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
        self.wires().push(from.rank, self.rank, Parcel::Fetch { exposed, token, into });
        true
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

    fn is_drained(&mut self, _to: ProcessId) -> bool {
        true
    }

    fn traffic(&self) -> Traffic {
        Traffic::default()
    }
}
