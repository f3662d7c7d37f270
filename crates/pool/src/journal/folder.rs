//! The journal's files on a disk, which all hosts share.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use super::claim::{Claim, in_use};
use super::format::Log;
use super::replay::{Flaw, Records, Replay};
use crate::task::{Extent, FileId};
use crate::threads::{lock, spawn};
use crate::{Error, Result};

/// A job that loses a host runs again what that host finished within this time.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);
const READ_BUFFER: usize = 256 << 10;

fn path_of(folder: &Path, FileId { run, slot }: FileId) -> PathBuf {
    folder.join(format!("{run}-{slot}.journal"))
}

fn id_of(path: &Path) -> Option<FileId> {
    let (run, slot) = path.file_name()?.to_str()?.strip_suffix(".journal")?.split_once('-')?;
    let file =
        FileId { run: run.parse().ok().filter(|run| (1..u32::MAX).contains(run))?, slot: slot.parse().ok()? };
    (path_of(path.parent()?, file) == path).then_some(file)
}

/// An NFS client remembers that a name was missing, until it next opens the folder that lacked it.
fn refresh(folder: &Path) {
    folder.ancestors().collect::<Vec<_>>().into_iter().rev().for_each(|it| drop(File::open(it)));
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    let message = format!("the pool cannot use its journal {}: {cause}", path.display());
    Error::Journal { kind: cause.kind(), message }
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    let message = format!(
        "the pool has stopped, as it cannot write its journal {}: {cause}; once it can, the same program \
         resumes from what is there",
        path.display()
    );
    Error::Journal { kind: cause.kind(), message }
}

/// Makes the folder if need be, and keeps other jobs out of it until the next run has begun.
pub fn claim(folder: &Path) -> Result<Claim> {
    refresh(folder);
    Claim::alone(folder).map_err(|cause| unreadable(folder, cause))
}

/// Keeps the flaws that no earlier run has warned of, and notes them. If that fails, the warning comes again.
fn keep_new(folder: &Path, flaws: &mut Vec<(Flaw, FileId, u64)>) {
    let line = |&(_, FileId { run, slot }, offset): &(Flaw, FileId, u64)| format!("{run}-{slot} {offset}\n");
    let (path, all) = (folder.join("warned"), flaws.iter().map(line).collect::<String>());
    let known = fs::read_to_string(&path).unwrap_or_default();
    let known: BTreeSet<_> = known.split_inclusive('\n').collect();
    flaws.retain(|flaw| !known.contains(line(flaw).as_str()));
    if !flaws.is_empty() {
        let _ = fs::write(path, all);
    }
}

/// Reads the folder. Gives the number of the next run, and any warning.
pub fn replay(folder: &Path) -> Result<(u32, Replay, Option<String>)> {
    refresh(folder);
    let paths = folder.read_dir().and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
    let paths: Vec<_> = paths.map_err(|cause| unreadable(folder, cause))?;
    let mut files: Vec<_> = paths.iter().filter_map(|path| Some((id_of(path)?, path))).collect();
    files.sort();
    let mut records = Records::default();
    for &(id, path) in &files {
        let scan = |file: File| {
            let len = file.metadata()?.len();
            records.scan(id, BufReader::with_capacity(READ_BUFFER, file), len)
        };
        File::open(path).and_then(scan).map_err(|cause| unreadable(path, cause))?;
    }
    let mut flaws = std::mem::take(&mut records.flaws);
    let replay = records.replay();
    keep_new(folder, &mut flaws);
    let warning = flaws.iter().min().map(|&(flaw, file, offset)| {
        let damaged = flaws.iter().filter(|(flaw, ..)| *flaw == Flaw::Damaged).count();
        let how = if flaw == Flaw::Damaged { "is damaged" } else { "is cut short, as by a kill," };
        format!(
            "the pool's journal {} {how} at byte {offset} ({damaged} of the folder's {} files are newly damaged, \
             and {} cut short); {} tasks stay done, and any that were recorded past such a point run again",
            path_of(folder, file).display(),
            files.len(),
            flaws.len() - damaged,
            replay.done.len(),
        )
    });
    Ok((files.last().map_or(1, |(file, _)| file.run + 1), replay, warning))
}

