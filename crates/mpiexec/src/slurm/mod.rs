//! How to ask Slurm for a step that has one task on each host, with all that the job has there.

mod gpus;

use std::env::{var, var_os, vars_os};
use std::ffi::OsString;

pub use gpus::{GPU_LISTS, GpuBinding};

use crate::reach::AGENT_FLAG;

/// Starts the line that gives the name of a host whose agent has failed, and its status.
pub const FAILURE: &str = "campion-agent-failed ";

/// These describe the job's own tasks. srun would apply them to the agents, so it is not shown them, and the
/// ranks get them back.
const TASK_VARIABLES: &str = "SLURM_NTASKS SLURM_NPROCS SLURM_TASKS_PER_NODE SLURM_NTASKS_PER_NODE \
    SLURM_NTASKS_PER_CORE SLURM_NTASKS_PER_SOCKET SLURM_NTASKS_PER_GPU SLURM_NTASKS_PER_TRES SLURM_CPUS_PER_TASK \
    SRUN_CPUS_PER_TASK SLURM_CPUS_PER_GPU SLURM_TRES_PER_TASK SLURM_TRES_BIND SLURM_GPUS SLURM_GPUS_PER_TASK \
    SLURM_GPU_BIND SLURM_MEM_BIND SLURM_DISTRIBUTION SLURM_HOSTFILE SLURM_EXACT SLURM_EXCLUSIVE SLURM_LABELIO \
    SLURM_UNBUFFEREDIO SRUN_OUTPUT SLURM_JOB_NAME";

fn is_about_tasks((name, _): &(OsString, OsString)) -> bool {
    TASK_VARIABLES.split(' ').any(|known| name == known)
}

pub fn task_variables() -> impl Iterator<Item = (OsString, OsString)> {
    vars_os().filter(is_about_tasks)
}

pub fn step_environment() -> Vec<(OsString, OsString)> {
    // From 23.02.5 on, this asks for just such a step. Older releases would refuse it as a flag.
    let mut added = vec!["SLURM_EXTERNAL_LAUNCHER"];
    // They give a step that asks for no GPUs the job's request, which does not fit one task on each host. One that
    // asks by the socket gets all of each host's.
    if ["SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU"].iter().any(|name| var_os(name).is_some())
    {
        added.push("SLURM_GPUS_PER_SOCKET");
    }
    let kept = vars_os().filter(|pair| !is_about_tasks(pair));
    kept.chain(added.into_iter().map(|name| (name.into(), "1".into()))).collect()
}

/// Only the hosts' names, this program's own path and a public key go into it.
pub fn step_command(hosts: &[&str], agent: OsString, key: &str) -> Vec<OsString> {
    // What a host's end means is for the root to decide.
    let flags = "srun --job-name=mpiexec --ntasks-per-node=1 --overlap --whole --cpu-bind=none --mpi=none --no-kill \
                 --kill-on-bad-exit=0 --wait=0 --quiet --export=ALL --input=all";
    let mut command: Vec<OsString> = flags.split(' ').map(Into::into).collect();
    command.extend(["nodes", "ntasks"].map(|flag| format!("--{flag}={}", hosts.len()).into()));
    // The names of a whole machine would not fit in one argument.
    if hosts.len() < 1000 || var("SLURM_JOB_NUM_NODES") != Ok(hosts.len().to_string()) {
        command.push(format!("--nodelist={}", hosts.join(",")).into());
    }
    // The shell stays, deaf to a scheduler's signals, to report an agent that cannot even load.
    let script = format!(
        r#"unset SLURM_EXTERNAL_LAUNCHER SLURM_GPUS_PER_SOCKET; trap : HUP INT QUIT TERM USR1 USR2
           "$0" {AGENT_FLAG} {key} || echo "{FAILURE}$SLURMD_NODENAME $?""#
    );
    command.extend(["/bin/sh".into(), "-c".into(), script.into(), agent]);
    command
}
