//! The loops that move bytes between scattered memory and a packed stream.

use std::mem::MaybeUninit;
use std::ops::ControlFlow::{self, Continue};

use super::walk::Visitor;

pub(crate) type Pack = Copier<true>;
pub(crate) type Unpack = Copier<false>;

/// A position in the packed stream.
pub(crate) struct Copier<const PACK: bool>(*mut u8);

impl<const PACK: bool> Copier<PACK> {
    /// # Safety
    /// `stream` has room for all that will be visited, and the visited memory is valid and apart from it.
    pub unsafe fn new(stream: *mut u8) -> Self {
        Self(stream)
    }

    /// Calls `copy(from, to)` for each of `count` runs.
    #[inline(always)]
    fn each(
        &mut self,
        address: usize,
        len: usize,
        stride: isize,
        count: usize,
        copy: impl Fn(*const u8, *mut u8),
    ) {
        let (mut memory, mut stream) = (address as *mut u8, self.0);
        for _ in 0..count {
            if PACK {
                copy(memory, stream)
            } else {
                copy(stream, memory)
            }
            memory = memory.wrapping_offset(stride);
            stream = stream.wrapping_add(len);
        }
        self.0 = stream;
    }

    /// Chooses a loop by the length of the runs, so that short ones cost no call.
    #[inline(always)]
    fn copy(&mut self, address: usize, len: usize, stride: isize, count: usize) {
        macro_rules! by_length {
            ($($exact:literal)*; $($range:pat => $half:literal),*) => {
                match len {
                    $($exact => self.each(address, $exact, stride, count, |from, to| fixed::<$exact>(from, to)),)*
                    // Two moves that overlap in the middle.
                    $($range => self.each(address, len, stride, count, |from, to| {
                        fixed::<$half>(from, to);
                        fixed::<$half>(from.add(len - $half), to.add(len - $half));
                    }),)*
                    _ => self.each(address, len, stride, count, |from, to| to.copy_from(from, len)),
                }
            };
        }
        // SAFETY: each arm moves exactly `len` bytes of a run, which `new`'s caller vouched for.
        unsafe { by_length!(1 2 4 8 16 32; 3 => 2, 5..8 => 4, 9..16 => 8, 17..32 => 16, 33..=64 => 32) }
    }
}

/// # Safety
/// Both are valid for `N` bytes.
#[inline(always)]
unsafe fn fixed<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: passed on to the caller.
    unsafe { to.cast::<MaybeUninit<[u8; N]>>().write(from.cast::<MaybeUninit<[u8; N]>>().read()) }
}

impl<const PACK: bool> Visitor for Copier<PACK> {
    #[inline]
    fn run(&mut self, address: usize, len: usize) -> ControlFlow<()> {
        self.copy(address, len, 0, 1);
        Continue(())
    }

    fn strided(&mut self, address: usize, len: usize, stride: isize, count: usize) -> ControlFlow<()> {
        self.copy(address, len, stride, count);
        Continue(())
    }
}
