//! The loops that move bytes between scattered memory and a packed stream.

use std::mem::MaybeUninit;
use std::ops::ControlFlow::{self, Continue};

use os::cache::{LINE, claim_line, copy_shared};

use super::walk::{Visitor, step};
use crate::simd::{Simd, compiled_for};

/// Up to here, a call of `memcpy` costs more than it gains.
const INLINE_RUN: usize = 512;
/// From here on, asking for lines past the end of a run wastes little.
const LONG_RUN: usize = 4096;
/// The widest move. Runs are seldom aligned, and wider ones would mostly be split between two lines.
const MOVE: usize = 32;
/// Stores this far apart, over so much memory, claim their lines so many ahead: they would miss one after another.
const FAR: usize = 256;
const FAR_REACH: usize = 256 << 10;
const AHEAD: usize = 16;

pub(crate) type Pack = Copier<true>;
pub(crate) type Unpack = Copier<false>;

/// A position in the packed stream.
pub(crate) struct Copier<const PACK: bool> {
    stream: *mut u8,
    simd: Simd,
}

impl<const PACK: bool> Copier<PACK> {
    /// # Safety
    /// `stream` has room for all that will be visited, and the visited memory is valid and apart from it.
    #[inline]
    pub unsafe fn new(stream: *mut u8) -> Self {
        Self { stream, simd: Simd::best() }
    }

    /// The place of the next `len` bytes.
    #[inline(always)]
    fn advance(&mut self, len: usize) -> *mut u8 {
        let stream = self.stream;
        self.stream = stream.wrapping_add(len);
        stream
    }
}

/// Moves `count` runs, whose addresses `address` gives, with a loop for their length, so that short ones cost no call.
///
/// # Safety
/// The runs are valid, and `stream` is apart from them and has room for all.
#[inline(always)]
unsafe fn copy<const PACK: bool>(
    stream: *mut u8,
    len: usize,
    count: usize,
    address: impl Fn(usize) -> usize,
) {
    macro_rules! each {
        ($len:expr, $unrolled:expr, |$from:ident, $to:ident| $copy:expr) => {{
            macro_rules! one {
                ($index:expr) => {{
                    let (run, packed) = (address($index) as *mut u8, stream.add($index * $len));
                    let ($from, $to) = if PACK { (run, packed) } else { (packed, run) };
                    $copy
                }};
            }
            let mut index = 0;
            while $unrolled && count - index >= 4 {
                (one!(index), one!(index + 1), one!(index + 2), one!(index + 3));
                index += 4;
            }
            while index < count {
                one!(index);
                index += 1;
            }
        }};
    }
    macro_rules! by_length {
        ($($exact:literal)*; $($range:pat => $half:literal),*) => {
            match len {
                $($exact => each!($exact, true, |from, to| fixed::<$exact>(from, to)),)*
                // Two moves that overlap in the middle.
                $($range => each!(len, $half == 8 || $half == 16, |from, to| {
                    fixed::<$half>(from, to);
                    fixed::<$half>(from.add(len - $half), to.add(len - $half));
                }),)*
                65..=INLINE_RUN => each!(len, false, |from, to| by_moves(from, to, len)),
                ..LONG_RUN => each!(len, false, |from, to| to.copy_from(from, len)),
                _ => each!(len, false, |from, to| copy_shared::<PACK>(from, to, len)),
            }
        };
    }
    // SAFETY: each arm moves exactly `len` bytes of each run.
    unsafe { by_length!(1 2 4 8 16 32; 3 => 2, 5..8 => 4, 9..16 => 8, 17..32 => 16, 33..=64 => 32) }
}

/// # Safety
/// Both are valid for `N` bytes.
#[inline(always)]
unsafe fn fixed<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: passed on to the caller.
    unsafe { to.cast::<MaybeUninit<[u8; N]>>().write(from.cast::<MaybeUninit<[u8; N]>>().read()) }
}

/// # Safety
/// Both are valid for `len` bytes, which is from [`MOVE`] to [`INLINE_RUN`].
#[inline(always)]
unsafe fn by_moves(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each move ends within `len`.
    unsafe {
        // A loop with a fixed bound is unrolled, and does not become a call.
        for index in 0..INLINE_RUN / MOVE - 1 {
            if (index + 1) * MOVE >= len {
                break;
            }
            fixed::<MOVE>(from.add(index * MOVE), to.add(index * MOVE));
        }
        fixed::<MOVE>(from.add(len - MOVE), to.add(len - MOVE));
    }
}

