//! A rank that may be missing, as at the edge of a grid.

use crate::Status;

/// An end of [`sendrecv`](crate::Comm::sendrecv): a rank, or an `Option` of one, such as
/// [`Grid::shifted`](crate::Grid::shifted) gives. Nothing goes to or comes from `None`.
///
/// ```
/// # let world = campion::launch(3)?;
/// let line = world.grid([0], [false])?;
/// let mut before = 99usize;
/// let status = line.sendrecv(line.rank(), line.shifted([1]), &mut before, line.shifted([-1]), 0)?;
/// assert_eq!((before, status.is_some()), [(99, false), (0, true), (1, true)][line.rank()]);
/// # Ok::<(), campion::Error>(())
/// ```
#[diagnostic::on_unimplemented(message = "a rank is a `usize` or an `Option<usize>`, not `{Self}`")]
pub trait Neighbour: Copy {
    /// What a receive from it gives: a [`Status`], or an `Option` of one.
    type Status;

    #[doc(hidden)]
    fn rank_if_any(self) -> Option<usize>;

    #[doc(hidden)]
    fn status(status: Option<Status>) -> Self::Status;
}

impl Neighbour for usize {
    type Status = Status;

    #[inline(always)]
    fn rank_if_any(self) -> Option<usize> {
        Some(self)
    }

    #[inline(always)]
    fn status(status: Option<Status>) -> Status {
        status.expect("a receive from a rank has a status")
    }
}

impl Neighbour for Option<usize> {
    type Status = Option<Status>;

    #[inline(always)]
    fn rank_if_any(self) -> Self {
        self
    }

    #[inline(always)]
    fn status(status: Option<Status>) -> Option<Status> {
        status
    }
}
