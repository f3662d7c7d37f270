//! The system calls on one open file.

use std::fs;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, IntoRawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use datatype::Buffer;
use os::{Mapping, Span, remote_memory, valgrind};

/// How much scattered memory is staged at a time.
const STAGE: usize = 1 << 20;
/// The most runs that one system call takes.
const RUNS_PER_CALL: usize = libc::UIO_MAXIOV as usize;
/// A multiple of every size of page.
const LARGEST_PAGE: usize = 64 << 10;

/// Who else may hold a copy of a file's page.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FileSystem {
    /// Nobody: every writer changes the same page.
    Local,
    /// Other hosts. Each may send the whole of its copy when a part has been written.
    Nfs,
    Other,
}

impl FileSystem {
    fn of(file: &fs::File) -> Self {
        // SAFETY: zeros are a valid `statfs`, and stay if the call fails.
        let magic = unsafe {
            let mut about: libc::statfs = std::mem::zeroed();
            libc::fstatfs(file.as_raw_fd(), &mut about);
            about.f_type
        };
        match magic {
            libc::NFS_SUPER_MAGIC => Self::Nfs,
            libc::EXT4_SUPER_MAGIC
            | libc::XFS_SUPER_MAGIC
            | libc::BTRFS_SUPER_MAGIC
            | libc::TMPFS_MAGIC
            | libc::OVERLAYFS_SUPER_MAGIC => Self::Local,
            _ => Self::Other,
        }
    }
}

pub(crate) struct Disk {
    pub file: fs::File,
    system: FileSystem,
    /// The kernel's locks do not keep apart threads that share a descriptor.
    locking: Mutex<()>,
    /// Whether this rank has changed the file since it last synced.
    is_dirty: AtomicBool,
}

/// How far a transfer got. A read that meets the end of the file is short but has no error.
#[must_use]
pub(crate) struct Moved {
    pub len: usize,
    pub result: io::Result<()>,
}

pub(crate) struct Lock<'a> {
    disk: &'a Disk,
    range: Range<usize>,
    _threads: MutexGuard<'a, ()>,
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        // If this fails, closing the file still lets go.
        let _ = self.disk.set_lock(libc::F_UNLCK, &self.range);
    }
}

fn retried(mut call: impl FnMut() -> isize) -> io::Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

impl Disk {
    pub fn new(file: fs::File) -> Self {
        // A device's node lies on a local file system too.
        let is_plain = file.metadata().is_ok_and(|about| about.is_file());
        let system = if is_plain { FileSystem::of(&file) } else { FileSystem::Other };
        Self { file, system, locking: Mutex::new(()), is_dirty: false.into() }
    }

