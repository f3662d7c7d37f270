//! Which types can be sent, and where their bytes are.

#[cfg(feature = "ndarray")]
mod arrays;
mod buffers;
mod columns;
mod containers;
mod memory;
mod shape;

use std::any::TypeId;

pub use buffers::{RecvBuf, SendBuf};
pub use columns::{Column, ColumnMut, column, column_mut, columns_mut};
pub(crate) use containers::for_tuples;
use datatype::Operator;
pub use memory::{buffer_of, datatype_of, elements_of, mend, unpacked};
pub use shape::Shape;

/// A plain value that can be sent and received: an integer, a float, a `bool`, an array or a tuple of `Data`, or a
/// struct that derives it. The feature `num-complex` adds `Complex32` and `Complex64`.
///
/// A struct travels as its fields in declared order, without padding, so it matches a struct datatype in C.
///
/// ```
/// #[derive(Clone, Copy, Debug, PartialEq, campion::Data)]
/// struct Particle { kind: u8, position: [f64; 3] }
///
/// # let world = campion::init()?;
/// let particle = Particle { kind: 1, position: [0.5; 3] };
/// world.send(particle, 0, 0)?;
/// assert_eq!(world.recv::<Particle>(0, 0)?.0, particle);
/// # Ok::<(), campion::Error>(())
/// ```
///
/// A sender can put any bits in a message. A `bool` is true for any byte but 0, as in C. Other types with invalid
/// bit patterns cannot be received into,
///
/// ```compile_fail,E0277
/// # fn f(world: &campion::Comm) {
/// world.recv_into(&mut 'x', 0, 0);
/// # }
/// ```
///
/// and neither can structs that hold them:
///
/// ```compile_fail,E0277
/// #[derive(Clone, Copy, campion::Data)]
/// struct Key { letter: char }
/// ```
///
/// # Safety
/// Only the derive macro implements it. Other ranks choose the values of private fields too, so do not
/// derive it for a type whose unsafe code relies on them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data",
    note = "use numbers, `bool`, arrays, tuples and structs with `#[derive(campion::Data)]`; `Complex` needs the `num-complex` feature",
    note = "for vectors use the calls that end in `_slice`, `_vec` or `_vecs`, and for anything else the `serde` feature"
)]
pub unsafe trait Data: SendBuf + RecvBuf + Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const SHAPE: Shape;

    /// The kernel that does what a function of [`op`] does.
    #[doc(hidden)]
    #[inline]
    fn operator(_function: TypeId) -> Option<Operator> {
        None
    }
}

pub fn zeroed<T: Data>() -> T {
    // SAFETY: zero is valid for numbers and for `bool`.
    unsafe { std::mem::zeroed() }
}

/// Gives the `result` of an operation that has written to `into`, and has ended well or not.
#[inline(always)]
pub fn mended<R>(result: R, into: &mut (impl RecvBuf + ?Sized)) -> R {
    into.mend();
    result
}

/// How many whole items `bytes` of a message hold, if nothing is left over.
pub fn count_in<T: Data>(bytes: usize) -> Option<usize> {
    let count = bytes.checked_div(T::SHAPE.packed).unwrap_or(0);
    (count * T::SHAPE.packed == bytes).then_some(count)
}
