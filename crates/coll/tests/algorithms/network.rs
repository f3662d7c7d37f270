//! Runs all ranks in one thread. Nothing is buffered, so an algorithm that relies on buffering hangs here.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::ops::Deref;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use campion_coll::{Channel, Domains, Homes, Plan, STAGE, Sink};
use datatype::{Buffer, Scratch};
use proptest::prelude::*;

use crate::data::mix;

#[derive(Debug, Clone)]
pub struct Job {
    pub hosts: Vec<usize>,
    /// By rank. Those past its end are unbound.
    pub domains: Vec<Domains>,
    /// Whether the plans are made as if all were unbound, to compare.
    pub hides_domains: bool,
    pub oversubscribed: bool,
}

#[derive(Clone, Copy)]
pub struct Location {
    pub host: usize,
    pub domains: Domains,
}

impl Job {
    pub fn blocked(size: usize, per_host: usize) -> Self {
        Self {
            hosts: (0..size).map(|rank| rank / per_host).collect(),
            domains: Vec::new(),
            hides_domains: false,
            oversubscribed: false,
        }
    }

    /// Binds the `i`th rank of each host to `cache(i)`, of which a NUMA node has two and a socket four.
    pub fn bound(self, cache: impl Fn(usize) -> Option<usize>) -> Self {
        let mut counts = HashMap::new();
        let domains = self.hosts.iter().map(|host| {
            let local = *counts.entry(host).and_modify(|count| *count += 1).or_insert(0);
            [4, 2, 1].map(|caches| cache(local).map(|cache| (cache / caches) as u32))
        });
        Self { domains: domains.collect(), ..self.clone() }
    }

    pub fn locate(&self, rank: usize) -> Location {
        Location { host: self.hosts[rank], domains: self.domains.get(rank).copied().unwrap_or_default() }
    }

    pub fn size(&self) -> usize {
        self.hosts.len()
    }
}

/// Jobs of up to `most` ranks: on one host, in blocks, dealt round, or anywhere. Within their hosts they are
/// unbound, or again in blocks, dealt round, or anywhere.
pub fn jobs(most: usize) -> impl Strategy<Value = Job> {
    let size = prop_oneof![1..=most.min(9), 1..=most];
    let (on_hosts, in_hosts) = ((0..5, 1..9usize), (0..6, 1..9usize));
    let choices = (size, on_hosts, in_hosts, prop::bool::weighted(0.3), any::<u64>());
    choices.prop_map(|(size, (style, k), (binding, caches), oversubscribed, seed)| {
        let host = |rank: usize| match style {
            0 | 1 => 0,
            2 => rank / (2 * k - 1),
            3 => rank % k,
            _ => mix(seed, rank as u64) as usize % k,
        };
        let cache = |local: usize| match binding {
            0 | 1 => None,
            2 | 3 => Some(local / caches),
            4 => Some(3 * local % caches),
            _ => (mix(!seed, local as u64) as usize % (caches + 1)).checked_sub(1),
        };
        Job {
            hosts: (0..size).map(host).collect(),
            domains: Vec::new(),
            hides_domains: false,
            oversubscribed,
        }
        .bound(cache)
    })
}

/// Traffic between ranks that differ in some domain, or in a larger one.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Crossings {
    pub messages: usize,
    pub bytes: usize,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Cost {
    /// The longest chain of messages, each sent after the one before it arrived.
    pub rounds: usize,
    pub messages: usize,
    pub most_bytes_from_a_rank: usize,
    pub network_messages: usize,
    pub network_bytes: usize,
    /// For sockets, NUMA nodes and caches.
    pub crossings: [Crossings; 3],
    pub most_in_flight: usize,
}

#[derive(Default)]
struct Rank {
    round: Cell<usize>,
    bytes: Cell<usize>,
    in_flight: Cell<usize>,
}

struct Posted {
    buffer: Buffer,
    is_send: bool,
    owner: usize,
    round: usize,
    done: Rc<Cell<Option<usize>>>,
}

struct Network {
    job: Job,
    ranks: Vec<Rc<Rank>>,
    waiting: RefCell<HashMap<(usize, usize), VecDeque<Posted>>>,
    runnable: RefCell<VecDeque<usize>>,
    cost: RefCell<Cost>,
}

pub struct Transfer {
    rank: Rc<Rank>,
    done: Rc<Cell<Option<usize>>>,
}

impl Future for Transfer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        let Some(round) = self.done.get() else { return Poll::Pending };
        self.rank.round.set(self.rank.round.get().max(round));
        self.rank.in_flight.set(self.rank.in_flight.get() - 1);
        Poll::Ready(())
    }
}

pub struct Port<'a> {
    network: &'a Network,
    plan: Plan,
    /// This rank's number in the whole job, and then in its group.
    pub id: usize,
    pub rank: usize,
    pub size: usize,
    remote_size: usize,
}

