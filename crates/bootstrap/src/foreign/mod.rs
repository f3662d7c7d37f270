//! Joining a job that another launcher started: srun, MPICH's mpiexec or Open MPI's mpirun.
//!
//! These offer a key-value store and a barrier, and no agent. The ranks set up by themselves what
//! an agent would give them, and watch their host's other ranks.

mod address_book;
mod assembly;
mod guest;
mod lineage;
pub mod pmi;
mod pmix;
mod presence;

use std::env::{VarError, var};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Context, Error, Job, Result};

/// The variables by which a launcher offers its services.
pub const OFFERS: [&str; 3] = ["PMI_FD", "PMI_PORT", "PMIX_RANK"];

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

/// The bytes in one value. As hex they stay under every server's limit of 1,024.
const CHUNK: usize = 400;

pub struct Identity {
    pub rank: u32,
    pub size: u32,
    pub appnum: u32,
    pub universe_size: u32,
}

/// A launcher's store. What is put before a fence can be got by all after it.
pub trait Store: Send {
    fn put(&mut self, key: &str, value: &str) -> Result<()>;
    fn fence(&mut self) -> Result<()>;
    fn get(&mut self, owner: u32, key: &str) -> Result<String>;
    fn abort(&mut self, status: u8);
    fn finalize(&mut self);
}

impl dyn Store + '_ {
    fn write(&mut self, owner: u32, name: &str, value: &impl Serialize) -> Result<()> {
        let bytes = postcard::to_allocvec(value).context("cannot encode a value")?;
        let last = bytes.len().saturating_sub(1) / CHUNK;
        for (index, chunk) in bytes.chunks(CHUNK).enumerate() {
            let mark = if index == last { 'z' } else { 'm' };
            self.put(&format!("campion-{name}-{owner}-{index}"), &format!("{mark}{}", hex::encode(chunk)))?;
        }
        Ok(())
    }

    fn read<T: DeserializeOwned>(&mut self, owner: u32, name: &str) -> Result<T> {
        const DAMAGED: &str = "the launcher's store gave a damaged value";
        let mut bytes = Vec::new();
        for index in 0.. {
            let text = self.get(owner, &format!("campion-{name}-{owner}-{index}"))?;
            bytes.extend(hex::decode(text.get(1..).unwrap_or_default()).context(DAMAGED)?);
            if !text.starts_with('m') {
                break;
            }
        }
        postcard::from_bytes(&bytes).context(DAMAGED)
    }
}

/// A launcher's variable, unless it is the decoy of Campion's own.
fn offer(name: &str) -> std::result::Result<String, VarError> {
    var(name).ok().filter(|value| !crate::decoy::is_decoy(name, value.as_ref())).ok_or(VarError::NotPresent)
}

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
