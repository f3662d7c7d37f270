//! Every rank's network address, copied out of the launcher's store once for each host.
//!
//! Asking later is not safe: a PMIx server can wait for ever for the values of a rank that has left.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

use super::Store;
use crate::{Context, Result};

const FAILED: &str = "cannot share the ranks' addresses within this host";
const OFFSET: usize = size_of::<u64>();

/// A memory file: where each address starts and where the last one ends, then the addresses.
pub struct AddressBook {
    file: File,
    ranks: u32,
}

impl AddressBook {
    pub fn new(file: OwnedFd, ranks: u32) -> Self {
        Self { file: file.into(), ranks }
    }

    /// All ranks call it, one on each host as the `scribe`.
    pub fn gather(&self, store: &mut dyn Store, rank: u32, scribe: bool, address: &[u8]) -> Result<()> {
        store.write(rank, "address", &address)?;
        store.fence()?;
        if scribe {
            let mut book = vec![0; (self.ranks as usize + 1) * OFFSET];
            for rank in 0..=self.ranks {
                let start = book.len() as u64;
                book[rank as usize * OFFSET..][..OFFSET].copy_from_slice(&start.to_ne_bytes());
                if rank < self.ranks {
                    book.extend(store.read::<Vec<u8>>(rank, "address")?);
                }
            }
            self.file.write_all_at(&book, 0).context(FAILED)?;
        }
        store.fence()
    }

    pub fn of(&self, rank: u32) -> Result<Vec<u8>> {
        let offset = |index: u32| {
            let mut bytes = [0; OFFSET];
            self.file.read_exact_at(&mut bytes, u64::from(index) * OFFSET as u64).context(FAILED)?;
            Ok(u64::from_ne_bytes(bytes))
        };
        let (start, end) = (offset(rank)?, offset(rank + 1)?);
        let mut address = vec![0; end.saturating_sub(start) as usize];
        self.file.read_exact_at(&mut address, start).context(FAILED).map(|()| address)
    }
}