impl Port<'_> {
    fn start(&self, peer: usize, buffer: &Buffer, is_send: bool) -> Transfer {
        let network = self.network;
        assert!(peer < self.size + self.remote_size);
        let peer = (self.id - self.rank + peer) % network.job.size();
        let (from, to) = if is_send { (self.id, peer) } else { (peer, self.id) };
        let (rank, done) = (network.ranks[self.id].clone(), Rc::new(Cell::new(None)));
        rank.in_flight.set(rank.in_flight.get() + 1);
        let mut cost = network.cost.borrow_mut();
        cost.most_in_flight = cost.most_in_flight.max(rank.in_flight.get());

        let round = rank.round.get();
        let mine = Posted { buffer: buffer.clone(), is_send, owner: self.id, round, done: done.clone() };
        let mut waiting = network.waiting.borrow_mut();
        let queue = waiting.entry((from, to)).or_default();
        if queue.front().is_none_or(|other| other.is_send == is_send) {
            queue.push_back(mine);
            return Transfer { rank, done };
        }
        let other = queue.pop_front().unwrap();
        network.runnable.borrow_mut().push_back(other.owner);
        let (send, recv) = if is_send { (mine, other) } else { (other, mine) };
        self.copy(&send.buffer, &recv.buffer);
        send.done.set(Some(0));
        recv.done.set(Some(send.round + 1));

        let [source, target] = [from, to].map(|rank| network.job.locate(rank));
        let (bytes, crosses) = (&network.ranks[from].bytes, source.host != target.host);
        for (level, crossings) in cost.crossings.iter_mut().enumerate() {
            if crosses || source.domains[..=level] != target.domains[..=level] {
                crossings.messages += 1;
                crossings.bytes += buffer.len();
            }
        }
        bytes.set(bytes.get() + buffer.len());
        cost.rounds = cost.rounds.max(send.round + 1);
        cost.messages += 1;
        cost.most_bytes_from_a_rank = cost.most_bytes_from_a_rank.max(bytes.get());
        cost.network_messages += usize::from(crosses);
        cost.network_bytes += usize::from(crosses) * buffer.len();
        Transfer { rank, done }
    }
}

pub struct Stage {
    bytes: Buffer,
    _memory: Scratch,
}

impl Deref for Stage {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.bytes
    }
}

/// Spoils any message that is still to be read from here.
impl Drop for Stage {
    fn drop(&mut self) {
        self.bytes.unpack(0, &vec![0xee; STAGE]);
    }
}

impl Channel for Port<'_> {
    type Transfer<'a>
        = Transfer
    where
        Self: 'a;
    type Stage<'a>
        = Stage
    where
        Self: 'a;

    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn remote_size(&self) -> usize {
        self.remote_size
    }

    /// This network always does.
    fn demand_full_buffers(&self) {}

    fn send(&self, to: usize, data: &Buffer) -> Transfer {
        self.start(to, data, true)
    }

    fn post(&self, from: usize, into: &Buffer) -> Transfer {
        self.start(from, into, false)
    }

    /// Of a message that is there, a part is shown to the sink, and is then spoilt where it was stored.
    async fn recv_through(&self, from: usize, into: &Buffer, sink: Sink<'_>) {
        const FRAME: usize = 2048;
        let transfer = self.post(from, into);
        let shown = if transfer.done.get().is_some() { into.len().min((1 + self.id) * FRAME) } else { 0 };
        for offset in (0..shown).step_by(FRAME) {
            let mut bytes = vec![0; FRAME.min(into.len() - offset)];
            into.pack(offset, &mut bytes);
            into.unpack(offset, &vec![0xee; bytes.len()]);
            if !sink(offset, &bytes) {
                into.unpack(offset, &bytes);
            }
        }
        transfer.await;
    }

    /// Some ranks have none, and which they are depends on the job's size.
    fn stage(&self) -> Option<Stage> {
        let memory = (!(self.id + self.size).is_multiple_of(3)).then(|| Scratch::bytes(STAGE))?;
        Some(Stage { bytes: memory.buffer(), _memory: memory })
    }

    fn copy(&self, data: &Buffer, into: &Buffer) {
        assert_eq!(data.len(), into.len());
        into.copy_from(data);
    }
}

pub fn run(job: &Job, body: impl AsyncFn(&Port)) -> Cost {
    run_in_two_groups(job, job.size(), body)
}

/// The first `split` ranks are one group of an intercommunicator, and the rest the other.
pub fn run_in_two_groups(job: &Job, split: usize, body: impl AsyncFn(&Port)) -> Cost {
    let total = job.size();
    let network = Network {
        job: job.clone(),
        ranks: (0..total).map(|_| Rc::default()).collect(),
        waiting: RefCell::default(),
        runnable: RefCell::new((0..total).collect()),
        cost: RefCell::default(),
    };
    let port = |id| {
        let group = if id < split { 0..split } else { split..total };
        let (rank, size) = (id - group.start, group.len());
        let shown = |rank| if job.hides_domains { [None; 3] } else { job.locate(group.start + rank).domains };
        let plan =
            Plan::new(rank, &Homes::listed(&job.hosts[group.start..][..size]), &shown, job.oversubscribed);
        Port { network: &network, plan, id, rank, size, remote_size: total - size }
    };
    let ports: Vec<_> = (0..total).map(port).collect();
    let mut bodies: Vec<_> = ports.iter().map(|port| Some(Box::pin(body(port)))).collect();
    let next = || network.runnable.borrow_mut().pop_front();
    while let Some(id) = next() {
        bodies[id].take_if(|body| body.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
    }
    assert!(bodies.iter().all(Option::is_none), "deadlock");
    assert!(network.ranks.iter().all(|rank| rank.in_flight.get() == 0), "a transfer was never awaited");
    network.cost.take()
}
