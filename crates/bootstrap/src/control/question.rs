//! What a rank can ask the root launcher, for dynamic processes.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Question {
    /// Answered by [`Answer::World`] as soon as the hosts have their orders.
    Spawn(Spawn),
    /// Refused, with the reason, once a spawned world can no longer come to meet its parent.
    IsStarting {
        world: u32,
    },
    /// The asker is now connected to a job, or no longer. It waits for the answer, so that no death
    /// that follows can overtake this.
    Connection {
        job: u64,
        is_connected: bool,
    },
    Publish {
        service: String,
        port: String,
    },
    Unpublish {
        service: String,
        port: String,
    },
    /// Answered by [`Answer::Port`].
    Lookup {
        service: String,
    },
    /// Its answer only shows that the root runs.
    Echo,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Answer {
    Yes,
    World(u32),
    Port(String),
    Refused(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spawn {
    pub offspring: Vec<Offspring>,
    /// The parent's own.
    pub environment: Vec<(OsString, OsString)>,
    pub port: String,
    /// Whether the parent can be reached from other hosts than its own.
    pub remote: bool,
}

/// One program of a job to be spawned.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Offspring {
    /// The program, then its arguments.
    pub command: Vec<OsString>,
    pub ranks: u32,
    /// On top of the parent's.
    pub environment: Vec<(OsString, OsString)>,
    /// From the parent's folder.
    pub folder: PathBuf,
    /// Folders to look in before `PATH`.
    pub search: Option<OsString>,
    /// As for `mpiexec -host`.
    pub hosts: Option<String>,
    pub hostfile: Option<PathBuf>,
}

impl Answer {
    pub fn unpublished(service: &str) -> Self {
        Self::Refused(format!("no port is published as {service:?}"))
    }

    pub fn taken(service: &str) -> Self {
        Self::Refused(format!("{service:?} is published already; unpublish it first"))
    }

    pub fn other_port(service: &str) -> Self {
        Self::Refused(format!("{service:?} is published with another port"))
    }
}
