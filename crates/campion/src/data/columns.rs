//! Columns of a matrix that is stored row by row in a slice.

use std::marker::PhantomData;

use datatype::Buffer;

use super::Data;
use super::buffers::{RecvBuf, SendBuf};
use super::memory::{mend, strided_buffer};

/// A column to send, from [`column`](fn@column).
///
/// ```
/// let right: campion::Column<'_, u8> = campion::column(&[1, 2, 3, 4], 2, 1);
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Column<'a, T>(Spaced<T>, PhantomData<&'a [T]>);

/// A column to send or to receive into, from [`column_mut`] or [`columns_mut`].
///
/// ```
/// let mut matrix = [1, 2, 3, 4];
/// let right: campion::ColumnMut<'_, u8> = campion::column_mut(&mut matrix, 2, 1);
/// ```
#[derive(Debug)]
pub struct ColumnMut<'a, T>(Spaced<T>, PhantomData<&'a mut [T]>);

#[derive(Debug, Clone, Copy)]
struct Spaced<T> {
    first: *mut T,
    rows: usize,
    width: usize,
}

// SAFETY: it stands for references to `Data`, which is `Send` and `Sync`.
unsafe impl<T: Data> Send for Spaced<T> {}
// SAFETY: as above.
unsafe impl<T: Data> Sync for Spaced<T> {}

impl<T: Data> Spaced<T> {
    #[track_caller]
    fn new(matrix: *mut [T], width: usize, index: usize) -> Self {
        let len = matrix.len();
        assert!(index < width, "a matrix of width {width} has no column {index}");
        assert!(len.is_multiple_of(width), "{len} items do not make whole rows of {width}");
        Self { first: matrix.cast::<T>().wrapping_add(index), rows: len / width, width }
    }

    /// # Safety
    /// As for `strided_buffer`.
    unsafe fn buffer(&self) -> Buffer {
        // SAFETY: passed on to the caller; each row has the item.
        unsafe { strided_buffer(self.first, [(self.rows, self.width as isize)]) }
    }
}

/// Column `index` of a matrix whose rows have `width` items. It is sent from where it lies.
///
/// ```
/// # let world = campion::init()?;
/// world.send(campion::column(&[1, 2, 3, 4, 5, 6], 3, 1), 0, 0)?;
/// assert_eq!(world.recv_vec::<i32>(0, 0)?.0, [2, 5]);
/// # Ok::<(), campion::Error>(())
/// ```
///
/// # Panics
/// If there is no such column, or the last row is not whole.
#[track_caller]
pub fn column<T: Data>(matrix: &[T], width: usize, index: usize) -> Column<'_, T> {
    Column(Spaced::new(std::ptr::from_ref(matrix).cast_mut(), width, index), PhantomData)
}

/// As [`column`](fn@column), to receive into.
///
/// ```
/// # let world = campion::init()?;
/// let mut matrix = [0; 6];
/// world.send([7, 8], 0, 0)?;
/// world.recv_into(&mut campion::column_mut(&mut matrix, 3, 2), 0, 0)?;
/// assert_eq!(matrix, [0, 0, 7, 0, 0, 8]);
/// # Ok::<(), campion::Error>(())
/// ```
#[track_caller]
pub fn column_mut<T: Data>(matrix: &mut [T], width: usize, index: usize) -> ColumnMut<'_, T> {
    ColumnMut(Spaced::new(matrix, width, index), PhantomData)
}

/// Several columns of one matrix at once, as an exchange of halos needs. It panics if two are the same.
///
/// ```
/// # let world = campion::init()?;
/// let mut matrix = [0, 1, 2, 0, 3, 4];
/// let [mut halo, edge] = campion::columns_mut(&mut matrix, 3, [0, 2]);
/// world.sendrecv(edge, 0, &mut halo, 0, 0)?;
/// assert_eq!(matrix, [2, 1, 2, 4, 3, 4]);
/// # Ok::<(), campion::Error>(())
/// ```
#[track_caller]
pub fn columns_mut<T: Data, const N: usize>(
    matrix: &mut [T],
    width: usize,
    indices: [usize; N],
) -> [ColumnMut<'_, T>; N] {
    let are_distinct = (0..N).all(|at| !indices[..at].contains(&indices[at]));
    assert!(are_distinct, "the columns {indices:?} are not all different");
    let matrix = std::ptr::from_mut(matrix);
    indices.map(|index| ColumnMut(Spaced::new(matrix, width, index), PhantomData))
}

macro_rules! sent {
    ($($column:ident)*) => {$(
        // SAFETY: the buffer is what the column borrows.
        unsafe impl<T: Data> SendBuf for $column<'_, T> {
            const INDIRECT: bool = true;

            unsafe fn readable(&self) -> Buffer {
                // SAFETY: passed on to the caller.
                unsafe { self.0.buffer() }
            }
        }
    )*};
}

sent!(Column ColumnMut);

// SAFETY: only this column can reach its items.
unsafe impl<T: Data> RecvBuf for ColumnMut<'_, T> {
    const HAS_BOOLS: bool = T::SHAPE.has_bools;

    unsafe fn writable(&mut self) -> Buffer {
        // SAFETY: passed on to the caller.
        unsafe { self.0.buffer() }
    }

    fn mend(&mut self) {
        let Spaced { first, rows, width } = self.0;
        // SAFETY: as above.
        (0..rows).for_each(|row| unsafe { mend(first.wrapping_add(row * width), 1) });
    }
}
