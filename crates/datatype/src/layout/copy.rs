//! The loops that move bytes between scattered memory and a packed stream.

use std::mem::MaybeUninit;
use std::ops::ControlFlow::{self, Continue};

use os::cache::copy_shared;

use super::walk::{Visitor, step};

/// From here on, asking for lines past the end of a run wastes little.
const LONG_RUN: usize = 4096;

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

    /// Calls `copy(from, to)` for the run at each address.
    #[inline(always)]
    fn each(
        &mut self,
        addresses: impl Iterator<Item = usize>,
        len: usize,
        copy: impl Fn(*const u8, *mut u8),
    ) {
        let mut stream = self.0;
        for address in addresses {
            if PACK {
                copy(address as _, stream)
            } else {
                copy(stream, address as _)
            }
            stream = stream.wrapping_add(len);
        }
        self.0 = stream;
    }

    /// Chooses a loop by the length of the runs, so that short ones cost no call.
    #[inline(always)]
    fn copy(&mut self, addresses: impl Iterator<Item = usize>, len: usize) {
        macro_rules! by_length {
            ($($exact:literal)*; $($range:pat => $half:literal),*) => {
                match len {
                    $($exact => self.each(addresses, $exact, |from, to| fixed::<$exact>(from, to)),)*
                    // Two moves that overlap in the middle.
                    $($range => self.each(addresses, len, |from, to| {
                        fixed::<$half>(from, to);
                        fixed::<$half>(from.add(len - $half), to.add(len - $half));
                    }),)*
                    ..LONG_RUN => self.each(addresses, len, |from, to| to.copy_from(from, len)),
                    _ => self.each(addresses, len, |from, to| copy_shared::<PACK>(from, to, len)),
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
    #[inline(always)]
    fn run(&mut self, address: usize, len: usize) -> ControlFlow<()> {
        self.copy(std::iter::once(address), len);
        Continue(())
    }

    fn strided(&mut self, address: usize, len: usize, stride: isize, count: usize) -> ControlFlow<()> {
        self.copy((0..count).map(|index| step(address, index, stride)), len);
        Continue(())
    }

    fn scattered(&mut self, base: usize, len: usize, places: &[isize]) -> ControlFlow<()> {
        self.copy(places.iter().map(|&place| base.wrapping_add_signed(place)), len);
        Continue(())
    }
}