impl<const PACK: bool> Visitor for Copier<PACK> {
    #[inline(always)]
    fn run(&mut self, address: usize, len: usize) -> ControlFlow<()> {
        // SAFETY: `new`'s caller has vouched for all.
        unsafe { copy::<PACK>(self.advance(len), len, 1, |_| address) };
        Continue(())
    }

    fn strided(&mut self, address: usize, len: usize, stride: isize, count: usize) -> ControlFlow<()> {
        let stream = self.advance(len * count);
        // SAFETY: `new`'s caller has vouched for the memory, and the processor has `simd`.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            let done =
                super::shuffle::strided::<PACK>(self.simd, stream, (address as _, len, stride as _, count));
            #[cfg(not(target_arch = "x86_64"))]
            let done = 0;
            let rest = compiled_for!(self.simd, up to Avx2, fn<const PACK: bool>(
                stream: *mut u8, first: usize, len: usize, stride: isize, count: usize
            ) {
                let at = |index| step(first, index, stride);
                let hint = |index: usize| claim_line(at((index + AHEAD).min(count - 1)) as _);
                let apart = stride.unsigned_abs();
                // SAFETY: as above.
                unsafe {
                    if !PACK && len <= LINE && apart >= FAR && apart.saturating_mul(count) > FAR_REACH {
                        copy::<PACK>(stream, len, count, |index| (hint(index), at(index)).1)
                    } else {
                        copy::<PACK>(stream, len, count, at)
                    }
                }
            });
            rest(stream.add(done * len), step(address, done, stride), len, stride, count - done);
        }
        Continue(())
    }

    fn scattered(&mut self, base: usize, len: usize, places: &[isize]) -> ControlFlow<()> {
        let all = compiled_for!(self.simd, up to Avx2, fn<const PACK: bool>(stream: *mut u8, base: usize, len: usize, places: &[isize]) {
            // SAFETY: as below, and each index is below the count.
            unsafe { copy::<PACK>(stream, len, places.len(), |index| base.wrapping_add_signed(*places.get_unchecked(index))) }
        });
        // SAFETY: `new`'s caller has vouched for the memory, and the processor has `simd`.
        unsafe { all(self.advance(len * places.len()), base, len, places) };
        Continue(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// A run's length, and the step to the next.
    fn shapes() -> impl Strategy<Value = (usize, isize)> {
        let words = (1..5usize, 0..5usize).prop_map(|(len, gap)| (4 * len, 4 * gap));
        let shape = prop_oneof![9 => words, 5 => (1..70usize, 0..400usize), 3 => (1..600usize, 0..9usize), 1 => (4090..4100usize, 0..9usize)];
        (shape, prop::bool::weighted(0.8))
            .prop_map(|((len, gap), ascends)| (len, (len + gap) as isize * if ascends { 1 } else { -1 }))
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(300))]
        #[test]
        fn every_instruction_set_moves_just_the_runs(
            (len, stride) in shapes(), count in prop_oneof![1..20usize, 60..140usize, 900..1000usize], skew in 0..LINE, is_listed: bool,
        ) {
            let reach = (count - 1) * stride.unsigned_abs();
            let first = skew + if stride < 0 { reach } else { 0 };
            let places: Vec<isize> = (0..count as isize).map(|index| index * stride).collect();
            let source: Vec<u8> = (0..skew + reach + len + LINE).map(|at| (at % 251 + 1) as u8).collect();
            let (mut packed, mut spread) = (vec![0; skew], vec![0; source.len()]);
            for run in places.iter().map(|&place| first.wrapping_add_signed(place)).map(|at| at..at + len) {
                packed.extend(&source[run.clone()]);
                spread[run.clone()].copy_from_slice(&source[run]);
            }
            packed.extend([0; LINE]);
            fn visit(mut copier: impl Visitor, first: usize, len: usize, stride: Option<isize>, places: &[isize]) {
                let _ = match stride {
                    Some(stride) => copier.strided(first, len, stride, places.len()),
                    None => copier.scattered(first, len, places),
                };
            }
            for &simd in Simd::supported() {
                let (mut stream, mut target) = (vec![0u8; packed.len()], vec![0u8; source.len()]);
                let (start, stride) = (stream[skew..].as_mut_ptr(), (!is_listed).then_some(stride));
                visit(Pack { stream: start, simd }, source.as_ptr() as usize + first, len, stride, &places);
                visit(Unpack { stream: start, simd }, target.as_mut_ptr() as usize + first, len, stride, &places);
                prop_assert!(stream == packed && target == spread, "{simd:?}");
            }
        }
    }
}
