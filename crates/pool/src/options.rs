//! One agent's choices.

use std::path::PathBuf;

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
    /// Holders of each task that this agent pushes.
    pub copies: u64,
    pub results: bool,
    pub joinable: bool,
}

impl Default for Options {
    fn default() -> Self {
        let folder = settings::POOL_FOLDER.text();
        Self {
            memory: settings::POOL_MEMORY.number(),
            folder: if folder.is_empty() { std::env::temp_dir() } else { folder.into() },
            spill_limit: u64::MAX,
            copies: 1,
            results: false,
            joinable: false,
        }
    }
}

impl Options {
    pub(crate) fn open_store(&self) -> Result<Store> {
        if !(1..=2).contains(&self.copies) {
            return Err(Error::Invalid(format!("a pool keeps 1 or 2 copies of a task, not {}", self.copies)));
        }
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
