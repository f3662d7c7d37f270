//! The usual reductions.
//!
//! A reduction is any associative `Fn(T, T) -> T`, applied in rank order. The functions here are ordinary
//! ones, but given by name they run as vectorised kernels, and match the same operation in a C program.
//!
//! ```
//! use campion::op;
//!
//! let world = campion::launch(3)?;
//! assert_eq!(world.allreduce(world.rank(), op::max)?, 2);
//! assert_eq!(world.allreduce(world.rank(), |left, _| left)?, 0);
//! # Ok::<(), campion::Error>(())
//! ```

use std::any::{Any, TypeId};
use std::array::from_fn;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul};

use datatype::Operator;

use crate::Data;
use crate::data::for_tuples;

/// An integer or a float.
///
/// ```
/// fn total<T: campion::op::Number>(comm: &campion::Comm, part: T) -> campion::Result<T> {
///     comm.allreduce(part, campion::op::sum)
/// }
/// assert_eq!(total(&*campion::launch(2)?, 1.5)?, 3.0);
/// # Ok::<(), campion::Error>(())
/// ```
pub trait Number: Arithmetic + Ordered {}

/// What has a [`sum`] and a [`product`]: a [`Number`], a complex number, and a tuple or an array of them, item by item.
///
/// ```
/// let (total, count) = campion::launch(2)?.allreduce((0.5, 1u64), campion::op::sum)?;
/// assert_eq!((total, count), (1.0, 2));
/// # Ok::<(), campion::Error>(())
/// ```
pub trait Arithmetic: Data + sealed::Operations {}

/// What has a [`min`] and a [`max`]: a [`Number`], a `bool`, and a tuple of them. Tuples compare whole, as with `<`,
/// so a value brings along where it is from.
///
/// ```
/// # let world = campion::launch(3)?;
/// let cost = [0.7, 0.2, 0.4][world.rank()];
/// assert_eq!(world.allreduce((cost, world.rank()), campion::op::min)?, (0.2, 1));
/// # Ok::<(), campion::Error>(())
/// ```
pub trait Ordered: Data + PartialOrd {}

mod sealed {
    pub trait Operations {
        fn plus(self, other: Self) -> Self;
        fn times(self, other: Self) -> Self;
    }
}

macro_rules! arithmetic {
    ([$($parameters:tt)*] $type:ty, |$left:ident, $right:ident| $plus:expr, $times:expr) => {
        impl<$($parameters)*> Arithmetic for $type {}

        impl<$($parameters)*> sealed::Operations for $type {
            #[inline]
            fn plus(self, $right: Self) -> Self {
                let $left = self;
                $plus
            }

            #[inline]
            fn times(self, $right: Self) -> Self {
                let $left = self;
                $times
            }
        }
    };
}

macro_rules! numbers {
    ($plus:ident $times:ident: $($number:ident)*) => {$(
        impl Number for $number {}
        impl Ordered for $number {}
        arithmetic!([] $number, |left, right| left.$plus(right), left.$times(right));
    )*};
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: Ordered),*> Ordered for ($($part,)*) {}
        arithmetic!([$($part: Arithmetic),*] ($($part,)*), |left, right|
            ($(left.$index.plus(right.$index),)*), ($(left.$index.times(right.$index),)*));
    )*};
}

numbers!(wrapping_add wrapping_mul: i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
numbers!(add mul: f32 f64);
impl Ordered for bool {}
for_tuples!(tuples);
arithmetic!([T: Arithmetic, const N: usize] [T; N], |left, right|
    from_fn(|at| left[at].plus(right[at])), from_fn(|at| left[at].times(right[at])));
#[cfg(feature = "num-complex")]
arithmetic!([] num_complex::Complex32, |left, right| left + right, left * right);
#[cfg(feature = "num-complex")]
arithmetic!([] num_complex::Complex64, |left, right| left + right, left * right);

/// The sum. Integers wrap around.
///
/// ```
/// assert_eq!(campion::launch(2)?.allreduce(3, campion::op::sum)?, 6);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn sum<T: Arithmetic>(left: T, right: T) -> T {
    left.plus(right)
}

/// The product. Integers wrap around.
///
/// ```
/// assert_eq!(campion::launch(2)?.allreduce(3, campion::op::product)?, 9);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn product<T: Arithmetic>(left: T, right: T) -> T {
    left.times(right)
}

/// The lesser. With a NaN it may be either; `f64::min` ignores those.
///
/// ```
/// # let world = campion::launch(2)?;
/// assert_eq!(world.allreduce(world.rank(), campion::op::min)?, 0);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn min<T: Ordered>(left: T, right: T) -> T {
    if left < right { left } else { right }
}

/// The greater. With a NaN it may be either; `f64::max` ignores those.
///
/// ```
/// # let world = campion::launch(2)?;
/// assert_eq!(world.allreduce(world.rank(), campion::op::max)?, 1);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn max<T: Ordered>(left: T, right: T) -> T {
    if left > right { left } else { right }
}

/// The bits that all have.
///
/// ```
/// # let world = campion::launch(2)?;
/// assert_eq!(world.allreduce(0b011 << world.rank(), campion::op::and)?, 0b010);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn and<T: Data + BitAnd<Output = T>>(left: T, right: T) -> T {
    left & right
}

/// The bits that any has.
///
/// ```
/// # let world = campion::launch(2)?;
/// assert_eq!(world.allreduce(0b011 << world.rank(), campion::op::or)?, 0b111);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn or<T: Data + BitOr<Output = T>>(left: T, right: T) -> T {
    left | right
}

/// The bits that an odd number have.
///
/// ```
/// # let world = campion::launch(2)?;
/// assert_eq!(world.allreduce(0b011 << world.rank(), campion::op::xor)?, 0b101);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn xor<T: Data + BitXor<Output = T>>(left: T, right: T) -> T {
    left ^ right
}

// Each function has a type of its own, so these comparisons are made by the compiler.

#[inline]
pub(crate) fn for_arithmetic<T: Arithmetic>(function: TypeId, _: T) -> Option<Operator> {
    match function {
        _ if function == sum::<T>.type_id() => Some(Operator::Sum),
        _ if function == product::<T>.type_id() => Some(Operator::Prod),
        _ => None,
    }
}

#[inline]
pub(crate) fn for_number<T: Number>(function: TypeId, number: T) -> Option<Operator> {
    match function {
        _ if function == min::<T>.type_id() => Some(Operator::Min),
        _ if function == max::<T>.type_id() => Some(Operator::Max),
        _ => for_arithmetic(function, number),
    }
}

#[inline]
pub(crate) fn for_bool(function: TypeId, _: bool) -> Option<Operator> {
    match function {
        _ if function == and::<bool>.type_id() || function == min::<bool>.type_id() => Some(Operator::Land),
        _ if function == or::<bool>.type_id() || function == max::<bool>.type_id() => Some(Operator::Lor),
        _ if function == xor::<bool>.type_id() => Some(Operator::Lxor),
        _ => None,
    }
}

#[inline]
pub(crate) fn for_integer<T>(function: TypeId, number: T) -> Option<Operator>
where
    T: Number + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>,
{
    match function {
        _ if function == and::<T>.type_id() => Some(Operator::Band),
        _ if function == or::<T>.type_id() => Some(Operator::Bor),
        _ if function == xor::<T>.type_id() => Some(Operator::Bxor),
        _ => for_number(function, number),
    }
}
