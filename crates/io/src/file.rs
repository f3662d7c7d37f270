//! An open file: its view, its pointers and the collective calls that change them.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use engine::{Comm, Result};

use crate::disk::Disk;
use crate::error::{fail, failure};
use crate::lustre::{DELAY_LAYOUT, Striping};
use crate::pointer::SharedPointer;
use crate::system::{FileSystem, refresh_name};
use crate::team::Team;
use crate::{Hints, Mode, View, locks};

/// More aggregators than this mean more messages in each round than a file system repays.
const DEFAULT_AGGREGATORS: usize = 32;

/// A file that a group has opened. The methods that say so are collective, and a failure in one of
/// them is reported on every rank.
pub struct File(pub(crate) Arc<Opened>);

pub(crate) struct Opened {
    comm: Comm,
    pub path: PathBuf,
    pub mode: Mode,
    pub disk: Disk,
    settings: Mutex<Arc<Settings>>,
    /// The individual pointer, in etypes.
    pub position: AtomicU64,
    pub pointer: SharedPointer,
}

/// What collective calls change.
#[derive(Clone)]
pub(crate) struct Settings {
    pub view: View,
    pub hints: Hints,
    pub is_atomic: bool,
}

/// What a seek counts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Whence {
    Start,
    Current,
    End,
}

/// The path in a name, which may start with the kind of file system, as names for ROMIO do.
fn path_of(name: &Path) -> Result<PathBuf> {
    const PREFIXES: [&str; 7] = ["ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:", "beegfs:"];
    let bytes = name.as_os_str().as_bytes();
    let bytes = PREFIXES.iter().find_map(|prefix| bytes.strip_prefix(prefix.as_bytes())).unwrap_or(bytes);
    if bytes.is_empty() {
        fail!(BadFile, "filename is {name:?}, which names no file");
    }
    // The program may change its working folder while the file is open.
    std::path::absolute(OsStr::from_bytes(bytes)).map_err(|cause| failure("find", name, cause))
}

pub fn delete(name: &Path) -> Result<()> {
    let path = path_of(name)?;
    refresh_name(&path);
    fs::remove_file(&path).map_err(|cause| failure("delete", &path, cause))
}

fn open_disk(path: &Path, mode: Mode, permissions: u32, flags: i32) -> Result<Disk> {
    refresh_name(path);
    let mut options = OpenOptions::new();
    options.write(mode.write).create(mode.create).create_new(mode.create && mode.exclusive);
    options.mode(permissions).custom_flags(flags);
    // Even a write-only file is better readable, since only then can it be mapped.
    let file = options.read(true).open(path).or_else(|_| options.read(mode.read).open(path));
    let disk = file.and_then(|file| match file.metadata()?.is_dir() {
        true => Err(io::ErrorKind::IsADirectory.into()),
        false => Disk::new(file),
    });
    disk.map_err(|cause| failure("open", path, cause))
}

/// Opens the file before any other rank does, which on Lustre would give a new one its folder's striping.
fn open_first(comm: &Comm, path: &Path, mode: Mode, hints: &Hints) -> Result<Disk> {
    let is_striped = mode.create && hints.striping != Striping::default();
    let disk = open_disk(path, mode, hints.permissions, if is_striped { DELAY_LAYOUT } else { 0 })?;
    if is_striped
        && disk.system == FileSystem::Lustre
        && let Err(cause) = hints.striping.give_to(&disk.file)
    {
        let remedy = "`lfs df` lists the targets that start_iodevice may name";
        comm.engine().warn(format!("Lustre refuses the striping hints for {path:?}: {cause}; {remedy}"));
        drop(disk);
        return open_disk(path, Mode { exclusive: false, ..mode }, hints.permissions, 0);
    }
    Ok(disk)
}

fn size_of(disk: &Disk, path: &Path) -> Result<u64> {
    disk.size().map_err(|cause| failure("measure", path, cause))
}

fn together<T>(comm: &Comm, call: &'static str, work: impl AsyncFnOnce(&Team) -> Result<T>) -> Result<T> {
    let team = Team::new(comm)?;
    comm.engine().block_on(call, comm.check_same_call(call));
    comm.engine().block_on(call, work(&team))
}

