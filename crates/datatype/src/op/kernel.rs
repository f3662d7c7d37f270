//! The loops of the predefined operations.

use std::ops::{Add, Mul, Sub};
use std::sync::OnceLock;

use half::{bf16, f16};

use super::Operator::*;
use super::wide::{F80, F128};
use crate::operator::Operator;
use crate::simd::{Simd, compiled_for};
use crate::{Category, Primitive, Representation as R};

/// `(left, right, out, bytes)`: combines packed values, at any alignment. `out` is one of the other
/// two, or apart from both.
pub(super) type Kernel = unsafe fn(*const u8, *const u8, *mut u8, usize);

/// One value at a time.
///
/// # Safety
/// All three are valid for `bytes` bytes, and any bits are a valid `T`.
#[inline(always)]
unsafe fn each<T: Copy>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    op: impl Fn(T, T) -> T,
) {
    let (left, right, out) = (left.cast::<T>(), right.cast::<T>(), out.cast::<T>());
    for at in 0..bytes / size_of::<T>() {
        // SAFETY: passed on to the caller.
        unsafe {
            out.add(at).write_unaligned(op(left.add(at).read_unaligned(), right.add(at).read_unaligned()))
        }
    }
}

/// The bytes that a vector kernel loads before it stores any. Loading first lets the compiler use
/// vectors even though the output may be an input.
const BLOCK: usize = 64;
/// The processor fetches ahead within each page, so working on two at once reads memory faster.
const PAGE: usize = 4096;
/// From here on it pays to reach the start of a line first, so that no store is split between two.
const ALIGNED_FROM: usize = 16 * BLOCK;

/// A block at a time, with `LANES` values in each.
///
/// # Safety
/// As for [`each`].
#[inline(always)]
unsafe fn in_blocks<T: Copy, const LANES: usize>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    op: impl Fn(T, T) -> T + Copy,
) {
    let lanes = |mut a: [T; LANES], b: [T; LANES]| {
        let mut lane = 0;
        while lane < LANES {
            a[lane] = op(a[lane], b[lane]);
            lane += 1;
        }
        a
    };
    let head = if bytes < ALIGNED_FROM { 0 } else { out.addr().wrapping_neg() % BLOCK };
    let mut at = head - head % size_of::<T>();
    let (tail, end) = ((bytes - at) % BLOCK, bytes - (bytes - at) % BLOCK);
    // SAFETY: passed on to the caller.
    unsafe {
        few(left, right, out, at, op);
        while at + 2 * PAGE <= end {
            for near in (at..at + PAGE).step_by(2 * BLOCK) {
                for part in [near, near + BLOCK, near + PAGE, near + PAGE + BLOCK] {
                    one(left, right, out, part, lanes);
                }
            }
            at += 2 * PAGE;
        }
        while at + 2 * BLOCK <= end {
            one(left, right, out, at, lanes);
            one(left, right, out, at + BLOCK, lanes);
            at += 2 * BLOCK;
        }
        if at < end {
            one(left, right, out, at, lanes);
        }
        few(left.add(end), right.add(end), out.add(end), tail, op);
    }
}

/// As [`each`], for less than a block.
///
/// # Safety
/// As for [`each`].
#[inline(always)]
unsafe fn few<T: Copy>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    op: impl Fn(T, T) -> T,
) {
    let mut at = 0;
    while at + size_of::<T>() <= bytes {
        // SAFETY: passed on to the caller.
        unsafe { one(left, right, out, at, &op) };
        at += size_of::<T>();
    }
}

/// Combines the `T` at one offset. The compiler does not vectorise or unroll a loop of these: across blocks it would
/// gather and scatter their lanes, which is slower and takes many times the code.
///
/// # Safety
/// As for [`each`].
#[inline(always)]
unsafe fn one<T: Copy>(left: *const u8, right: *const u8, out: *mut u8, at: usize, op: impl Fn(T, T) -> T) {
    // SAFETY: passed on to the caller.
    unsafe { each(left.add(at), right.add(at), out.add(at), size_of::<T>(), op) };
    std::hint::black_box(());
}

macro_rules! scalar {
    ($simd:expr, $type:ty, $op:expr) => {{
        unsafe fn kernel(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
            // SAFETY: the contract of `Kernel`.
            unsafe { each::<$type>(left, right, out, bytes, $op) }
        }
        kernel as Kernel
    }};
}

