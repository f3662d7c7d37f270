//! One schedule: on what machine, which rank runs when, and when each host hears that one has ended.

use std::cell::RefCell;
use std::rc::Rc;

use engine::{Comm, Counters, State, Way};
use fastrand::Rng;

use crate::cluster::{Cluster, Machine, set_reachable};
use crate::generated::{Op, Script, generate, interpret};
use crate::recovery::{self, Fate, Record};
use crate::summary::Summary;
use crate::turns::{Process, pass};

/// Turns for each rank, with nothing in flight and no message started or matched, after which the job has hung.
const PATIENCE: u64 = 2000;

struct Rank {
    /// A rank that is killed gives what it was doing, since its peers may touch its memory until they know.
    process: Process<Option<recovery::Remains>>,
    /// It takes one turn in so many.
    slowness: u32,
}

/// Where each rank is, for the report of a failure.
type Places = Rc<RefCell<Vec<String>>>;

/// Runs one schedule, and panics if the engines do anything wrong. With an even seed ranks die and recover, and
/// with an odd one they run a generated program.
pub fn run(seed: u64) -> Summary {
    // A new thread has none of the last schedule's thread-local state, and its name is in a panic's message.
    let thread = std::thread::Builder::new().name(format!("cargo run -p campion-sim -- {seed}"));
    let outcome = thread.spawn(move || Schedule::new(seed).run()).expect("a thread can start").join();
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

struct Schedule {
    rng: Rng,
    machine: Machine,
    cluster: Cluster,
    ranks: Vec<Rank>,
    /// When a host's node table shows a rank's state.
    news: Vec<(u64, usize, u32, State)>,
    news_delay: u64,
    record: Rc<Record>,
    places: Places,
}

impl Schedule {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let size = if rng.u32(..20) == 0 { rng.u32(8..=16) } else { rng.u32(2..=6) };
        let machine = Machine::any(size, &mut rng);
        let (cluster, record) = (machine.start(rng.fork()), Rc::new(Record::new(seed, size)));
        let places = Places::new(vec![String::new(); size as usize].into());
        let (script, fates) =
            ((seed % 2 == 1).then(|| Rc::new(generate(seed, size))), Fate::all(size, &mut rng));
        let rank = |(world, fate): (&Comm, Fate)| {
            let (world, script, record, places, own_rng) =
                (world.clone(), script.clone(), record.clone(), places.clone(), rng.fork());
            let process = Process::new(move || {
                match script {
                    Some(script) => follow(&script, &world, &places, own_rng),
                    None => {
                        if let Some(remains) = recovery::live(&world, fate, record) {
                            return Some(remains);
                        }
                    }
                }
                places.borrow_mut()[world.rank() as usize] = "finalizing".to_owned();
                world.session().close("MPI_Finalize");
                None
            });
            Rank { process, slowness: if rng.u32(..4) == 0 { 5 } else { 1 } }
        };
        let ranks = cluster.worlds.iter().zip(fates).map(rank).collect();
        Self { news: Vec::new(), news_delay: 1 << rng.u32(..8), rng, machine, cluster, ranks, record, places }
    }

    fn run(mut self) -> Summary {
        let (mut remains, mut idle_steps, mut activity) = (Vec::new(), 0, 0);
        let patience = PATIENCE * self.ranks.len() as u64;
        while self.ranks.iter().any(|rank| !rank.process.has_ended()) {
            let (now, is_idle) = self.advance_clock();
            idle_steps = if is_idle { idle_steps + 1 } else { 0 };
            if idle_steps == patience {
                let count = self.total(|it| it.messages_sent + it.messages_received);
                assert!(std::mem::replace(&mut activity, count) != count, "the job hangs");
                idle_steps = 0;
            }
            assert!(now < 1000 * patience, "the job never ends");
            let place = self.rng.usize(..self.ranks.len());
            let Rank { process, slowness } = &mut self.ranks[place];
            if let Some(ending) = (self.rng.u32(..*slowness) == 0).then(|| process.turn()).flatten() {
                self.end(place as u32, ending.is_some());
                remains.push(ending);
            }
        }
        self.summary()
    }

    /// Gives the time, and whether nothing is on its way between hosts.
    fn advance_clock(&mut self) -> (u64, bool) {
        let mut wires = self.cluster.wires.lock().unwrap();
        wires.now += 1;
        for (_, host, rank, state) in self.news.extract_if(.., |(due, ..)| *due <= wires.now) {
            self.cluster.node_tables[host].mark(rank, state);
        }
        (wires.now, wires.in_flight + self.news.len() == 0)
    }

    fn end(&mut self, rank: u32, is_killed: bool) {
        self.places.borrow_mut()[rank as usize] = if is_killed { "killed" } else { "finalized" }.to_owned();
        set_reachable(self.cluster.worlds[rank as usize].engine().job(), false);
        self.cluster.wires.lock().unwrap().end(rank, is_killed);
        self.spread(rank, if is_killed { State::Failed } else { State::Finalized });
        if !is_killed && self.rng.bool() {
            self.spread(rank, State::Exited);
        }
    }

    fn spread(&mut self, rank: u32, state: State) {
        let now = self.cluster.wires.lock().unwrap().now;
        let hosts = 0..self.cluster.node_tables.len();
        self.news.extend(hosts.map(|host| (now + self.rng.u64(..self.news_delay), host, rank, state)));
    }

    fn total(&self, of: impl Fn(Counters) -> u64) -> u64 {
        self.cluster.worlds.iter().map(|world| of(world.engine().counters())).sum()
    }

    fn summary(&self) -> Summary {
        let [inline, buffered, pipelined, direct] =
            Way::ALL.map(|way| self.total(|it| it.ways[way as usize]));
        let (senders_paused, fetched_bytes) =
            (self.total(|it| it.senders_paused), self.total(|it| it.network_direct_bytes));
        let wires = self.cluster.wires.lock().unwrap();
        Summary {
            schedules: 1,
            steps: wires.now,
            parcels: wires.parcels,
            inline,
            buffered,
            pipelined,
            direct,
            fetched_bytes,
            senders_paused,
            ..self.record.summary()
        }
    }
}

impl Drop for Schedule {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{:?}\n{:?}", self.machine, self.record);
            self.places.borrow().iter().zip(0..).for_each(|(place, rank)| eprintln!("rank {rank}: {place}"));
        }
    }
}

/// A rank loses its turn between any two steps. While it computes, it may make the helper thread's progress.
fn follow(script: &Script, world: &Comm, places: &Places, mut rng: Rng) {
    let (has_helper, haste) = (rng.bool(), 1 << rng.u32(..5));
    interpret(script, world, &mut |number, op| {
        places.borrow_mut()[world.rank() as usize] = format!("step {number}, {op:?}");
        let turns = if matches!(op, Op::Compute) { rng.u32(..100) } else { (rng.u32(..haste) == 0).into() };
        for turn in 0..turns {
            pass();
            (has_helper && turn > 0).then(|| world.engine().progress());
        }
    });
}
