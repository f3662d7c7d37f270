//! The system calls on one open file.

use std::fs;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use datatype::Buffer;

use crate::Direction;

/// How much scattered memory is staged at a time.
const STAGE: usize = 1 << 20;

pub(crate) struct Disk {
    pub file: fs::File,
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
        Self { file, locking: Mutex::new(()), is_dirty: false.into() }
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
            let (at, left, offset) =
                (memory.wrapping_add(done).cast(), len - done, offset.wrapping_add(done) as i64);
            // SAFETY: passed on to the caller.
            let step = retried(|| unsafe {
                match direction {
                    Direction::Read => libc::pread(fd, at, left, offset),
                    Direction::Write => libc::pwrite(fd, at, left, offset),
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
