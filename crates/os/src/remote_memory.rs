//! Copies straight between this process's memory and another's.

use std::io;

use crate::{Span, checked, valgrind};

/// Which way a copy goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// Copies all of `local` from or to `remote`, which is as long and under 2 GiB.
///
/// # Safety
/// The spans that are written must be memory that their owner has lent for this.
pub unsafe fn copy(direction: Direction, pid: u32, local: &[Span], remote: &[Span]) -> io::Result<()> {
    let call = match direction {
        Direction::Read => libc::process_vm_readv,
        Direction::Write => libc::process_vm_writev,
    };
    // SAFETY: `Span` is laid out as `iovec`; the caller vouches for the memory.
    let call = || unsafe {
        call(pid as _, local.as_ptr().cast(), local.len() as _, remote.as_ptr().cast(), remote.len() as _, 0)
    };
    let moved = checked(if direction == Direction::Write { valgrind::sending(local, call) } else { call() })?;
    if moved as usize == local.iter().map(|span| span.len).sum() {
        Ok(())
    } else {
        Err(io::Error::from_raw_os_error(libc::EFAULT))
    }
}

/// Reads one word of another process, to learn whether the kernel allows it.
pub fn peek(pid: u32, address: usize) -> io::Result<u64> {
    let mut word = 0u64;
    let local = Span { address: (&raw mut word).expose_provenance(), len: 8 };
    // SAFETY: only `word` is written.
    unsafe { copy(Direction::Read, pid, &[local], &[Span { address, len: 8 }]) }?;
    Ok(word)
}