macro_rules! vector {
    ($simd:expr, $type:ty, $op:expr) => {
        compiled_for!($simd, up to Avx512, fn(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
            // SAFETY: the contract of `Kernel`.
            unsafe { in_blocks::<$type, { BLOCK / size_of::<$type>() }>(left, right, out, bytes, $op) }
        })
    };
}

/// Only the maximum and minimum care about the sign.
macro_rules! integer {
    ($loop:ident, $simd:expr, $operator:expr, $is_signed:expr, $signed:ty, $unsigned:ty) => {
        match $operator {
            Max if $is_signed => $loop!($simd, $signed, Ord::max),
            Min if $is_signed => $loop!($simd, $signed, Ord::min),
            Max => $loop!($simd, $unsigned, Ord::max),
            Min => $loop!($simd, $unsigned, Ord::min),
            Sum => $loop!($simd, $unsigned, <$unsigned>::wrapping_add),
            Prod => $loop!($simd, $unsigned, <$unsigned>::wrapping_mul),
            Band => $loop!($simd, $unsigned, |a, b| a & b),
            Bor => $loop!($simd, $unsigned, |a, b| a | b),
            Bxor => $loop!($simd, $unsigned, |a, b| a ^ b),
            Land => $loop!($simd, $unsigned, |a, b| ((a != 0) & (b != 0)).into()),
            Lor => $loop!($simd, $unsigned, |a, b| (a | b != 0).into()),
            Lxor => $loop!($simd, $unsigned, |a, b| ((a != 0) ^ (b != 0)).into()),
            _ => return None,
        }
    };
}

macro_rules! float {
    ($loop:ident, $simd:expr, $operator:expr, $is_complex:expr, $type:ty) => {
        match $operator {
            Max => $loop!($simd, $type, |a, b| if a > b { a } else { b }),
            Min => $loop!($simd, $type, |a, b| if a < b { a } else { b }),
            Sum => $loop!($simd, $type, |a, b| a + b),
            Prod if $is_complex => scalar!($simd, [$type; 2], complex_product),
            Prod => $loop!($simd, $type, |a, b| a * b),
            _ => return None,
        }
    };
}

fn complex_product<T>([a, b]: [T; 2], [c, d]: [T; 2]) -> [T; 2]
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    [a * c - b * d, a * d + b * c]
}

/// The kernel of `MPI_MAXLOC` or `MPI_MINLOC`, on pairs that are packed or laid out as C structs.
unsafe fn located<V: Copy + PartialOrd, I: Copy + PartialOrd, const MAX: bool, const PADDED: bool>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    let (size, alignment) = (size_of::<V>() + size_of::<I>(), size_of::<V>().max(size_of::<I>()));
    let (index_at, stride) = if PADDED { (alignment, 2 * alignment) } else { (size_of::<V>(), size) };
    for at in (0..bytes / size).map(|pair| pair * stride) {
        // SAFETY: the contract of `Kernel`; the padding is not touched.
        unsafe {
            let read = |pair: *const u8| {
                (pair.cast::<V>().read_unaligned(), pair.add(index_at).cast::<I>().read_unaligned())
            };
            let (a, b) = (read(left.add(at)), read(right.add(at)));
            let is_better = if MAX { a.0 > b.0 } else { a.0 < b.0 };
            let (value, index) = if is_better || (a.0 == b.0 && a.1 < b.1) { a } else { b };
            out.add(at).cast::<V>().write_unaligned(value);
            out.add(at + index_at).cast::<I>().write_unaligned(index);
        }
    }
}

/// With `PADDED`, the kernel takes arrays of C structs, and still counts their packed bytes.
pub(super) fn for_pairs<const PADDED: bool>(operator: Operator, pair: Primitive) -> Option<Kernel> {
    macro_rules! of {
        ($value:ty, $index:ty) => {
            match operator {
                Maxloc => Some(located::<$value, $index, true, PADDED> as Kernel),
                Minloc => Some(located::<$value, $index, false, PADDED> as Kernel),
                _ => None,
            }
        };
    }
    match (pair.representation(), pair.members()?.1.representation()) {
        (R::I16, R::I32) => of!(i16, i32),
        (R::I32, R::I32) => of!(i32, i32),
        (R::I64, R::I32) => of!(i64, i32),
        (R::F32, R::I32) => of!(f32, i32),
        (R::F64, R::I32) => of!(f64, i32),
        (R::F80, R::I32) => of!(F80, i32),
        (R::F128, R::I32) => of!(F128, i32),
        (R::F32, R::F32) => of!(f32, f32),
        (R::F64, R::F64) => of!(f64, f64),
        _ => None,
    }
}

