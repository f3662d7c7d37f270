//! Joining a job that another launcher started: srun, MPICH's mpiexec or Open MPI's mpirun.
//!
//! These offer a key-value store and a barrier, and no agent. The ranks set up by themselves what
//! an agent would give them, and watch over each other.

mod address_book;
mod assembly;
mod guest;
mod lineage;
pub mod pmi;
mod pmix;
mod presence;
pub mod steward;
mod store;
mod watch;

use std::env::var;

use crate::Job;
use crate::error::{Error, Result};
use store::offer;

pub use store::{Identity, OFFERS, Store};
pub use watch::Mail;

/// Variables that count a job's processes, and who sets them.
const COUNTS: [(&str, &str); 7] = [
    ("SLURM_STEP_NUM_TASKS", "srun"),
    ("OMPI_COMM_WORLD_SIZE", "Open MPI's launcher"),
    ("MV2_COMM_WORLD_SIZE", "MVAPICH's launcher"),
    ("PALS_LOCAL_SIZE", "PALS"),
    ("JSM_NAMESPACE_SIZE", "jsrun"),
    ("FLUX_JOB_SIZE", "Flux"),
    ("PMI_SIZE", "a launcher"),
];

pub fn is_offered() -> bool {
    OFFERS.iter().any(|name| offer(name).is_ok())
}

/// `None` for the child of a rank.
pub fn join() -> Result<Option<Job>> {
    if lineage::descends_from_rank() {
        return Ok(None);
    }
    lineage::mark_as_rank()?;
    let advice = "start the job with Campion's mpiexec, or set CAMPION_ALONE=1 for a job of one";
    let connected =
        if offer("PMI_FD").or(offer("PMI_PORT")).is_ok() { pmi::connect() } else { pmix::connect() };
    let (mut store, identity) = connected.map_err(|cause| Error(format!("{cause}; {advice}")))?;
    match assembly::assemble(&mut *store, &identity) {
        Ok(assembly) => guest::settle(store, &identity, assembly).map(Some),
        Err(error) => {
            // The others would wait in a fence for ever.
            crate::process::say(&format!("rank {}: {error}", identity.rank));
            store.abort(1);
            Err(error)
        }
    }
}

/// Refuses to run as one of several copies of rank 0.
pub fn check_unattended() -> Result<()> {
    let count = |name| var(name).ok()?.parse::<u32>().ok().filter(|&count| count > 1);
    let Some((count, name, launcher)) =
        COUNTS.iter().find_map(|&(name, launcher)| Some((count(name)?, name, launcher)))
    else {
        return Ok(());
    };
    if lineage::descends_from_rank() {
        return Ok(());
    }
    let remedy = if launcher == "srun" { "add --mpi=pmi2 or --mpi=pmix, or " } else { "" };
    Err(Error(format!(
        "{launcher} started {count} processes ({name}) but offers neither PMI nor PMIx, so they cannot find \
         each other; {remedy}use Campion's mpiexec. To run each as a job of one, set CAMPION_ALONE=1"
    )))
}