    /// For a file whose pages other hosts may be writing. NFS's cache would undo their writes and hide
    /// them from reads, so it is bypassed. NFS asks no alignment for that.
    pub fn share_with_other_hosts(&self) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        let bypass = || unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_SETFL, libc::O_DIRECT) } as isize;
        if self.system == FileSystem::Nfs { retried(bypass).map(drop) } else { Ok(()) }
    }

    /// Whether all that use the file share one cache of it.
    pub fn is_local(&self) -> bool {
        self.system == FileSystem::Local
    }

    /// Writes ascending runs through a mapping, which leaves the bytes between them alone. After a
    /// failure, any of them may have been written.
    pub fn scatter(&self, packed: &[u8], runs: &[Span]) -> io::Result<()> {
        // A mapping cannot lengthen the file, so the last run is written first.
        let Some((last, runs @ [first, ..])) = runs.split_last() else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let (mut packed, tail) = packed.split_at(packed.len() - last.len);
        self.write(tail, last.address).result?;
        let origin = first.address - first.address % LARGEST_PAGE;
        let mapping = Mapping::shared_from(self.file.as_fd(), origin, last.address - origin)?;
        let (base, pid) = (mapping.base().expose_provenance(), std::process::id());
        for runs in runs.chunks(RUNS_PER_CALL) {
            let into: Vec<_> =
                runs.iter().map(|run| Span { address: base + (run.address - origin), ..*run }).collect();
            let from = Span {
                address: packed.as_ptr().expose_provenance(),
                len: runs.iter().map(|run| run.len).sum(),
            };
            packed = &packed[from.len..];
            // The kernel copies, so a full disk or a truncated file gives an error and not SIGBUS.
            // SAFETY: the runs lie in the mapping, which nothing else uses.
            unsafe { remote_memory::copy(remote_memory::Direction::Read, pid, &into, &[from]) }?;
        }
        Ok(())
    }

    pub fn read(&self, into: &mut [u8], offset: usize) -> Moved {
        // SAFETY: a slice is valid for its length.
        unsafe { self.raw(Direction::Read, into.as_mut_ptr(), into.len(), offset) }
    }

    pub fn write(&self, from: &[u8], offset: usize) -> Moved {
        // SAFETY: a slice is valid for its length, and writing to the file only reads it.
        unsafe { self.raw(Direction::Write, from.as_ptr().cast_mut(), from.len(), offset) }
    }

    /// Moves `part` of `memory` to or from one run of the file.
    pub fn transfer(
        &self,
        direction: Direction,
        memory: &Buffer,
        part: Range<usize>,
        offset: usize,
    ) -> Moved {
        assert!(part.end <= memory.len());
        if let Some(base) = memory.contiguous() {
            // SAFETY: the part is within the buffer.
            return unsafe { self.raw(direction, base.wrapping_add(part.start), part.len(), offset) };
        }
        let mut stage = vec![0; STAGE.min(part.len())];
        for done in (0..part.len()).step_by(STAGE) {
            let stage = &mut stage[..STAGE.min(part.len() - done)];
            let moved = match direction {
                Direction::Read => {
                    let moved = self.read(stage, offset + done);
                    memory.unpack(part.start + done, &stage[..moved.len]);
                    moved
                }
                Direction::Write => {
                    memory.pack(part.start + done, stage);
                    self.write(stage, offset + done)
                }
            };
            if moved.len < stage.len() {
                return Moved { len: done + moved.len, ..moved };
            }
        }
        Moved { len: part.len(), result: Ok(()) }
    }

    /// # Safety
    /// `memory` is valid for `len` bytes.
    unsafe fn raw(&self, direction: Direction, memory: *mut u8, len: usize, offset: usize) -> Moved {
        let (fd, mut done) = (self.file.as_raw_fd(), 0);
        self.is_dirty.fetch_or(direction == Direction::Write, Relaxed);
        while done < len {
            let (at, left, offset) = (
                memory.wrapping_add(done).cast::<libc::c_void>(),
                len - done,
                offset.wrapping_add(done) as i64,
            );
            // SAFETY: passed on to the caller.
            let step = retried(|| unsafe {
                match direction {
                    Direction::Read => libc::pread(fd, at, left, offset),
                    Direction::Write => {
                        valgrind::sending(&[Span { address: at as usize, len: left }], || {
                            libc::pwrite(fd, at, left, offset)
                        })
                    }
                }
            });
            match step {
                Ok(0) if direction == Direction::Read => break,
                Ok(0) => return Moved { len: done, result: Err(io::ErrorKind::WriteZero.into()) },
                Ok(step) => done += step,
                Err(error) => return Moved { len: done, result: Err(error) },
            }
        }
        Moved { len: done, result: Ok(()) }
    }

    /// Locks a range, or with `0..0` the whole file. A holder never waits for another rank, so
    /// waiting here cannot deadlock.
    pub fn lock(&self, direction: Direction, range: Range<usize>) -> io::Result<Lock<'_>> {
        let threads = self.locking.lock().unwrap();
        self.set_lock(if direction == Direction::Read { libc::F_RDLCK } else { libc::F_WRLCK }, &range)?;
        Ok(Lock { disk: self, range, _threads: threads })
    }

    /// These locks belong to the descriptor, so closing another one of the same file leaves them be.
    fn set_lock(&self, kind: i32, range: &Range<usize>) -> io::Result<()> {
        let (l_start, l_len) = (range.start as i64, range.len() as i64);
        let lock =
            libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 };
        // SAFETY: the call only reads `lock`.
        retried(|| unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) } as isize)
            .map(drop)
    }

    pub fn sync(&self) -> io::Result<()> {
        match self.is_dirty.swap(false, Relaxed).then(|| self.file.sync_all()) {
            // A device such as /dev/null has nothing to store.
            Some(Err(cause)) if cause.kind() != io::ErrorKind::InvalidInput => {
                self.is_dirty.store(true, Relaxed);
                Err(cause)
            }
            _ => Ok(()),
        }
    }

    pub fn set_len(&self, len: u64) -> io::Result<()> {
        self.is_dirty.store(true, Relaxed);
        self.file.set_len(len)
    }

    pub fn allocate(&self, len: u64) -> io::Result<()> {
        self.is_dirty.store(true, Relaxed);
        // SAFETY: the call takes no pointer.
        match unsafe { libc::posix_fallocate(self.file.as_raw_fd(), 0, len as i64) } {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    /// Closes a copy of the descriptor: that is when a network file system sends what it has cached,
    /// and may find that the disk is full.
    pub fn flush(&self) -> io::Result<()> {
        // SAFETY: the descriptor is new, and nothing else closes it.
        match unsafe { libc::close(self.file.try_clone()?.into_raw_fd()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}
