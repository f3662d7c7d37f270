//! One schedule: on what machine, which rank runs when, and when each host hears that one has ended.

use std::rc::Rc;

use engine::{Comm, Counters, State, Way};
use fastrand::Rng;

use crate::cluster::{Cluster, Machine, set_reachable};
use crate::generated::generate;
use crate::heap::keeping_freed;
use crate::programs::Programs;
use crate::recovery::{self, Fate, Record};
use crate::summary::Summary;
use crate::turns::Strand;

/// Turns for each rank, with nothing in flight and no message started or matched, after which the job has hung.
const PATIENCE: u64 = 2000;

struct Rank {
    /// A rank that is killed gives what it was doing, since its peers may touch its memory until they know.
    strand: Strand<Option<recovery::Remains>>,
    /// It takes one turn in so many.
    slowness: u32,
}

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
    programs: Rc<Programs>,
}

impl Schedule {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let size = match rng.u32(..200) {
            // Short rings, and more busy peers than are polled.
            0 if seed % 2 == 1 => rng.u32(34..=70),
            // Agreement goes over a tree, which has four levels from 22 ranks on.
            0..40 if seed.is_multiple_of(2) => rng.u32(7..=30),
            0..10 => rng.u32(8..=16),
            _ => rng.u32(2..=6),
        };
        let machine = Machine::any(size, &mut rng);
        let (cluster, record) = (machine.start(rng.fork()), Rc::new(Record::new(seed, size)));
        let threads = if machine.has_lanes { rng.u64(1..=3) } else { 1 };
        let scripts = (0..threads * (seed % 2)).map(|thread| generate(seed + (thread << 32), size));
        let (programs, fates) = (Rc::new(Programs::new(scripts.collect())), Fate::all(size, &mut rng));
        let rank = |(world, fate): (&Comm, Fate)| {
            let (world, programs, record, own_rng) =
                (world.clone(), programs.clone(), record.clone(), rng.fork());
            let strand = Strand::new(move || {
                if seed % 2 == 1 {
                    programs.run(&world, own_rng);
                } else if let Some(remains) = recovery::live(&world, fate, record) {
                    return Some(remains);
                }
                world.session().close("MPI_Finalize");
                None
            });
            Rank { strand, slowness: if rng.u32(..4) == 0 { 5 } else { 1 } }
        };
        let ranks = cluster.worlds.iter().zip(fates).map(rank).collect();
        Self {
            news: Vec::new(),
            news_delay: 1 << rng.u32(..8),
            rng,
            machine,
            cluster,
            ranks,
            record,
            programs,
        }
    }

    fn run(mut self) -> Summary {
        let (mut remains, mut idle_steps, mut activity) = (Vec::new(), 0, 0);
        let patience = PATIENCE * self.ranks.len() as u64;
        while self.ranks.iter().any(|rank| !rank.strand.has_ended()) {
            let (now, is_idle) = self.advance_clock();
            idle_steps = if is_idle { idle_steps + 1 } else { 0 };
            if idle_steps == patience {
                let count = self.total(|it| it.messages_sent + it.messages_received);
                assert!(std::mem::replace(&mut activity, count) != count, "the job hangs");
                idle_steps = 0;
            }
            assert!(now < 1000 * patience, "the job never ends");
            let place = self.rng.usize(..self.ranks.len());
            let Rank { strand, slowness } = &mut self.ranks[place];
            if let Some(ending) = (self.rng.u32(..*slowness) == 0).then(|| strand.turn()).flatten() {
                self.end(place as u32, ending.is_some());
                remains.push(ending);
            }
        }
        let summary = self.summary();
        // A killed rank's engine may still send from its buffers while both are being dropped.
        keeping_freed(|| drop((remains, self)));
        summary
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
            let ended: Vec<_> =
                (0..self.ranks.len()).filter(|&it| self.ranks[it].strand.has_ended()).collect();
            eprintln!("{:?}\nranks that have ended: {ended:?}", self.machine);
            self.record.has_begun().then(|| eprintln!("{:?}", self.record));
            self.programs.show_places();
        }
    }
}
