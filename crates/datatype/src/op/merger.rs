//! Combines an operand as it arrives, so that it need not be stored first.

use super::Op;
use super::kernel::Kernel;
use crate::Elements;

/// Works through `out = near op far`, or the other way round, from the front.
pub struct Merger<'a> {
    kernel: Kernel,
    near: &'a Elements,
    out: &'a Elements,
    far_is_left: bool,
    bytes_done: usize,
}

impl Op {
    /// `None` unless the operation is predefined and the operands are plain arrays. `out` may be `near`.
    #[inline]
    pub fn merger<'a>(&self, near: &'a Elements, far_is_left: bool, out: &'a Elements) -> Option<Merger<'a>> {
        Some(Merger { kernel: self.on_runs([near], out)?, near, out, far_is_left, bytes_done: 0 })
    }
}

impl Merger<'_> {
    /// Combines the far operand's bytes from `offset` on, if they are whole elements and come next.
    pub fn take(&mut self, offset: usize, far: &[u8]) -> bool {
        let fits = offset == self.bytes_done
            && offset + far.len() <= self.out.size()
            && far.len().is_multiple_of(self.out.datatype().size());
        if fits {
            let (near, out) = (self.near.base().wrapping_add(offset), self.out.base().wrapping_add(offset));
            let [left, right] = if self.far_is_left { [far.as_ptr(), near] } else { [near, far.as_ptr()] };
            // SAFETY: `on_runs` has found both to be one run of the kernel's elements, and the part is within it.
            unsafe { (self.kernel)(left, right, out, far.len()) };
            self.bytes_done += far.len();
        }
        fits
    }

    pub fn elements_done(&self) -> usize {
        self.bytes_done / self.out.datatype().size()
    }
}