impl Opened {
    pub fn check_writable(&self) -> Result<()> {
        if !self.mode.write {
            fail!(ReadOnly, "{:?} was opened with MPI_MODE_RDONLY", self.path);
        }
        Ok(())
    }

    pub fn check_seekable(&self) -> Result<()> {
        if self.mode.sequential {
            fail!(
                UnsupportedOperation,
                "{:?} was opened with MPI_MODE_SEQUENTIAL; use the shared pointer",
                self.path
            );
        }
        Ok(())
    }
}

impl File {
    /// Collective.
    pub fn open(comm: &Comm, name: &Path, mode: Mode, mut hints: Hints) -> Result<Self> {
        if comm.remote_group().is_some() {
            fail!(Comm, "comm is an intercommunicator; a file is opened by one group");
        }
        let comm = comm.private()?;
        let (path, disk, start, pointer) = together(&comm, "MPI_File_open", async |team| {
            team.same("amode", mode.bits()).await?;
            mode.check()?;
            let open = |is_first| {
                let path = path_of(name)?;
                let disk = match is_first {
                    true => open_first(&comm, &path, mode, &hints)?,
                    false => open_disk(&path, Mode { exclusive: false, ..mode }, hints.permissions, 0)?,
                };
                Ok((if mode.append { size_of(&disk, &path)? } else { 0 }, path, disk))
            };
            // Rank 0 goes first, so that only it can find that the file exists.
            let first = team.agree((team.rank() == 0).then(|| open(true)).transpose()).await?;
            let (start, path, disk) = team.agree(first.map_or_else(|| open(false), Ok)).await?;
            let striping = || (disk.system == FileSystem::Lustre).then(|| Striping::of(&disk.file));
            hints.striping =
                Striping::decode(team.lead(|| Ok(striping().unwrap_or_default().encode())).await?);
            let pointer = SharedPointer::new(team, &path, start).await?;
            Ok((path, disk, start, pointer))
        })?;
        comm.set_name(&format!("the file {path:?}"));
        let default = DEFAULT_AGGREGATORS.max(hints.striping.factor.unwrap_or(0).into());
        hints.aggregators = Some(hints.aggregators.unwrap_or(default).min(comm.size() as usize));
        let settings = Settings { view: View::default(), hints, is_atomic: false };
        let settings = Mutex::new(Arc::new(settings));
        Ok(Self(Arc::new(Opened { comm, path, mode, disk, settings, position: start.into(), pointer })))
    }

    /// Collective. Dropping a file only closes this rank's descriptor.
    pub fn close(&self) -> Result<()> {
        let Opened { disk, path, mode, .. } = &*self.0;
        together(self.comm(), "MPI_File_close", async |team| {
            let flushed = team.agree(disk.flush().map_err(|cause| failure("close", path, cause))).await;
            let removed = team.lead(|| if mode.delete_on_close { delete(path).map(|()| 0) } else { Ok(0) });
            flushed.and(removed.await.map(drop))
        })
    }

