//! Mapped memory.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::{NonNull, null_mut};

use crate::checked;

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
    /// # Safety
    /// `base` is the start of a mapping of `len` bytes that nothing else owns.
    pub(crate) unsafe fn from_raw(base: *mut u8, len: usize) -> Self {
        Self { base: NonNull::new(base).expect("the kernel maps nothing at 0"), len }
    }

    /// Maps `len` bytes of a file from a page's `offset` on, shared.
    pub fn shared_from(file: BorrowedFd<'_>, offset: usize, len: usize) -> io::Result<Self> {
        Self::map(len, libc::MAP_SHARED, file.as_raw_fd(), offset)
    }

    /// Memory for this process alone.
    pub fn private(len: usize) -> io::Result<Self> {
        Self::map(len, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
    }

    /// Moves it to a multiple of `alignment`, which is a power of two.
    pub fn aligned(mut self, alignment: usize) -> io::Result<Self> {
        if self.base().addr().is_multiple_of(alignment) {
            return Ok(self);
        }
        let len = self.len.next_multiple_of(rustix::param::page_size());
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let room = Self::map(len.saturating_add(alignment), flags, -1, 0)?;
        let before = room.base.align_offset(alignment);
        // SAFETY: the new place lies within `room`, whose two ends are then given back.
        unsafe {
            let (base, flags) = (room.base.add(before), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
            checked(libc::mremap(self.base().cast(), len, len, flags, base.as_ptr()) as isize)?;
            libc::munmap(room.base().cast(), before);
            libc::munmap(base.add(len).as_ptr().cast(), alignment - before);
            std::mem::forget(room);
            self.base = base;
        }
        Ok(self)
    }

    fn map(len: usize, flags: i32, fd: i32, offset: usize) -> io::Result<Self> {
        // SAFETY: the kernel picks an address that is not in use.
        let base = unsafe {
            libc::mmap(null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, fd, offset as _)
        };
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
