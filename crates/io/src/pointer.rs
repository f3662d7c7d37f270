//! The shared file pointer: eight bytes in a file of its own, changed under a lock, so that moving it
//! needs nothing of any other rank.
//!
//! That file is rank 0's memory file if every rank can reach it. Otherwise it is a hidden file beside
//! the data, made on first use.

use std::ffi::CString;
use std::fs::{self, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use engine::{Error, Result};

use crate::Direction;
use crate::disk::Disk;
use crate::error::failure;
use crate::team::Team;

pub(crate) struct SharedPointer {
    store: OnceLock<Disk>,
    /// Where the store is made, if it is not in memory.
    path: PathBuf,
    /// The value until one is stored.
    initial: u64,
}

impl SharedPointer {
    pub async fn new(team: &Team, data: &Path, initial: u64) -> Result<Self> {
        let label = |id: u64| format!("campion-pointer-{id:016x}");
        let id = RandomState::new().hash_one(data);
        let name = CString::new(label(id)).expect("the label has no null byte");
        let own = if team.rank() == 0 { os::memfd(&name).ok().map(fs::File::from) } else { None };
        let fd = own.as_ref().map_or(u64::MAX, |file| file.as_raw_fd() as u64);
        let [id, pid, fd, initial] = team.allgather([id, std::process::id().into(), fd, initial]).await?[0];

        // On another host the same numbers mean something else, which must not be opened.
        let link = format!("/proc/{pid}/fd/{fd}");
        let is_ours =
            || fs::read_link(&link).is_ok_and(|target| target.to_string_lossy().contains(&label(id)));
        let file =
            own.or_else(|| is_ours().then(|| OpenOptions::new().read(true).write(true).open(&link).ok())?);
        let everywhere = !team.allgather([file.is_some().into()]).await?.contains(&[0]);
        let store = file.filter(|_| everywhere).map_or_else(OnceLock::new, |file| Disk::new(file).into());
        Ok(Self { store, path: data.with_file_name(format!(".{}", label(id))), initial })
    }

    /// Replaces the value with what `change` makes of it, and gives the old one.
    pub fn update(&self, change: impl FnOnce(u64) -> Result<u64>) -> Result<u64> {
        let store = self.store().map_err(|cause| self.failure(cause))?;
        let _lock = store.lock(Direction::Write, 0..8).map_err(|cause| self.failure(cause))?;
        let mut bytes = self.initial.to_le_bytes();
        store.read(&mut bytes, 0).result.map_err(|cause| self.failure(cause))?;
        let old = u64::from_le_bytes(bytes);
        store.write(&change(old)?.to_le_bytes(), 0).result.map_err(|cause| self.failure(cause))?;
        Ok(old)
    }

    /// Sets it to zero, without making a file that nobody has needed.
    pub fn reset(&self) -> Result<()> {
        if self.store.get().is_some() || self.initial != 0 || self.path.exists() {
            self.update(|_| Ok(0))?;
        }
        Ok(())
    }

    /// Removes the hidden file, if there is one.
    pub fn remove(&self) {
        let _ = fs::remove_file(&self.path);
    }

    fn store(&self) -> io::Result<&Disk> {
        if let Some(store) = self.store.get() {
            return Ok(store);
        }
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(&self.path)?;
        Ok(self.store.get_or_init(|| Disk::new(file)))
    }

    fn failure(&self, cause: io::Error) -> Error {
        failure("keep the shared file pointer in", &self.path, cause)
    }
}
