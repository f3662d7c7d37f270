//! Rounds and bytes of each collective, with one rank on each host.
//!
//! A round delivers every frame that was sent in the one before. The bounds on rounds are for a rank that
//! reaches one other in a round; those on bytes are what the busiest rank must send or receive.

use std::task::{Context, Waker};

use engine::{Comm, Counters};
use fastrand::Rng;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::cluster::{Cluster, Machine};
use crate::collectives::{self, KINDS, Kind};
use crate::network::Conditions;

const LONG: usize = 1 << 16;

pub struct Cost {
    pub name: String,
    /// In each block, where there are blocks.
    pub len: usize,
    pub rounds: u64,
    pub least_rounds: u64,
    pub bytes: u64,
    pub least_bytes: u64,
    pub messages: u64,
}

pub fn measure(ranks: u32) -> Vec<Cost> {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })
        .expect("a limit may rise to its maximum");
    // Frames are long enough that no message waits for its receive, which would add rounds of its own.
    let network =
        Conditions { frame_limit: 1 << 24, capacity: usize::MAX, delay: 1, ..Conditions::default() };
    let Cluster { wires, worlds, .. } = Machine::of_hosts(ranks, network).start(Rng::with_seed(0));
    let counters = || worlds.iter().map(|world| world.engine().counters()).collect::<Vec<_>>();
    let cost = |(kind, len): (Kind, usize)| {
        let (before, start) = (counters(), wires.lock().unwrap().now);
        let mut running: Vec<_> =
            worlds.iter().map(|world| Some(Box::pin(collectives::run(world, kind, len / 8, 0)))).collect();
        while running.iter().any(Option::is_some) {
            wires.lock().unwrap().now += 1;
            for (world, program) in worlds.iter().zip(&mut running) {
                turn(world, program);
            }
        }
        let (after, others, size) = (counters(), u64::from(ranks - 1), u64::from(ranks));
        let growth =
            |of: fn(&Counters) -> u64| before.iter().zip(&after).map(move |(old, new)| of(new) - of(old));
        let least_bytes = match kind {
            Kind::Barrier => 0,
            Kind::Bcast | Kind::Reduce | Kind::Scan => len as u64,
            Kind::Allreduce => (2 * others * len as u64 / size).max(len as u64),
            _ => others * len as u64,
        };
        Cost {
            name: format!("{kind:?}"),
            len: if kind == Kind::Barrier { 0 } else { len },
            rounds: wires.lock().unwrap().now - start - 1,
            least_rounds: ranks.next_power_of_two().ilog2().into(),
            bytes: growth(|it| it.bytes_sent).chain(growth(|it| it.bytes_received)).max().unwrap_or_default(),
            least_bytes,
            messages: growth(|it| it.messages_sent).sum(),
        }
    };
    let long = [Kind::Bcast, Kind::Reduce, Kind::Allreduce].map(|kind| (kind, LONG));
    KINDS.map(|kind| (kind, 8)).into_iter().chain(long).map(cost).collect()
}

fn turn(world: &Comm, program: &mut Option<impl Future<Output = engine::Result<()>> + Unpin>) {
    while world.engine().progress() {}
    program.take_if(|program| {
        let poll = std::pin::Pin::new(program).poll(&mut Context::from_waker(Waker::noop()));
        poll.map(|result| result.expect("no rank has left")).is_ready()
    });
}
