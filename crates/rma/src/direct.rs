//! Operations on another process's private memory, by single copy.

use std::io;

use datatype::{Buffer, Primitive, Scratch};
use os::Span;
use os::remote_memory::{self, Direction};

use crate::Access;

/// The most runs and bytes in one system call.
const RUNS: usize = 1024;
const BYTES: usize = 16 << 20;

/// `target` describes memory of the process `pid`.
pub(crate) fn apply(access: Access<'_>, primitive: Primitive, pid: u32, target: &Buffer) -> io::Result<()> {
    match access {
        Access::Put(data) => copy(Direction::Write, pid, data, target),
        Access::Get(result) => copy(Direction::Read, pid, result, target),
        _ => {
            let scratch = Scratch::bytes(target.len());
            copy(Direction::Read, pid, &scratch.buffer(), target)?;
            access.apply(primitive, &scratch.buffer());
            let changed = scratch.buffer().truncated(access.data().map_or(0, Buffer::len));
            copy(Direction::Write, pid, &changed, target)
        }
    }
}

fn copy(direction: Direction, pid: u32, local: &Buffer, remote: &Buffer) -> io::Result<()> {
    let (mut offset, len) = (0, local.len().min(remote.len()));
    let bytes = |runs: &[Span]| runs.iter().map(|run| run.len).sum::<usize>();
    while offset < len {
        let near: Vec<Span> = local.runs(offset, BYTES.min(len - offset)).take(RUNS).collect();
        let far: Vec<Span> = remote.runs(offset, bytes(&near)).take(RUNS).collect();
        // SAFETY: the local buffer is lent for this, and the remote one is in the window.
        unsafe { remote_memory::copy(direction, pid, &os::window(&near, 0, bytes(&far)), &far) }?;
        offset += bytes(&far);
    }
    Ok(())
}
