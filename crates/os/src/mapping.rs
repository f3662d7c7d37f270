//! Memory that processes share and that leaves no file behind.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{NonNull, null_mut};

use crate::checked;

/// A new, empty, nameless file in memory, closed on exec.
pub fn memfd(label: &CStr) -> io::Result<OwnedFd> {
    // SAFETY: the label is a C string.
    let fd = checked(unsafe { libc::memfd_create(label.as_ptr(), libc::MFD_CLOEXEC) })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Mapped memory, zero at first. Pages cost nothing until they are touched.
#[derive(Debug)]
pub struct Mapping {
    base: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping belongs to the whole process, and hands out only raw pointers.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps the first `len` bytes of a file, shared.
    pub fn shared(file: BorrowedFd<'_>, len: usize) -> io::Result<Self> {
        Self::map(len, libc::MAP_SHARED, file.as_raw_fd())
    }

    /// Sets a file's size and maps it. Every sharer may do so, with the same size.
    pub fn sized(file: BorrowedFd<'_>, len: usize) -> io::Result<Self> {
        let size = len.try_into().map_err(|_| io::ErrorKind::OutOfMemory)?;
        // SAFETY: the call takes no pointer.
        checked(unsafe { libc::ftruncate(file.as_raw_fd(), size) })?;
        Self::shared(file, len)
    }

    /// Memory for this process alone.
    pub fn private(len: usize) -> io::Result<Self> {
        Self::map(len, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)
    }

    fn map(len: usize, flags: i32, fd: i32) -> io::Result<Self> {
        // SAFETY: the kernel picks an address that is not in use.
        let base = unsafe { libc::mmap(null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, fd, 0) };
        match NonNull::new(base.cast()) {
            Some(start) if base != libc::MAP_FAILED => Ok(Self { base: start, len }),
            _ => Err(io::Error::last_os_error()),
        }
    }

    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.base.as_ptr()
    }

    pub fn size(&self) -> usize {
        self.len
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `map` made, and its owner is going.
        unsafe { libc::munmap(self.base.as_ptr().cast(), self.len) };
    }
}
