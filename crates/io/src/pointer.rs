//! The shared file pointer: eight bytes in a file of its own, changed under a lock, so that moving it
//! needs nothing of any other rank.
//!
//! That file is rank 0's memory file if every rank can reach it. Otherwise it is made beside the data,
//! and loses its name as soon as all have opened it, so that no end of the job leaves it behind.

use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};

use engine::{Error, Result};
use os::handover;

use crate::disk::Disk;
use crate::error::failure;
use crate::team::Team;
use crate::{Direction, locks};

pub(crate) struct SharedPointer {
    /// Most programs never use the pointer, so a failure to make it is reported only to those that do.
    store: Result<Disk>,
    data: PathBuf,
    /// The value until one is stored.
    initial: u64,
}

fn open(path: impl AsRef<Path>, is_new: bool) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create_new(is_new).open(path)
}

fn pointer_failure(data: &Path, cause: io::Error) -> Error {
    failure(
        "keep the shared file pointer, which across hosts needs a writable folder and locks, for",
        data,
        cause,
    )
}

async fn open_beside(team: &Team, data: &Path, id: u64) -> Result<File> {
    let path = data.with_file_name(format!(".campion-pointer-{id:016x}"));
    let open = |is_new| open(&path, is_new).map_err(|cause| pointer_failure(data, cause));
    let opened = async {
        let first = team.agree((team.rank() == 0).then(|| open(true)).transpose()).await?;
        let file = team.agree(first.map_or_else(|| open(false), Ok)).await?;
        let reach = locks::check_reach(team, &file).await?;
        team.agree(reach.map(|()| file).map_err(|cause| pointer_failure(data, cause))).await
    };
    let opened = opened.await;
    if team.rank() == 0 {
        // NFS keeps it for the other hosts until this rank closes it.
        let _ = fs::remove_file(&path);
    }
    opened
}

impl SharedPointer {
    pub async fn new(team: &Team, data: &Path, initial: u64) -> Result<Self> {
        let id = RandomState::new().hash_one(data);
        let own = (team.rank() == 0).then(|| os::memfd(c"campion-pointer").ok()).flatten();
        let receiver = (team.rank() != 0).then(handover::Receiver::open).and_then(|opened| opened.ok());
        let [name, password] = receiver.as_ref().map_or([0; 2], |it| it.address);
        let cards = team.allgather([id, initial, name, password]).await?;
        let [id, initial, ..] = cards[0];
        if let Some(own) = &own {
            // It stops at the first rank on another host.
            let _ = cards[1..]
                .iter()
                .try_for_each(|&[.., name, password]| handover::send(own.as_fd(), [name, password]));
        }
        team.agree(Ok(())).await?;
        // A lock belongs to the open file, which a descriptor that is handed over shares with its sender.
        let reopened = || {
            let handed = receiver?.take()?;
            open(format!("/proc/self/fd/{}", handed.as_raw_fd()), false).ok()
        };
        let file = own.map(File::from).or_else(reopened);
        let everywhere = !team.allgather([file.is_some().into()]).await?.contains(&[0]);
        let store = match file.filter(|_| everywhere) {
            Some(file) => Ok(file),
            None => open_beside(team, data, id).await,
        };
        let store = store.and_then(|file| Disk::new(file).map_err(|cause| pointer_failure(data, cause)));
        Ok(Self { store, data: data.into(), initial })
    }

    /// Replaces the value with what `change` makes of it, and gives the old one.
    pub fn update(&self, change: impl FnOnce(u64) -> Result<u64>) -> Result<u64> {
        let (store, failure) =
            (self.store.as_ref().map_err(Error::clone)?, |cause| pointer_failure(&self.data, cause));
        let _lock = store.lock(Direction::Write, 0..8).map_err(failure)?;
        let mut bytes = self.initial.to_le_bytes();
        store.read(&mut bytes, 0).result.map_err(failure)?;
        let old = u64::from_le_bytes(bytes);
        store.write(&change(old)?.to_le_bytes(), 0).result.map_err(failure)?;
        Ok(old)
    }

    /// Sets it to zero. One that has never moved is left alone, so a view needs neither a store nor locks.
    pub fn reset(&self) -> Result<()> {
        let Ok(store) = &self.store else { return Ok(()) };
        let Ok(_lock) = store.lock(Direction::Write, 0..8) else { return Ok(()) };
        let mut bytes = self.initial.to_le_bytes();
        let failure = |cause| pointer_failure(&self.data, cause);
        store.read(&mut bytes, 0).result.map_err(failure)?;
        if bytes == [0; 8] { Ok(()) } else { store.write(&[0; 8], 0).result.map_err(failure) }
    }
}
