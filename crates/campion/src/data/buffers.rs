//! What a message can be sent from and received into.

use datatype::Buffer;

/// What can be sent: [`trait@Data`], slices and vectors of it, text, and references, `Box`es and `Arc`s of
/// those. A tuple of them is one message, with its parts end to end and no copy made first.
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
    note = "send `Data`, slices, vectors, text or tuples of those, or use the `serde` feature"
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
/// tuple of them takes one message, part after part.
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
    note = "any bits must be valid for it: use `Data`, or slices, vectors or tuples of that"
)]
pub unsafe trait RecvBuf: SendBuf {
    /// # Safety
    /// The result is used only while the bytes are alive, in place and otherwise untouched.
    #[doc(hidden)]
    unsafe fn writable(&mut self) -> Buffer;
}
