//! What the root keeps for each world.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Instant;

use bootstrap::control::Member;
use node_table::Release;
use settings::Terms;

use crate::protocol::HostId;
use crate::system::ProcessTable;

/// What the root knows of one world.
#[derive(Default)]
pub struct Roster {
    pub id: u64,
    /// By rank.
    pub hosts: Vec<HostId>,
    pub ended: Vec<bool>,
    pub spawned: bool,
    pub turn: Turn,
    /// Why a spawned world was given up before it met its parent.
    pub miscarried: Option<String>,
    /// Hosts that still have its processes or output.
    pub busy: BTreeSet<HostId>,
    pub addresses: HashMap<u32, Vec<u8>>,
    /// Hosts that wait for a rank's address.
    pub askers: HashMap<u32, Vec<HostId>>,
    pub connections: Connections,
}

impl Roster {
    pub fn is_done(&self) -> bool {
        self.busy.is_empty()
    }
}

/// One world's connections, and how near it is to its end.
#[derive(Default)]
pub struct Connections {
    /// For each job, the ranks that are connected to it.
    pub(super) jobs: BTreeMap<u64, BTreeSet<u32>>,
    /// Whether there has ever been one. A spawned world's first is to its parent.
    pub has_met: bool,
    /// The ranks that have finalized or ended.
    pub finalized: BTreeSet<u32>,
    /// Those that have yet to hear from another launcher's jobs.
    pub(super) awaiting_others: BTreeSet<u32>,
    pub(super) release: Release,
    /// Whether the world is being ended while others go on.
    pub is_failing: bool,
    pub(super) next_signal: Option<(Instant, i32)>,
}

impl Roster {
    pub(super) fn has_finalized(&self) -> bool {
        self.connections.finalized.len() == self.hosts.len()
    }
}

/// What the root knows of the program that a world runs now.
#[derive(Default)]
pub struct Turn {
    /// How many came before it.
    pub(super) number: u32,
    /// The first rank to join, and its settings.
    pub(super) terms: Option<(u32, Terms)>,
    /// The ranks on which it has ended, though their wrappers may go on.
    pub left: BTreeSet<u32>,
    /// Whether any rank's next program waits.
    pub is_over_for_some: bool,
}

/// What the root keeps for debuggers, about the first world alone.
#[derive(Default)]
pub struct Debuggers {
    /// The ranks whose first process is a debugger.
    pub(super) ranks: Vec<u32>,
    pub(super) table: Option<ProcessTable>,
    /// The ranks that wait in `MPI_Init` for a parallel debugger, and whether the time for that is over.
    pub(super) held: Vec<Member>,
    pub(super) is_under_way: bool,
}