    pub fn comm(&self) -> &Comm {
        &self.0.comm
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn mode(&self) -> Mode {
        self.0.mode
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.0.settings.lock().unwrap().clone()
    }

    pub fn view(&self) -> View {
        self.settings().view.clone()
    }

    pub fn hints(&self) -> Hints {
        self.settings().hints
    }

    pub fn is_atomic(&self) -> bool {
        self.settings().is_atomic
    }

    pub fn size(&self) -> Result<u64> {
        size_of(&self.0.disk, self.path())
    }

    /// Collective.
    pub fn set_size(&self, size: u64) -> Result<()> {
        self.resize("MPI_File_set_size", size, |disk| disk.set_len(size))
    }

    /// Collective. The file does not shrink.
    pub fn preallocate(&self, size: u64) -> Result<()> {
        self.resize("MPI_File_preallocate", size, |disk| if size == 0 { Ok(()) } else { disk.allocate(size) })
    }

    fn resize(
        &self,
        call: &'static str,
        size: u64,
        change: impl FnOnce(&Disk) -> io::Result<()>,
    ) -> Result<()> {
        self.0.check_writable()?;
        self.0.check_seekable()?;
        together(self.comm(), call, async |team| {
            team.same("size", size).await?;
            if (size as i64) < 0 {
                fail!(Arg, "size is {}; it cannot be negative", size as i64);
            }
            let resize = || change(&self.0.disk).map_err(|cause| failure("resize", self.path(), cause));
            team.lead(|| resize().map(|()| 0)).await.map(drop)
        })
    }

    /// Collective. All that any rank has written reaches the storage device.
    pub fn sync(&self) -> Result<()> {
        let synced = self.0.disk.sync().map_err(|cause| failure("sync", self.path(), cause));
        together(self.comm(), "MPI_File_sync", async |team| team.agree(synced).await)
    }

    /// Collective. Both pointers go to the start of the new view. A rank that could not make its view
    /// passes the error, so that no rank's view changes.
    pub fn set_view(&self, view: Result<View>, hints: Hints) -> Result<()> {
        together(self.comm(), "MPI_File_set_view", async |team| {
            let view = team.agree(view).await?;
            team.lead(|| self.0.pointer.reset().map(|()| 0)).await?;
            self.0.position.store(0, Relaxed);
            self.change(team, Settings { view, hints, ..(*self.settings()).clone() }).await
        })
    }

    /// Collective.
    pub fn set_hints(&self, hints: Hints) -> Result<()> {
        together(self.comm(), "MPI_File_set_info", async |team| {
            self.change(team, Settings { hints, ..(*self.settings()).clone() }).await
        })
    }

    /// Collective.
    pub fn set_atomic(&self, is_atomic: bool) -> Result<()> {
        together(self.comm(), "MPI_File_set_atomicity", async |team| {
            team.same("flag", is_atomic.into()).await?;
            if is_atomic && self.mode().write {
                let reach = locks::check_reach(team, &self.0.disk.file).await?;
                team.agree(reach.map_err(|cause| failure("use atomic mode on", self.path(), cause))).await?;
            }
            self.change(team, Settings { is_atomic, ..(*self.settings()).clone() }).await
        })
    }

    async fn change(&self, team: &Team, mut settings: Settings) -> Result<()> {
        // No rank accesses the file in the new way while another still does in the old.
        team.agree(Ok(())).await?;
        settings.hints.aggregators = settings.hints.aggregators.map(|count| count.min(team.size()));
        settings.hints.striping = self.hints().striping;
        *self.0.settings.lock().unwrap() = Arc::new(settings);
        Ok(())
    }

    /// This rank's pointer, in etypes.
    pub fn position(&self) -> Result<u64> {
        self.0.check_seekable().map(|()| self.0.position.load(Relaxed))
    }

    /// The shared pointer, in etypes.
    pub fn shared_position(&self) -> Result<u64> {
        self.0.pointer.update(Ok)
    }

    /// Collective. The file offset of the shared pointer, once all ranks have stopped moving it.
    pub fn shared_byte_offset(&self) -> Result<u64> {
        together(self.comm(), "MPI_File_set_view", async |team| {
            team.agree(Ok(())).await?;
            team.lead(|| self.view().byte_offset(self.shared_position()?)).await
        })
    }

    pub fn seek(&self, offset: i64, whence: Whence) -> Result<()> {
        self.0.position.store(self.resolve(self.position()?, offset, whence)?, Relaxed);
        Ok(())
    }

    /// Collective.
    pub fn seek_shared(&self, offset: i64, whence: Whence) -> Result<()> {
        self.0.check_seekable()?;
        together(self.comm(), "MPI_File_seek_shared", async |team| {
            team.same("offset", offset as u64).await?;
            team.lead(|| self.0.pointer.update(|current| self.resolve(current, offset, whence)))
                .await
                .map(drop)
        })
    }

    fn resolve(&self, current: u64, offset: i64, whence: Whence) -> Result<u64> {
        let from = match whence {
            Whence::Start => 0,
            Whence::Current => current,
            Whence::End => self.view().end(self.size()?),
        };
        match (from as i64).checked_add(offset).map(u64::try_from) {
            Some(Ok(position)) => Ok(position),
            _ => fail!(Arg, "offset is {offset}, which from position {from} leads outside the view"),
        }
    }
}
