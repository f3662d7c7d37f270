//! Looks at memory that may not be there.

use std::ops::Range;

use os::remote_memory::{Direction, copy, peek};
use os::{Span, valgrind};

/// Fills `into` through the kernel, so that a bad address is no fault, and no sanitiser takes it for the program's read.
pub fn read(address: usize, into: &mut [u8]) -> Option<()> {
    let local = Span { address: into.as_mut_ptr().expose_provenance(), len: into.len() };
    // SAFETY: only `into` is written.
    unsafe { copy(Direction::Read, std::process::id(), &[local], &[Span { address, ..local }]) }.ok()
}

pub fn word(address: usize) -> Option<usize> {
    peek(std::process::id(), address).ok().map(|word| word as usize)
}

/// Says no only if some of the bytes are surely out of reach.
pub fn is_mapped(bytes: &Range<usize>) -> bool {
    let first = bytes.start & !(os::memory::page_size() - 1);
    // SAFETY: with this flag the call only looks the range up. Memcheck would take it for a read.
    let has_hole = !valgrind::is_running()
        && unsafe { libc::msync(first as _, bytes.end - first, libc::MS_ASYNC) } != 0
        && std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM);
    // Reserved memory, such as follows a thread's heap, is mapped with no access. A device's memory
    // cannot be read this way at all.
    let is_refused = |address: usize| word(address & !7).is_none();
    !(has_hole || is_refused(bytes.end - 1) && !is_refused(bytes.start))
}
