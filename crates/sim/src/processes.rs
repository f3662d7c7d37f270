//! Generated programs on real processes.

use std::cell::Cell;
use std::ops::Range;
use std::time::Duration;

use engine::{Comm, Engine, Session, collective};

use crate::generated::{Op, generate, interpret};

/// Long enough for the helper thread to take over.
const COMPUTING: Duration = Duration::from_millis(4);

thread_local!(static PLACE: Cell<String> = const { Cell::new(String::new()) });

/// Runs as one rank of a job. The threads share the seeds out, and each has a communicator of its own.
pub fn run_as_rank(seeds: Range<u64>, threads: usize) {
    // The other threads, and so the other ranks, would wait for one that has panicked.
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        usual(panic);
        eprintln!("in {}", PLACE.take());
        std::process::exit(101);
    }));
    let engine = Engine::join().expect("the rank joins its job");
    (threads > 1).then(|| engine.allow_threads());
    let (session, world, _) = Session::open_world(&engine).expect("a new engine has no world yet");
    std::thread::scope(|scope| {
        for thread in 1..threads {
            let (comm, seeds) = (world.dup("MPI_Comm_dup").expect("no rank has left"), seeds.clone());
            scope.spawn(move || seeds.skip(thread).step_by(threads).for_each(|seed| run(seed, &comm)));
        }
        seeds.step_by(threads).for_each(|seed| run(seed, &world));
    });
    session.finalize("MPI_Finalize");
}

fn run(seed: u64, comm: &Comm) {
    let (script, rank) = (generate(seed, comm.size()), comm.rank());
    interpret(&script, comm, &mut |number, op| {
        PLACE.set(format!("program {seed}, rank {rank}, step {number}"));
        matches!(op, Op::Compute).then(|| std::thread::sleep(COMPUTING));
    });
    // The next program uses the same tags.
    comm.run("MPI_Barrier", &collective::Barrier).expect("no rank has left");
}
