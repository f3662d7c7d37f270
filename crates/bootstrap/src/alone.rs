//! The job of a process that no launcher started.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use node_table::NodeTable;

use crate::control::{Answer, Question};
use crate::error::{Context, Result};
use crate::hired::Hired;
use crate::{Job, Launcher, host_name, process, random};

/// Stands in for the launcher in a job of one.
struct Alone {
    address: OnceLock<Vec<u8>>,
    hired: Hired,
}

impl Launcher for Alone {
    fn publish_address(&self, address: &[u8]) -> Result<()> {
        self.address.get_or_init(|| address.to_vec());
        Ok(())
    }

    fn address_of(&self, _rank: u32) -> Result<Option<Vec<u8>>> {
        Ok(self.address.get().cloned())
    }

    fn ask(&self, question: Question) -> Result<Answer> {
        self.hired.ask(question)
    }

    fn sessions_open(&self, open: bool) {
        self.hired.sessions_open(open);
    }

    fn lacks_news(&self) -> bool {
        true
    }
}

impl Job {
    /// A job of this process alone.
    pub fn alone() -> Result<Self> {
        let (id, secret) = (u64::from_ne_bytes(random()?), random()?);
        let node_table = NodeTable::private(id, 1, 1).context("cannot map memory")?;
        node_table.local_ranks()[0].pid.store(std::process::id(), Ordering::Release);
        Ok(Self {
            id,
            rank: 0,
            size: 1,
            appnum: 0,
            universe_size: process::usable_cpus().count(),
            placement: [0].into_iter().collect(),
            host_name: host_name(),
            secret,
            survive: false,
            oversubscribed: false,
            localities: Default::default(),
            parent_port: None,
            node_table,
            segment: os::memfd(c"campion-segment").context("cannot create a memory file")?.into(),
            launcher: Arc::new(Alone { address: OnceLock::new(), hired: Hired::new(secret) }),
        })
    }
}
