//! The integers and floats as [`Data`], with the kernels that reduce them.

use std::any::TypeId;

use datatype::{Operator, Primitive};

use crate::data::{Data, Shape};
use crate::op;

macro_rules! numbers {
    ($operator:path: $($number:ident $primitive:ident),*) => {$(
        // SAFETY: any bits are a number, and the primitive is as wide.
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
