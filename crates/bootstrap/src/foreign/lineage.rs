//! A rank's child inherits the launcher's variables, but is no rank.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::error::{Context, Result};
use crate::process::ancestors;

/// A name for a process as one rank of one job. A job that a rank launches has other variables.
fn badge(pid: u32) -> io::Result<SocketAddr> {
    let mut hasher = DefaultHasher::new();
    let others = ["PMI_RANK", "PMI_SIZE", "PMI_ID", "PMIX_NAMESPACE", "SLURM_JOB_ID", "SLURM_STEP_ID"];
    super::OFFERS.iter().chain(&others).for_each(|name| super::offer(name).ok().hash(&mut hasher));
    SocketAddr::from_abstract_name(format!("campion-rank-{pid}-{:x}", hasher.finish()))
}

/// Holds this process's badge for as long as it lives. Unlike a variable, it cannot be left out of
/// a child's environment.
pub fn mark_as_rank() -> Result<()> {
    let socket = badge(std::process::id()).and_then(|name| UnixDatagram::bind_addr(&name));
    socket.map(std::mem::forget).context("cannot open a Unix socket")
}

pub fn descends_from_rank() -> bool {
    ancestors().any(|pid| badge(pid).and_then(|name| UnixDatagram::unbound()?.connect_addr(&name)).is_ok())
}
