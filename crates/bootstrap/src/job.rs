//! What a rank knows of its job, and what it can ask of its launcher.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use node_table::{NodeTable, State};

use crate::control::{Answer, Question, World};
use crate::error::Result;
use crate::hardware::{Layout, Localities};
use crate::{Placement, Report};

/// One rank's view of its job. A simulation builds its own from [`Job::alone`].
#[derive(Clone)]
pub struct Job {
    /// Random, and the same on all ranks.
    pub id: u64,
    pub rank: u32,
    pub size: u32,
    /// Which of the job's programs this rank runs.
    pub appnum: u32,
    pub universe_size: u32,
    pub placement: Placement,
    /// What the launcher calls this host.
    pub host_name: String,
    /// Known to this job's processes alone.
    pub secret: [u8; 32],
    /// Whether the job goes on when a rank dies. If not, the launcher ends it and names the cause.
    pub survive: bool,
    /// Whether this host has more ranks than usable cores.
    pub oversubscribed: bool,
    /// Where this host's ranks lay when they started.
    pub localities: Localities,
    /// Where the job that spawned this one waits for it.
    pub parent_port: Option<String>,
    /// This rank's entry already holds its process id.
    pub node_table: NodeTable,
    /// Memory that this host's ranks share, all zero at first.
    pub segment: Arc<OwnedFd>,
    pub launcher: Arc<dyn Launcher>,
}

impl Job {
    pub(crate) fn of(
        (world, host_name): (World, String),
        rank: u32,
        appnum: u32,
        secret: [u8; 32],
        Layout { cores_each, localities }: Layout,
        (node_table, segment): (NodeTable, OwnedFd),
        launcher: Arc<dyn Launcher>,
    ) -> Self {
        let World { id, universe_size, placement, survive, parent_port } = world;
        Self {
            id,
            rank,
            size: placement.size(),
            appnum,
            universe_size,
            placement,
            host_name,
            secret,
            survive,
            oversubscribed: cores_each == 0,
            localities,
            parent_port,
            node_table,
            segment: segment.into(),
            launcher,
        }
    }

    /// A rank's number on this host, if it is here.
    pub fn local_rank_of(&self, rank: u32) -> Option<usize> {
        (rank < self.size && self.placement.host_of(rank) == self.host())
            .then(|| self.placement.local_rank_of(rank))
    }

    /// This rank's number among those of its host.
    pub fn local_rank(&self) -> usize {
        self.placement.local_rank_of(self.rank)
    }

    /// The number of this rank's host.
    pub fn host(&self) -> u32 {
        self.placement.host_of(self.rank)
    }
}

/// The memory for [`Job::segment`]. It has room to spare, which costs nothing, so that no rank has to
/// lengthen a file, and its maker need not know the transport's layout.
pub fn create_segment(locals: usize) -> std::io::Result<os::SharedMemory> {
    os::SharedMemory::create(c"campion-segment", locals * ((32 << 20) + locals * (32 << 10)))
}

/// The job's own network, as streams of bytes between ranks. No method blocks.
pub trait Post: Send + Sync {
    /// Says how many of the bytes it has taken.
    fn send(&self, rank: u32, bytes: &[u8]) -> usize;

    /// Whether all that was sent to a rank would arrive if this process exited now.
    fn is_drained(&self, rank: u32) -> bool;

    /// Why a rank can no longer be reached.
    fn loss(&self, rank: u32) -> Option<String>;

    /// For a rank that has ended.
    fn abandon(&self, rank: u32);

    /// Makes progress, for a time when no other thread may.
    fn poll(&self);
}

/// Whatever started the job.
pub trait Launcher: Send + Sync {
    /// Tells the job how this rank is reached. Every rank calls it once if the job needs a network.
    fn publish_address(&self, address: &[u8]) -> Result<()>;

    /// What `rank` has published. It never waits for that rank: `None` means ask again later.
    fn address_of(&self, rank: u32) -> Result<Option<Vec<u8>>>;

    /// Carries a state that this rank has marked in its own node table to the other hosts.
    fn announce(&self, _state: State) {}

    /// Whether the launcher releases the ranks that sleep in `MPI_Finalize`, in the node table.
    fn counts_finalized(&self) -> bool {
        false
    }

    /// Holds that release back while this rank has yet to hear from its partners in other jobs.
    fn awaits_other_jobs(&self, _awaits: bool) {}

    /// Says whether this rank is connected to another job, and waits until the launcher knows.
    fn set_connected(&self, _job: u64, _is_connected: bool) {}

    /// Waits out a pause of the launcher, during which no news of other hosts comes.
    fn await_running(&self) {}

    /// Says whether any session is open, so that an exit meanwhile counts as a death.
    fn sessions_open(&self, _open: bool) {}

    /// Waits for the root launcher's answer. [`Job::ask`] is the way to call it.
    fn ask(&self, _question: Question) -> Result<Answer> {
        Ok(Answer::Refused("this job's launcher neither spawns nor keeps names".to_owned()))
    }

    /// Whether a wait that has slept should call the peers that it waits for, since no node table may show them.
    fn lacks_news(&self) -> bool {
        false
    }

    /// Offers the network, for a job that has no agents to carry its news.
    fn adopt_post(&self, _post: Arc<dyn Post>) {}

    /// Hands over what another rank has sent by its post. A lane's lock is held.
    fn deliver(&self, _rank: u32, _bytes: &[u8]) {}

    /// Says that the network has lost some peer. A lane's lock is held.
    fn note_loss(&self) {}

    /// Says that this rank's `MPI_Finalize` has seen all the others call it or end.
    fn note_all_finalized(&self) {}

    /// Ends this job and those connected to it with `code`. Only the first rank's message is shown.
    fn abort(&self, code: i32, message: &str) -> ! {
        crate::process::die(code, message)
    }

    /// Whether anything reads the reports of ranks that wait.
    fn detects_deadlocks(&self) -> bool {
        false
    }

    /// Sends a report to the root launcher, without waiting for it to be read.
    fn report(&self, report: Report) {
        report.show();
    }
}
