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
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul};

use datatype::Operator;

use crate::Data;

/// An integer or a float.
///
/// ```
/// fn total<T: campion::op::Number>(comm: &campion::Comm, part: T) -> campion::Result<T> {
///     comm.allreduce(part, campion::op::sum)
/// }
/// assert_eq!(total(&*campion::launch(2)?, 1.5)?, 3.0);
/// # Ok::<(), campion::Error>(())
/// ```
pub trait Number: Data + PartialOrd + sealed::Arithmetic {}

mod sealed {
    pub trait Arithmetic {
        fn plus(self, other: Self) -> Self;
        fn times(self, other: Self) -> Self;
    }
}

macro_rules! numbers {
    ($plus:ident $times:ident: $($number:ident)*) => {$(
        impl Number for $number {}

        impl sealed::Arithmetic for $number {
            #[inline]
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )*};
}

numbers!(wrapping_add wrapping_mul: i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
numbers!(add mul: f32 f64);

/// The sum. Integers wrap around.
///
/// ```
/// assert_eq!(campion::launch(2)?.allreduce(3, campion::op::sum)?, 6);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn sum<T: Number>(left: T, right: T) -> T {
    left.plus(right)
}

/// The product. Integers wrap around.
///
/// ```
/// assert_eq!(campion::launch(2)?.allreduce(3, campion::op::product)?, 9);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn product<T: Number>(left: T, right: T) -> T {
    left.times(right)
}

/// The lesser. With a NaN it may be either; `f64::min` ignores those.
///
/// ```
/// # let world = campion::launch(2)?;
/// assert_eq!(world.allreduce(world.rank(), campion::op::min)?, 0);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn min<T: Number>(left: T, right: T) -> T {
    if left < right { left } else { right }
}

/// The greater. With a NaN it may be either; `f64::max` ignores those.
///
/// ```
/// # let world = campion::launch(2)?;
/// assert_eq!(world.allreduce(world.rank(), campion::op::max)?, 1);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn max<T: Number>(left: T, right: T) -> T {
    if left > right { left } else { right }
}

/// The bits that all have.
///
/// ```
/// # let world = campion::launch(2)?;
/// assert_eq!(world.allreduce(0b011 << world.rank(), campion::op::and)?, 0b010);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn and<T: Number + BitAnd<Output = T>>(left: T, right: T) -> T {
    left & right
}

/// The bits that any has.
///
/// ```
/// # let world = campion::launch(2)?;
/// assert_eq!(world.allreduce(0b011 << world.rank(), campion::op::or)?, 0b111);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn or<T: Number + BitOr<Output = T>>(left: T, right: T) -> T {
    left | right
}

/// The bits that an odd number have.
///
/// ```
/// # let world = campion::launch(2)?;
/// assert_eq!(world.allreduce(0b011 << world.rank(), campion::op::xor)?, 0b101);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn xor<T: Number + BitXor<Output = T>>(left: T, right: T) -> T {
    left ^ right
}

// Each function has a type of its own, so these comparisons are made by the compiler.

#[inline]
pub(crate) fn for_number<T: Number>(function: TypeId, _: T) -> Option<Operator> {
    match function {
        _ if function == sum::<T>.type_id() => Some(Operator::Sum),
        _ if function == product::<T>.type_id() => Some(Operator::Prod),
        _ if function == min::<T>.type_id() => Some(Operator::Min),
        _ if function == max::<T>.type_id() => Some(Operator::Max),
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
