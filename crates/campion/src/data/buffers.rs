//! What a message can be sent from and received into.

use datatype::Buffer;

/// What can be sent: [`trait@Data`], slices and vectors of it, text, and references, `Box`es and `Arc`s of
/// those. A tuple of them is one message, with its parts end to end. So are a [`Column`](crate::Column) and, with
/// that feature, any array or view of `ndarray`, in row-major order and without its shape.
///
/// ```
/// # let world = campion::init()?;
/// let samples = vec![0.5f32; 100];
/// world.send((7u32, &samples[..10]), 0, 0)?;
/// assert_eq!(world.probe(0, 0)?.bytes, 4 + 10 * 4);
/// # Ok::<(), campion::Error>(())
/// ```
///
/// # Safety
/// Only this crate and its derive macro implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent",
    note = "send `Data`, slices, vectors, text or tuples of those; arrays need the `ndarray` feature, and anything else `serde`"
)]
pub unsafe trait SendBuf {
    /// Whether the bytes stay where they are when the value is moved.
    #[doc(hidden)]
    const INDIRECT: bool;

    /// # Safety
    /// The result is only read, and only while the bytes are alive, in place and unchanged.
    #[doc(hidden)]
    unsafe fn readable(&self) -> Buffer;

    /// The two parts of a pair, which can be sent without being joined.
    ///
    /// # Safety
    /// As for `readable`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn pair(&self) -> Option<(Buffer, Buffer)> {
        None
    }
}

/// What can be received into: [`trait@Data`], slices and vectors of it, and `&mut`s and `Box`es of those. A
/// tuple of them takes one message, part after part. So does a [`ColumnMut`](crate::ColumnMut), or a mutable
/// array or view of `ndarray`.
///
/// A vector is filled up to its length, and never resized; see [`Comm::recv_vec`](crate::Comm::recv_vec).
///
/// ```
/// # let world = campion::init()?;
/// world.send([7u32, 1, 2], 0, 0)?;
/// let (mut id, mut rest) = (0u32, vec![0u32; 2]);
/// world.recv_into(&mut (&mut id, &mut rest), 0, 0)?;
/// assert_eq!((id, rest), (7, vec![1, 2]));
/// # Ok::<(), campion::Error>(())
/// ```
///
/// # Safety
/// Only this crate and its derive macro implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be received into",
    note = "use `Data`, or slices, vectors or tuples of that; arrays need the `ndarray` feature, and anything else `serde`"
)]
pub unsafe trait RecvBuf: SendBuf {
    /// Whether `mend` does anything.
    #[doc(hidden)]
    const HAS_BOOLS: bool;

    /// # Safety
    /// The result is used only while the bytes are alive, in place and otherwise untouched. `mend` is called before
    /// they are read again, even after an error.
    #[doc(hidden)]
    unsafe fn writable(&mut self) -> Buffer;

    /// Makes each `bool` valid, whatever byte has been written there.
    #[doc(hidden)]
    fn mend(&mut self);
}
