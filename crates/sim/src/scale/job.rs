//! A large job, run in rounds. A round delivers every frame that was sent in the one before.
//!
//! Hosts have a node table each, but no segment: all frames cross the wires, where they are counted.

use std::sync::{Arc, Mutex};

use bootstrap::Placement;
use engine::{Comm, Engine, Options, RequestId, Session, State};
use fastrand::Rng;
use node_table::NodeTable;

use super::bystander::Bystander;
use super::stacks::{Lent, Stacks};
use crate::heap::Account;
use crate::network::{Conditions, JOB, Port, Wires};
use crate::turns::{self, Strand};

pub const RANKS_PER_HOST: u32 = 8;
/// With nothing on its way, every rank gets a turn. After so many such rounds in a row, the job has hung.
const IDLE_ROUNDS: u32 = 4;

#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    pub rounds: u64,
    /// The most that one rank has sent and received, with the frames' headers.
    pub bytes: u64,
    /// The most heap that one rank has held at a time, with all that it keeps from earlier steps.
    pub memory: u64,
}

/// What a rank's program keeps from step to step.
pub struct Process {
    pub world: Comm,
    pub comms: Vec<Comm>,
    pub awaited: Option<RequestId>,
}

pub struct Rank {
    pub account: &'static Account,
    pub launcher: Arc<Bystander>,
    /// `None` once the process has ended.
    pub engine: Option<Arc<Engine>>,
    /// `None` while a step has it.
    pub process: Option<Process>,
}

pub struct Job {
    pub ranks: Vec<Rank>,
    node_tables: Vec<NodeTable>,
    pub wires: Arc<Mutex<Wires>>,
    stacks: Stacks,
}

impl Job {
    /// Starts every rank's engine, and opens its world.
    pub fn init(size: u32) -> (Self, Cost) {
        let network =
            Conditions { frame_limit: 1 << 16, capacity: usize::MAX, delay: 1, ..Conditions::default() };
        let wires = Arc::new(Mutex::new(Wires::new(size, network, Rng::with_seed(0))));
        let placement: Placement = (0..size).map(|rank| rank / RANKS_PER_HOST).collect();
        let table = |host| NodeTable::private(JOB, size, placement.ranks_on(host).len() as u32);
        let node_tables =
            Vec::from_iter((0..placement.hosts()).map(|host| table(host).expect("there is memory")));
        let alone = bootstrap::Job::alone().expect("there is a descriptor");
        let model = bootstrap::Job { id: JOB, size, placement, survive: true, ..alone };
        let options = Options {
            way: None,
            shares_memory: false,
            single_copy: false,
            unexpected_budget: u64::MAX,
            scheduler: Some(turns::pass),
        };
        let open_world = |rank, launcher| {
            let node_table = node_tables[(rank / RANKS_PER_HOST) as usize].clone();
            let (job, port) = (
                bootstrap::Job { rank, node_table, launcher, ..model.clone() },
                Port::new(rank, wires.clone()),
            );
            let engine = Engine::simulated(job, options, Some(Box::new(port))).expect("there is memory");
            Session::open_world(&engine).expect("a new engine has no world yet").1
        };
        let start = |rank| {
            let account: &Account = Box::leak(Box::default());
            let launcher = Arc::<Bystander>::default();
            let world = account.pay_for(|| open_world(rank, launcher.clone()));
            Rank {
                account,
                launcher,
                engine: Some(world.engine().clone()),
                process: Some(Process { world, comms: Vec::new(), awaited: None }),
            }
        };
        let ranks = (0..size).map(start).collect();
        let job = Self { ranks, node_tables, wires, stacks: Stacks::new(size as usize) };
        let cost = job.take_cost(0);
        (job, cost)
    }

    pub fn size(&self) -> u32 {
        self.ranks.len() as u32
    }

    /// Ends a rank between two steps, and tells every host.
    pub fn kill(&mut self, rank: u32) {
        self.end(rank, true);
        self.node_tables.iter().for_each(|table| table.mark(rank, State::Failed));
    }

    fn end(&mut self, rank: u32, is_killed: bool) {
        self.wires.lock().unwrap().end(rank, is_killed);
        let rank = &mut self.ranks[rank as usize];
        (rank.engine, rank.process) = (None, None);
    }

    /// Has every living rank take a step, at the same time. One that does not give its process back exits.
    pub fn run(&mut self, step: fn(Process) -> Option<Process>) -> Cost {
        let begin = |(place, rank): (usize, &mut Rank)| {
            // SAFETY: each rank has its own stack, and its strand runs only within this call.
            let stack = unsafe { self.stacks.lend(place) };
            rank.process.take().map(|process| Strand::on(stack, move || step(process)))
        };
        let mut strands: Vec<Option<Strand<_, Lent>>> =
            self.ranks.iter_mut().enumerate().map(begin).collect();
        let (mut running, mut rounds, mut idle) = (strands.iter().flatten().count(), 0, 0);
        for round in 0.. {
            let mut wires = self.wires.lock().unwrap();
            wires.now += 1;
            idle = if wires.in_flight == 0 { idle + 1 } else { 0 };
            if running == 0 && idle > 0 {
                break;
            }
            assert!(idle <= IDLE_ROUNDS, "{running} of {} ranks hang", self.size());
            let due = Vec::from_iter((0..self.size()).filter(|&rank| idle > 0 || wires.has_arrivals(rank)));
            drop(wires);
            for rank in due {
                let (Rank { account, engine, process, .. }, strand) =
                    (&mut self.ranks[rank as usize], &mut strands[rank as usize]);
                if let Some(end) = strand.as_mut().and_then(|strand| account.pay_for(|| strand.turn())) {
                    (*process, *strand, running, rounds) = (end, None, running - 1, round);
                }
                match (engine, strand, process) {
                    // A rank that is through still answers, as its helper thread would.
                    (Some(engine), None, Some(_)) => account.pay_for(|| while engine.progress() {}),
                    (Some(_), None, None) => self.end(rank, false),
                    _ => {}
                }
            }
        }
        self.take_cost(rounds)
    }

    pub fn take_cost(&self, rounds: u64) -> Cost {
        let bytes = self.wires.lock().unwrap().bytes.iter_mut().map(std::mem::take).max();
        let memory = self.ranks.iter().map(|rank| rank.account.take_peak() as u64).max();
        Cost { rounds, bytes: bytes.unwrap_or_default(), memory: memory.unwrap_or_default() }
    }
}