/// The kernel for a pair that is defined. Choosing costs more than a short reduction, so it is done once.
#[inline]
pub(super) fn select(operator: Operator, primitive: Primitive) -> Option<Kernel> {
    type Row = [OnceLock<Option<Kernel>>; Primitive::ALL.len()];
    static CHOSEN: [Row; Operator::ALL.len()] =
        [const { [const { OnceLock::new() }; Primitive::ALL.len()] }; Operator::ALL.len()];
    *CHOSEN[operator as usize][primitive as usize].get_or_init(|| choose(Simd::best(), operator, primitive))
}

fn choose(simd: Simd, operator: Operator, primitive: Primitive) -> Option<Kernel> {
    if !operator.allows(primitive) {
        return None;
    }
    if primitive.category() == Category::Pair {
        return for_pairs::<false>(operator, primitive);
    }
    let stored = primitive.representation();
    let (signed, complex) = (stored.is_signed_integer(), primitive.category() == Category::Complex);
    Some(match stored {
        R::I8 | R::U8 => integer!(vector, simd, operator, signed, i8, u8),
        R::I16 | R::U16 => integer!(vector, simd, operator, signed, i16, u16),
        R::I32 | R::U32 => integer!(vector, simd, operator, signed, i32, u32),
        R::I64 | R::U64 => integer!(vector, simd, operator, signed, i64, u64),
        R::I128 | R::U128 => integer!(scalar, simd, operator, signed, i128, u128),
        R::F32 => float!(vector, simd, operator, complex, f32),
        R::F64 => float!(vector, simd, operator, complex, f64),
        R::F16 => float!(scalar, simd, operator, complex, f16),
        R::Bf16 => float!(scalar, simd, operator, complex, bf16),
        R::F80 => float!(scalar, simd, operator, complex, F80),
        R::F128 => float!(scalar, simd, operator, complex, F128),
        R::Nothing => return None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(400))]
        /// One value alone takes the plain loop, which the crate's other tests hold against arithmetic.
        #[test]
        fn every_instruction_set_gives_the_bits_of_one_value_at_a_time(
            operator in prop::sample::select(&Operator::ALL[..Minloc as usize]),
            primitive in prop::sample::select(&[
                Primitive::Int8, Primitive::Uint8, Primitive::Int16, Primitive::Uint16, Primitive::Int32, Primitive::Uint32,
                Primitive::Int64, Primitive::Uint64, Primitive::Float, Primitive::Double,
            ][..]),
            bytes in prop_oneof![0..3 * BLOCK, 0..2 * ALIGNED_FROM, 2 * PAGE..5 * PAGE],
            (skew, place, mut seed) in (0..BLOCK, 0..3usize, 1..u64::MAX),
        ) {
            let Some(plain) = choose(Simd::Baseline, operator, primitive) else { return Ok(()) };
            let size = primitive.size();
            let bytes = bytes - bytes % size;
            // Zeros of both signs, infinities and a NaN come often. Which of two NaNs a sum keeps is not defined.
            let specials = |nan: f64| [0.0, -0.0, f64::INFINITY, nan].map(|value| match size {
                4 => (value as f32).to_bits().into(),
                _ => value.to_bits(),
            });
            let mut operand = |nan: f64| {
                let mut values = vec![7; skew];
                for _ in 0..bytes / size {
                    seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                    let finite = seed.rotate_left(32) & !(1 << (8 * size - 3));
                    let value = specials(nan).get((seed >> 60) as usize).copied().unwrap_or(finite);
                    values.extend(&value.to_le_bytes()[..size]);
                }
                [values, vec![7; BLOCK]].concat()
            };
            let arrays = [operand(f64::NAN), operand(1.0), operand(2.0)];
            let run = |kernel: Kernel, step: usize| {
                let mut arrays = arrays.clone();
                let starts = arrays.each_mut().map(|array| array.as_mut_ptr());
                for at in (skew..skew + bytes).step_by(step.max(1)) {
                    // SAFETY: each array has `bytes` bytes after the skew.
                    unsafe { kernel(starts[0].add(at), starts[1].add(at), starts[place].add(at), step) };
                }
                arrays
            };
            let expected = run(plain, size);
            for &simd in Simd::supported() {
                prop_assert!(run(choose(simd, operator, primitive).unwrap(), bytes) == expected, "{simd:?}");
            }
        }
    }
}
