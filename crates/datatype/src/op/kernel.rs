//! The loops of the predefined operations.

use std::ops::{Add, Mul, Sub};
use std::sync::OnceLock;

use half::{bf16, f16};

use super::Operator::*;
use super::wide::{F80, F128};
use crate::operator::Operator;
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

macro_rules! scalar {
    ($type:ty, $op:expr) => {{
        unsafe fn kernel(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
            // SAFETY: the contract of `Kernel`.
            unsafe { each::<$type>(left, right, out, bytes, $op) }
        }
        kernel as Kernel
    }};
}

macro_rules! vector {
    ($type:ty, $op:expr) => {{
        #[inline(always)]
        unsafe fn portable(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
            const LANES: usize = BLOCK / size_of::<$type>();
            let op: fn($type, $type) -> $type = $op;
            let lanes = |mut a: [$type; LANES], b: [$type; LANES]| {
                let mut lane = 0;
                while lane < LANES {
                    a[lane] = op(a[lane], b[lane]);
                    lane += 1;
                }
                a
            };
            let (done, tail) = (bytes - bytes % BLOCK, bytes % BLOCK);
            // SAFETY: the contract of `Kernel`.
            unsafe {
                let mut at = 0;
                while at + 2 * PAGE <= done {
                    for near in (at..at + PAGE).step_by(2 * BLOCK) {
                        for part in [near, near + PAGE] {
                            each(left.add(part), right.add(part), out.add(part), 2 * BLOCK, lanes);
                        }
                    }
                    at += 2 * PAGE;
                }
                each(left.add(at), right.add(at), out.add(at), done - at, lanes);
                each(left.add(done), right.add(done), out.add(done), tail, op);
            }
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2")]
        unsafe fn avx2(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
            // SAFETY: the contract of `Kernel`.
            unsafe { portable(left, right, out, bytes) }
        }
        match () {
            #[cfg(target_arch = "x86_64")]
            () if std::arch::is_x86_feature_detected!("avx2") => avx2 as Kernel,
            () => portable as Kernel,
        }
    }};
}

/// Only the maximum and minimum care about the sign.
macro_rules! integer {
    ($loop:ident, $operator:expr, $is_signed:expr, $signed:ty, $unsigned:ty) => {
        match $operator {
            Max if $is_signed => $loop!($signed, Ord::max),
            Min if $is_signed => $loop!($signed, Ord::min),
            Max => $loop!($unsigned, Ord::max),
            Min => $loop!($unsigned, Ord::min),
            Sum => $loop!($unsigned, <$unsigned>::wrapping_add),
            Prod => $loop!($unsigned, <$unsigned>::wrapping_mul),
            Band => $loop!($unsigned, |a, b| a & b),
            Bor => $loop!($unsigned, |a, b| a | b),
            Bxor => $loop!($unsigned, |a, b| a ^ b),
            Land => $loop!($unsigned, |a, b| ((a != 0) & (b != 0)).into()),
            Lor => $loop!($unsigned, |a, b| (a | b != 0).into()),
            Lxor => $loop!($unsigned, |a, b| ((a != 0) ^ (b != 0)).into()),
            _ => return None,
        }
    };
}

macro_rules! float {
    ($loop:ident, $operator:expr, $is_complex:expr, $type:ty) => {
        match $operator {
            Max => $loop!($type, |a, b| if a > b { a } else { b }),
            Min => $loop!($type, |a, b| if a < b { a } else { b }),
            Sum => $loop!($type, |a, b| a + b),
            Prod if $is_complex => scalar!([$type; 2], complex_product),
            Prod => $loop!($type, |a, b| a * b),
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
    *CHOSEN[operator as usize][primitive as usize].get_or_init(|| choose(operator, primitive))
}

fn choose(operator: Operator, primitive: Primitive) -> Option<Kernel> {
    if !operator.allows(primitive) {
        return None;
    }
    if primitive.category() == Category::Pair {
        return for_pairs::<false>(operator, primitive);
    }
    let stored = primitive.representation();
    let (signed, complex) = (stored.is_signed_integer(), primitive.category() == Category::Complex);
    Some(match stored {
        R::I8 | R::U8 => integer!(vector, operator, signed, i8, u8),
        R::I16 | R::U16 => integer!(vector, operator, signed, i16, u16),
        R::I32 | R::U32 => integer!(vector, operator, signed, i32, u32),
        R::I64 | R::U64 => integer!(vector, operator, signed, i64, u64),
        R::I128 | R::U128 => integer!(scalar, operator, signed, i128, u128),
        R::F32 => float!(vector, operator, complex, f32),
        R::F64 => float!(vector, operator, complex, f64),
        R::F16 => float!(scalar, operator, complex, f16),
        R::Bf16 => float!(scalar, operator, complex, bf16),
        R::F80 => float!(scalar, operator, complex, F80),
        R::F128 => float!(scalar, operator, complex, F128),
        R::Nothing => return None,
    })
}
