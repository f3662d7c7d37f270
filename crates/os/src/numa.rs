//! Which NUMA node memory lies on.

use std::ffi::{c_int, c_ulong};
use std::ptr::null_mut;

use crate::Span;

/// The most nodes that Linux supports.
const NODES: usize = 1024;
const BITS: usize = c_ulong::BITS as usize;

/// Has the pages that start within `span` made on `node`, or elsewhere if it is full. In shared memory that
/// holds whichever process touches them first. The kernel may decline, and a policy that the user has given
/// this thread, as with `numactl`, is left to stand.
pub fn prefer_node(Span { address, len }: Span, node: u32) {
    let [start, end] = [address, address + len].map(|at| at.next_multiple_of(rustix::param::page_size()));
    let (node, mut nodes) = (node as usize, [0 as c_ulong; NODES / BITS]);
    if start < end && node < NODES && has_default_policy() {
        nodes[node / BITS] = 1 << (node % BITS);
        // SAFETY: a policy changes no content. The kernel reads one bit fewer than it is told.
        unsafe {
            let mode = libc::MPOL_PREFERRED as c_ulong;
            libc::syscall(libc::SYS_mbind, start, end - start, mode, nodes.as_ptr(), NODES + 1, 0usize)
        };
    }
}

fn has_default_policy() -> bool {
    let (mut mode, none): (c_int, *mut c_ulong) = (-1, null_mut());
    // SAFETY: with no mask and no address, the call writes only `mode`.
    unsafe { libc::syscall(libc::SYS_get_mempolicy, &raw mut mode, none, 0usize, none, 0usize) };
    mode == libc::MPOL_DEFAULT
}
