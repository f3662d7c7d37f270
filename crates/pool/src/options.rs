//! One agent's choices.

use std::path::PathBuf;

use crate::protocol::Policy;
use crate::spill::Spill;
use crate::store::Store;
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Options {
    /// Bytes of payloads in memory.
    pub memory: u64,
    pub folder: PathBuf,
    /// Bytes of payloads in the folder.
    pub spill_limit: u64,
    /// Holders of each task that this agent pushes: by default 2 in a job that survives deaths, and else 1.
    pub copies: Option<u64>,
    /// For each task that this agent pushes: its attempts, whether its result is kept for the tasks and
    /// listeners that come later, and whether it goes before later ones of its priority.
    pub attempts: u64,
    pub keep_results: bool,
    pub fifo: bool,
    /// How many tasks this agent may have at once.
    pub slots: u64,
    pub results: bool,
    pub joinable: bool,
    /// If any agent turns it off, failed and lost tasks do not show in the job's status.
    pub report_failures: bool,
    pub journal: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        let folder = settings::POOL_FOLDER.text();
        Self {
            memory: settings::POOL_MEMORY.number(),
            folder: if folder.is_empty() { std::env::temp_dir() } else { folder.into() },
            spill_limit: u64::MAX,
            copies: None,
            attempts: 3,
            keep_results: true,
            fifo: false,
            slots: 1,
            results: false,
            joinable: false,
            report_failures: true,
            journal: None,
        }
    }
}

impl Options {
    pub(crate) fn checked(mut self) -> Result<Self> {
        let text = match self {
            Self { copies: Some(copies @ (0 | 3..)), .. } => {
                format!("a pool keeps 1 or 2 copies of a task, not {copies}")
            }
            Self { attempts: attempts @ (0 | 256..), .. } => {
                format!("a task has 1 to 255 attempts, not {attempts}")
            }
            Self { slots: 0, .. } => "an agent needs at least 1 slot".to_owned(),
            _ => {
                // The program may change its folder.
                let refuse =
                    |cause| Error::Invalid(format!("the journal must be the path of a folder: {cause}"));
                self.journal = self.journal.map(std::path::absolute).transpose().map_err(refuse)?;
                return Ok(self);
            }
        };
        Err(Error::Invalid(text))
    }

    pub(crate) fn policy(&self, survives: bool, mortal: bool) -> Policy {
        let copies = self.copies.map_or(1 + u8::from(survives), |copies| copies as u8);
        Policy {
            copies,
            mortal,
            attempts: self.attempts as u8,
            keep_result: self.keep_results,
            fifo: self.fifo,
        }
    }

    pub(crate) fn open_store(&self) -> Result<Store> {
        let spill = (self.spill_limit > 0).then(|| Spill::open(&self.folder, self.spill_limit));
        let spill = spill.transpose().map_err(|cause| {
            let folder = self.folder.display();
            Error::Invalid(format!(
                "the pool cannot spill to {folder}: {cause}; name a local folder that can be written, \
                 or set the spill limit to 0"
            ))
        })?;
        Ok(Store::new(self.memory, spill))
    }
}
