//! Runs of memory, named by address so that they can describe another process's.

use smallvec::SmallVec;

/// A run of bytes, laid out as the kernel's `iovec`.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    pub address: usize,
    pub len: usize,
}

/// The runs that make up one message, in order.
pub type Spans = SmallVec<[Span; 2]>;

/// The part of `spans` that holds up to `len` bytes from `offset` on.
pub fn window(spans: &[Span], mut offset: usize, mut len: usize) -> Spans {
    let mut part = Spans::new();
    for span in spans {
        let skipped = offset.min(span.len);
        let taken = len.min(span.len - skipped);
        if taken > 0 {
            part.push(Span { address: span.address.wrapping_add(skipped), len: taken });
        }
        offset -= skipped;
        len -= taken;
    }
    part
}
