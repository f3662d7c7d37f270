//! Numbers and `bool` as [`Data`], with the kernels that reduce them.

use std::any::TypeId;

use datatype::{Operator, Primitive};

use crate::data::{Data, Shape};
use crate::op;

macro_rules! numbers {
    ($operator:path: $($number:ident $primitive:ident),*) => {$(
        // SAFETY: the primitive is as wide, and any bits are valid but for `bool`, which its shape shows.
        unsafe impl Data for $number {
            const SHAPE: Shape = Shape::primitive::<Self>(Primitive::$primitive);

            #[inline]
            fn operator(function: TypeId) -> Option<Operator> {
                $operator(function, Self::default())
            }
        }
        crate::__buffers_of_one!([] $number,);
    )*};
}

numbers!(op::for_integer: i8 Int8, i16 Int16, i32 Int32, i64 Int64, i128 Integer16, isize Long);

numbers!(op::for_integer: u8 Uint8, u16 Uint16, u32 Uint32, u64 Uint64, u128 Uint128, usize UnsignedLong);

numbers!(op::for_number: f32 Float, f64 Double);

numbers!(op::for_bool: bool Bool);

#[cfg(feature = "num-complex")]
use num_complex::{Complex32, Complex64};
#[cfg(feature = "num-complex")]
numbers!(op::for_arithmetic: Complex32 FloatComplex, Complex64 DoubleComplex);
