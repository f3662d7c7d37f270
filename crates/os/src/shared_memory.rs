//! Memory that processes share through a descriptor, and that leaves nothing behind.
//!
//! It is a memory file, unless that would pass `ulimit -f`, which counts memory files too. Then it is a
//! System V segment, and the descriptor is an empty memory file whose name says which.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};

use rustix::process::{Resource, getrlimit};

use crate::{Mapping, checked};

/// A new, empty, nameless file in memory, closed on exec.
pub fn memfd(label: &CStr) -> io::Result<OwnedFd> {
    // SAFETY: the label is a C string.
    let fd = checked(unsafe { libc::memfd_create(label.as_ptr(), libc::MFD_CLOEXEC) })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// The memory lasts as long as one of these or a mapping does. A descriptor alone is not enough.
#[derive(Debug)]
pub struct SharedMemory {
    file: OwnedFd,
    _attachment: Option<Mapping>,
}

impl SharedMemory {
    /// Zero at first. Pages cost nothing until they are touched.
    pub fn create(label: &CStr, len: usize) -> io::Result<Self> {
        if fits_in_a_file(len) {
            let file = File::from(memfd(label)?);
            file.set_len(len as u64)?;
            return Ok(Self { file: file.into(), _attachment: None });
        }
        let (segment, attachment) = Segment::create(len).map_err(|cause| {
            let text =
                format!("`ulimit -f` is too low for a memory file, and System V memory failed: {cause}");
            io::Error::new(cause.kind(), text)
        })?;
        Ok(Self { file: memfd(&segment.name(label))?, _attachment: Some(attachment) })
    }

    /// Keeps the memory that another process has made, and still keeps.
    pub fn adopt(file: OwnedFd) -> io::Result<Self> {
        let attachment = Segment::named_by(file.as_fd()).map(|segment| segment.attach(0, 1)).transpose()?;
        Ok(Self { file, _attachment: attachment })
    }

    pub fn into_descriptor(self) -> OwnedFd {
        self.file
    }
}

impl AsFd for SharedMemory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Mapping {
    /// Maps all of some [`SharedMemory`].
    pub fn whole(file: BorrowedFd<'_>) -> io::Result<Self> {
        Self::sized(file, Segment::named_by(file).map_or_else(|| length(file), |segment| Ok(segment.len))?)
    }

    /// Maps `len` bytes from one of the equal `parts` of some [`SharedMemory`].
    pub fn part(file: BorrowedFd<'_>, len: usize, part: usize, parts: usize) -> io::Result<Self> {
        let (segment, page) = (Segment::named_by(file), rustix::param::page_size());
        let each =
            segment.as_ref().map_or_else(|| length(file), |segment| Ok(segment.len))? / parts / page * page;
        match segment {
            _ if len > each => {
                Err(io::Error::other("the launcher is from another release; use this library's mpiexec"))
            }
            Some(segment) => segment.attach(part * each, len),
            None => Self::shared_from(file, part * each, len),
        }
    }

    /// Maps the first `len` bytes of some [`SharedMemory`]. A shorter memory file is made that long, which
    /// every sharer may do, with the same size.
    pub fn sized(file: BorrowedFd<'_>, len: usize) -> io::Result<Self> {
        if length(file)? < len {
            if let Some(segment) = Segment::named_by(file) {
                return segment.attach(0, len);
            } else if !fits_in_a_file(len) {
                return Err(io::Error::new(io::ErrorKind::FileTooLarge, "`ulimit -f` is too low for it"));
            }
            rustix::fs::ftruncate(file, len as u64)?;
        }
        Self::shared_from(file, 0, len)
    }
}

/// Whether a file may have this length. Past the limit, the kernel kills the process with SIGXFSZ.
pub fn fits_in_a_file(len: usize) -> bool {
    getrlimit(Resource::Fsize).current.is_none_or(|limit| len as u64 <= limit)
}

fn length(file: BorrowedFd<'_>) -> io::Result<usize> {
    Ok(rustix::fs::fstat(file)?.st_size as usize)
}

#[derive(PartialEq)]
struct Segment {
    id: libc::c_int,
    /// With `created`, this tells it from another IPC namespace's segment of the same id.
    len: usize,
    created: libc::time_t,
}

impl Segment {
    const MARK: &str = " in segment ";

    fn create(len: usize) -> io::Result<(Self, Mapping)> {
        // SAFETY: the call takes no pointer.
        let id = checked(unsafe { libc::shmget(libc::IPC_PRIVATE, len, libc::SHM_NORESERVE | 0o600) })?;
        let attached = Self::find(id).and_then(|segment| segment.attach(0, 1).map(|page| (segment, page)));
        // SAFETY: this command reads no pointer. Linux lets others attach until the last has detached.
        unsafe { libc::shmctl(id, libc::IPC_RMID, null_mut()) };
        attached
    }

    fn find(id: libc::c_int) -> io::Result<Self> {
        // SAFETY: the command fills in `status`, for which zeros are valid.
        let status = unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            checked(libc::shmctl(id, libc::IPC_STAT, &mut status)).map(|_| status)
        }?;
        Ok(Self { id, len: status.shm_segsz, created: status.shm_ctime })
    }

    fn name(&self, label: &CStr) -> CString {
        let Self { id, len, created } = self;
        let name = format!("{}{}{id} {len} {created}", label.to_string_lossy(), Self::MARK);
        CString::new(name).expect("no part has a null byte")
    }

    fn named_by(file: BorrowedFd<'_>) -> Option<Self> {
        let link = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
        let mut words = link.to_str()?.split_once(Self::MARK)?.1.split(' ');
        let (id, len, created) = (words.next()?, words.next()?, words.next()?);
        Some(Self { id: id.parse().ok()?, len: len.parse().ok()?, created: created.parse().ok()? })
    }

    /// Maps `len` bytes from a page's `offset` on.
    fn attach(&self, offset: usize, len: usize) -> io::Result<Mapping> {
        if offset + len > self.len || !Self::find(self.id).is_ok_and(|found| found == *self) {
            let text = "`ulimit -f` has put it in a System V segment that is out of this process's reach";
            return Err(io::Error::other(text));
        }
        // SAFETY: the kernel picks an address that is not in use, and the parts that are given back are unused.
        unsafe {
            let base = libc::shmat(self.id, null(), 0).cast::<u8>();
            checked(base as isize)?;
            let kept = offset + len.next_multiple_of(rustix::param::page_size());
            if kept < self.len {
                libc::munmap(base.add(kept).cast(), self.len - kept);
            }
            libc::munmap(base.cast(), offset);
            Ok(Mapping::from_raw(base.add(offset), len))
        }
    }
}
