//! All that a lane's lock guards.

use super::*;

/// What all lanes of a process have.
#[derive(Clone)]
pub struct Common {
    pub job: Arc<Job>,
    pub options: Options,
    /// The ranks that share memory with this one, itself included.
    pub locals: Arc<[PeerId]>,
    pub doorbell: Doorbell,
    pub summons: Arc<Summons>,
}

pub struct LaneState {
    pub protocol: Protocol,
    pub links: Links,
    /// Bytes sent since the last poll.
    pub(super) unpolled: usize,
    /// Whether the last poll was by a thread that waits.
    pub(super) waiter_polled: bool,
    /// What the last poll adds to the lane's activity if it has moved anything: 0 if that was only the network's own
    /// business, such as an acknowledgement.
    pub(super) eventfulness: u32,
    /// So many more wildcard receives may take a waiting message before the other senders get a look.
    pub(super) wildcard_credit: u64,
    /// `NodeTable::changes` when it was last read; `None` asks for another reading.
    pub(super) news_seen: Option<u32>,
    /// The same when the ranks' states were last read, and the ranks whose state must be read again.
    pub(super) states_read: u32,
    pub(super) unread: Vec<PeerId>,
    /// Peers whose connection has ended with no verdict yet, and since when.
    pub(super) lost: Vec<(PeerId, Arc<OnceLock<Instant>>)>,
    /// Set while the process sleeps in `MPI_Finalize`, with nothing that a departure could change.
    pub(super) ignores_departures: bool,
    /// Whether a thread sleeps on the doorbell for this lane.
    pub(super) has_sleeper: bool,
    /// What futures have probed for since the watchers were last woken.
    probes: Vec<Posting>,
    pub(super) doorbell: Doorbell,
    pub(super) summons: Arc<Summons>,
    pub job: Arc<Job>,
}

deref!(LaneState, protocol: Protocol);

impl LaneState {
    pub(super) fn new(common: &Common, lane: usize) -> std::io::Result<Self> {
        let Common { job, options, locals, doorbell, summons } = common.clone();
        let ways = Ways::of_shared_memory(job.oversubscribed, options.single_copy).pinned(options.way);
        let shm = (locals.len() > 1).then(|| Shm::open(&job, lane, locals.clone(), &ways)).transpose()?;
        let peers = Peers::new(ProcessId { job: job.id, rank: job.rank }, job.size, locals, ways);
        Ok(Self {
            protocol: Protocol::new(lane, peers, options.unexpected_budget),
            links: Links { shm, network: None },
            unpolled: 0,
            waiter_polled: false,
            eventfulness: 1,
            wildcard_credit: 0,
            news_seen: Some(0),
            states_read: 0,
            unread: Vec::new(),
            lost: Vec::new(),
            ignores_departures: false,
            has_sleeper: false,
            probes: Vec::new(),
            doorbell,
            summons,
            job,
        })
    }

    pub(super) fn adopt(&mut self, network: Box<dyn Network>, way: Option<Way>) {
        self.peers.set_network_ways(Ways::of_network(network.frame_limit()).pinned(way));
        self.links.network = Some(network);
    }

    /// As `summon_helper`, unless the context is private, and so belongs to an operation of the program's own.
    /// A collective that is left to run has summoned it already.
    #[inline(never)]
    pub(super) fn summon_helper_for(&mut self, context: u32) {
        let is_public = || self.contexts.members(context).is_some_and(|it| it.owner().derived == 0);
        (context & COLLECTIVE == 0 && is_public()).then(|| self.summon_helper());
    }

    /// For work that must go on while the program computes.
    #[inline(never)]
    pub fn summon_helper(&mut self) {
        if let Some(summons) = self.summons.is_due().then(|| self.summons.clone()) {
            self.requests.defer(move || summons.make());
        }
    }

    /// Sends a report to the launcher once the lock is released.
    pub fn report(&mut self, report: Report) {
        let launcher = self.job.launcher.clone();
        self.requests.defer(move || launcher.report(report));
    }

    /// Whether the frames for a peer would outlive this process.
    pub fn is_drained(&mut self, peer: PeerId) -> bool {
        let link = self.protocol.peers.entry(peer);
        let is_through = match (link.route, &mut self.links.network) {
            (Route::Network(process), Some(network)) => link.lost.is_none() && network.is_drained(process),
            _ => true,
        };
        is_through && !self.is_backlogged(peer)
    }

    pub fn counters(&self) -> Counters {
        let traffic = self.links.network.as_ref().map(|network| network.traffic()).unwrap_or_default();
        let posted_receives =
            self.contexts.iter().flat_map(|(_, it)| &it.queues).map(|it| it.posted.len() as u64).sum();
        Counters {
            network_staged_bytes: traffic.staged_bytes,
            network_direct_bytes: traffic.fetched_bytes,
            rdma_get_bytes: traffic.rdma_get_bytes,
            rdma_put_bytes: traffic.rdma_put_bytes,
            fabric_atomics: traffic.atomics,
            posted_receives,
            ..self.protocol.counters
        }
    }

    pub fn note_probe(&mut self, posting: &Posting) {
        self.probes.retain(|it| !self.protocol.requests.watchers.is_empty() && it.context != posting.context);
        self.probes.push(*posting);
    }

    /// What futures are probing for.
    pub fn probes(&self) -> &[Posting] {
        if self.requests.watchers.is_empty() { &[] } else { &self.probes }
    }
}
