//! Engines on simulated hosts. A host's ranks share a real segment and node table, and wires join the hosts.

use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use bootstrap::Job;
use engine::{Comm, Engine, Options, Session, Way};
use fastrand::Rng;
use node_table::NodeTable;

use crate::network::{Conditions, JOB, Port, Wires};
use crate::turns;

#[derive(Debug)]
pub struct Machine {
    pub host_of: Vec<u32>,
    /// For each host.
    pub oversubscribed: Vec<bool>,
    /// The ranks whose memory the kernel lets no other reach.
    pub guarded: Vec<u32>,
    /// Whether threads are allowed, so that a communicator within a host gets a lane.
    pub has_lanes: bool,
    pub options: Options,
    pub network: Conditions,
}

pub struct Cluster {
    pub wires: Arc<Mutex<Wires>>,
    pub node_tables: Vec<NodeTable>,
    pub worlds: Vec<Comm>,
}

impl Machine {
    pub fn any(size: u32, rng: &mut Rng) -> Self {
        let (hosts, is_cyclic) = ([1, 1, 2, 3, size][rng.usize(..5)].min(size), rng.bool());
        let host = |rank| if is_cyclic { rank % hosts } else { rank * hosts / size };
        Self {
            host_of: (0..size).map(host).collect(),
            oversubscribed: (0..hosts).map(|_| rng.u32(..3) == 0).collect(),
            guarded: (0..size).filter(|_| rng.u32(..10) == 0).collect(),
            has_lanes: rng.bool(),
            options: Options {
                way: Way::ALL.get(rng.usize(..8)).copied(),
                shares_memory: true,
                single_copy: rng.u32(..4) > 0,
                unexpected_budget: [0, 1000, 30_000, 300_000, 48 << 20, 48 << 20][rng.usize(..6)],
                scheduler: Some(turns::pass),
            },
            network: Conditions::any(rng),
        }
    }

    /// Each rank has a host of its own.
    pub fn of_hosts(size: u32, network: Conditions) -> Self {
        let options = Options {
            way: None,
            shares_memory: true,
            single_copy: false,
            unexpected_budget: u64::MAX,
            scheduler: None,
        };
        let (host_of, oversubscribed) = ((0..size).collect(), vec![false; size as usize]);
        Self { host_of, oversubscribed, guarded: Vec::new(), has_lanes: false, options, network }
    }

    pub fn start(&self, rng: Rng) -> Cluster {
        let size = self.host_of.len() as u32;
        let wires = Arc::new(Mutex::new(Wires::new(size, self.network, rng)));
        let host = |host| {
            let locals = self.host_of.iter().filter(|&&it| it == host).count();
            let node_table = NodeTable::private(JOB, size, locals as u32).expect("there is memory");
            (node_table, bootstrap::create_segment(locals).expect("there is memory").into_descriptor().into())
        };
        let (node_tables, segments): (Vec<_>, Vec<Arc<OwnedFd>>) =
            (0..self.oversubscribed.len() as u32).map(host).unzip();
        let world = |rank| {
            let host = self.host_of[rank as usize] as usize;
            let job = Job {
                id: JOB,
                rank,
                size,
                placement: self.host_of.iter().copied().collect(),
                survive: true,
                oversubscribed: self.oversubscribed[host],
                node_table: node_tables[host].clone(),
                segment: segments[host].clone(),
                ..Job::alone().expect("there is a descriptor for each rank")
            };
            set_reachable(&job, !self.guarded.contains(&rank));
            let network = (node_tables.len() > 1).then(|| Box::new(Port::new(rank, wires.clone())) as _);
            let engine = Engine::simulated(job, self.options, network).expect("the segment can be mapped");
            self.has_lanes.then(|| engine.allow_threads());
            Session::open_world(&engine).expect("a new engine has no world yet").1
        };
        let worlds = (0..size).map(world).collect();
        Cluster { wires, node_tables, worlds }
    }
}

/// Single copy goes through the kernel, from this process to itself. No process has the id 0.
pub fn set_reachable(job: &Job, is_reachable: bool) {
    let pid = if is_reachable { std::process::id() } else { 0 };
    job.node_table.local_ranks()[job.local_rank()].pid.store(pid, Ordering::Release);
}
