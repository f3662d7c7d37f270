//! The system calls on one open file.

use std::fs;
use std::io::{self, Seek};
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use datatype::Buffer;
use os::{Mapping, Span, remote_memory, retried, valgrind};

use crate::{locks, system::FileSystem};

/// How much scattered memory is staged at a time.
const STAGE: usize = 1 << 20;
/// The most runs that one system call takes.
const RUNS_PER_CALL: usize = libc::UIO_MAXIOV as usize;
/// A multiple of every size of page.
const LARGEST_PAGE: usize = 64 << 10;

pub(crate) struct Disk {
    pub file: fs::File,
    pub system: FileSystem,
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
        let _ = locks::set(&self.disk.file, libc::F_UNLCK, &self.range);
    }
}

impl Disk {
    /// NFS's cache would undo other hosts' writes and hide them from reads, and any program anywhere may be making
    /// them. So it is bypassed, which on NFS needs no alignment, and unlike locking needs no lock server.
    pub fn new(file: fs::File) -> io::Result<Self> {
        let system = FileSystem::of(&file);
        if system == FileSystem::Nfs {
            // SAFETY: the call takes no pointer.
            retried(|| unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, libc::O_DIRECT) } as isize)?;
        }
        Ok(Self { file, system, locking: Mutex::new(()), is_dirty: false.into() })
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
        let kind = if direction == Direction::Read { libc::F_RDLCK } else { libc::F_WRLCK };
        locks::set(&self.file, kind, &range)?;
        Ok(Lock { disk: self, range, _threads: threads })
    }

    /// Stores this rank's writes, and lets its reads see those that others have stored.
    pub fn sync(&self) -> io::Result<()> {
        let (was_dirty, may_be_stale) =
            (self.is_dirty.swap(false, Relaxed), self.system == FileSystem::Other);
        // BeeGFS also drops its read buffer on this.
        let synced = (was_dirty || may_be_stale).then(|| self.file.sync_all());
        if may_be_stale {
            // SAFETY: the call takes no pointer.
            unsafe { libc::posix_fadvise(self.file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) };
        }
        match synced {
            // A device such as /dev/null has nothing to store.
            Some(Err(cause)) if was_dirty && cause.kind() != io::ErrorKind::InvalidInput => {
                self.is_dirty.store(true, Relaxed);
                Err(cause)
            }
            _ => Ok(()),
        }
    }

    /// Seeking, unlike the metadata, asks an NFS server, and gives the size of a block device.
    pub fn size(&self) -> io::Result<u64> {
        (&self.file).seek(io::SeekFrom::End(0))
    }

    pub fn set_len(&self, len: u64) -> io::Result<()> {
        self.is_dirty.store(true, Relaxed);
        // NFS skips a change to the size that it last heard of.
        self.size().and_then(|_| self.file.set_len(len))
    }

    pub fn allocate(&self, len: u64) -> io::Result<()> {
        self.is_dirty.store(true, Relaxed);
        let size = self.size()?;
        // SAFETY: the call takes no pointer.
        match retried(|| unsafe { libc::fallocate(self.file.as_raw_fd(), 0, 0, len as i64) } as isize) {
            Err(cause) if cause.raw_os_error() == Some(libc::EOPNOTSUPP) => {}
            result => return result.map(drop),
        }
        // As on NFS before 4.2. `posix_fallocate` would make a call to the server for each block.
        let is_sparse = self.file.metadata()?.blocks() * 512 < size;
        for offset in (if is_sparse { 0 } else { size as usize }..len as usize).step_by(STAGE) {
            let mut stage = vec![0; STAGE.min(len as usize - offset)];
            if offset < size as usize {
                self.read(&mut stage, offset).result?;
            }
            self.write(&stage, offset).result?;
        }
        Ok(())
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
