//! Who am I, and where are the others? [`join`] asks whatever started this process.
//!
//! This crate is in every MPI program, so it installs no signal handler, and starts a thread only where it must do
//! an agent's work.

mod alone;
pub mod control;
pub mod decoy;
mod error;
#[doc(hidden)]
pub mod foreign;
pub mod hardware;
mod hired;
mod job;
mod names;
mod native;
mod placement;
mod process;
pub mod seal;

pub use control::Report;
pub use error::{Error, Result};
pub use hired::campion_command;
pub use job::{Job, Launcher, Post, create_segment};
pub use placement::{Block, Placement};
pub use process::{cpu_list, die, exit_status, host_name, is_this_host, lineage, random};

/// Joins the job that this process was started in. Call it once for each process.
///
/// A process that no launcher started, or that is the child of a rank, is a job of one.
pub fn join() -> Result<Job> {
    // Campion's launcher hides other launchers' offers, so one that is here was made beneath it.
    let joined = if settings::ALONE.is_on() {
        None
    } else if foreign::is_offered() {
        foreign::join()?
    } else if let Some(ticket) = native::ticket() {
        native::join(&ticket)?
    } else {
        foreign::check_unattended().map(|()| None)?
    };
    decoy::disarm();
    let job = joined.map_or_else(Job::alone, Ok)?;
    if job.rank == 0 {
        for warning in settings::misspellings(std::env::vars_os().map(|(name, _)| name)) {
            job.launcher.report(Report::Warning(warning));
        }
    }
    Ok(job)
}

/// Whether it is settled already which job this process joins, so that it should launch none of its own.
pub fn is_launched() -> bool {
    let has_ticket = native::ticket().is_some();
    has_ticket || settings::ALONE.is_on() || foreign::is_offered() || foreign::check_unattended().is_err()
}
