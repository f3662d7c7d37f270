//! The life of a large job. Each step checks its result on every rank.

use super::job::{Cost, Job, Process};

/// Each step's name and cost.
pub fn live(size: u32) -> Vec<(&'static str, Cost)> {
    let (mut job, init) = Job::init(size);
    let mut costs = vec![("Init", init), ("Barrier", job.run(barrier))];
    costs.extend(super::deadlocks::live(&mut job));
    job.kill(size / 2);
    costs.push(("Finalize", job.run(finalize)));
    costs
}

fn barrier(mut process: Process) -> Option<Process> {
    process.comms.clear();
    process.world.barrier("MPI_Barrier").expect("no rank has left");
    Some(process)
}

fn finalize(process: Process) -> Option<Process> {
    process.world.session().finalize("MPI_Finalize");
    None
}