/// Bytes whose checksum [`replay`] has checked.
pub fn read(folder: &Path, extent: Extent) -> Result<Vec<u8>> {
    let (path, mut bytes) = (path_of(folder, extent.file), vec![0; extent.len as usize]);
    let read = File::open(&path).and_then(|file| file.read_exact_at(&mut bytes, extent.offset));
    read.map(|()| bytes).map_err(|cause| unreadable(&path, cause))
}

/// What the program and the thread that syncs share.
struct Shared {
    /// Until its first error, or its end.
    log: Mutex<io::Result<Log<Arc<File>>>>,
    is_dirty: AtomicBool,
}

/// Dropping the sender ends the thread.
type Syncer = (Sender<()>, JoinHandle<io::Result<()>>);

/// This agent's file. Records are written at once, and synced by a thread, so that no task waits for a disk.
pub struct Journal {
    path: PathBuf,
    shared: Arc<Shared>,
    /// Until it is closed.
    open: Mutex<Option<(Syncer, Claim)>>,
}

impl Journal {
    /// The first agent gives the claim under which it has read the folder.
    pub fn create(folder: &Path, id: FileId, sole_claim: Option<Claim>) -> Result<Self> {
        let path = path_of(folder, id);
        refresh(folder);
        if id.slot != 0 && !path_of(folder, FileId { slot: 0, ..id }).exists() {
            let cause =
                "it is not the folder that the pool's first agent uses; name one that all hosts share";
            return Err(unreadable(folder, io::Error::new(io::ErrorKind::NotFound, cause)));
        }
        let begin = || {
            let file = Arc::new(File::create_new(&path)?);
            Ok((Log::begin(file.clone(), id)?, file, File::open(folder)?))
        };
        let (log, file, directory) = begin().map_err(|cause: io::Error| unwritable(&path, &cause))?;
        drop(sole_claim);
        let claim = Claim::shared(folder).map_err(|cause| unreadable(folder, cause))?;
        // Another job may have begun while no agent of this one held the lock.
        if path_of(folder, FileId { run: id.run + 1, slot: 0 }).exists() {
            return Err(unreadable(folder, in_use()));
        }
        let shared = Arc::new(Shared { log: Mutex::new(Ok(log)), is_dirty: true.into() });
        let ((sender, receiver), its_share) = (mpsc::channel(), shared.clone());
        let syncer = spawn("campion-journal", move || {
            // Some file systems cannot sync a folder, and NFS need not.
            let _ = directory.sync_all();
            while receiver.recv_timeout(SYNC_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // NFS tells of a full disk only here.
                if let Some(Err(error)) = its_share.is_dirty.swap(false, SeqCst).then(|| file.sync_data()) {
                    *lock(&its_share.log) = Err(io::Error::new(error.kind(), error.to_string()));
                    return Err(error);
                }
            }
            file.sync_data()
        })?;
        Ok(Self { path, shared, open: Mutex::new(Some(((sender, syncer), claim))) })
    }

    pub fn write<T>(&self, record: impl FnOnce(&mut Log<Arc<File>>) -> io::Result<T>) -> Result<T> {
        let mut log = lock(&self.shared.log);
        let written = record(log.as_mut().map_err(|cause| unwritable(&self.path, cause))?);
        self.shared.is_dirty.store(true, SeqCst);
        written.map_err(|cause| {
            let error = unwritable(&self.path, &cause);
            *log = Err(cause);
            error
        })
    }

    /// Returns once all is on the disk.
    pub fn close(&self) -> Result<()> {
        let Some(((sender, syncer), claim)) = lock(&self.open).take() else { return Ok(()) };
        let ended = self.write(Log::end);
        // The program's next pool must not wait for this disk.
        drop((claim, sender));
        let synced = syncer.join().unwrap_or_else(|_| Err(io::Error::other("its thread has panicked")));
        ended.and(synced.map_err(|cause| unwritable(&self.path, &cause)))
    }
}
