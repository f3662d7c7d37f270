//! The arrays and views of `ndarray` as buffers. Their items travel in row-major order, however they lie in memory.

use datatype::Buffer;
use ndarray::{ArrayBase, DataMut, Dimension};

use super::Data;
use super::buffers::{RecvBuf, SendBuf};
use super::memory::{buffer_of, strided_buffer};

/// # Safety
/// `first` is the array's pointer. The rest is as for `buffer_of`.
unsafe fn buffer<T: Data, S: ndarray::Data<Elem = T>, D: Dimension>(
    first: *const T,
    array: &ArrayBase<S, D>,
) -> Buffer {
    // SAFETY: passed on to the caller; the axes are those of the array.
    unsafe {
        match array.is_standard_layout() {
            true => buffer_of(first, array.len()),
            false => {
                strided_buffer(first, array.shape().iter().copied().zip(array.strides().iter().copied()))
            }
        }
    }
}

// SAFETY: the buffer is the items, which no kind of array keeps inside itself.
unsafe impl<T: Data, S: ndarray::Data<Elem = T>, D: Dimension> SendBuf for ArrayBase<S, D> {
    const INDIRECT: bool = true;

    unsafe fn readable(&self) -> Buffer {
        // SAFETY: passed on to the caller.
        unsafe { buffer(self.as_ptr(), self) }
    }
}

// SAFETY: `as_mut_ptr` first gives a shared array items of its own.
unsafe impl<T: Data, S: DataMut<Elem = T>, D: Dimension> RecvBuf for ArrayBase<S, D> {
    const HAS_BOOLS: bool = T::SHAPE.has_bools;

    unsafe fn writable(&mut self) -> Buffer {
        // SAFETY: passed on to the caller.
        unsafe { buffer(self.as_mut_ptr(), self) }
    }

    fn mend(&mut self) {
        if Self::HAS_BOOLS {
            self.map_inplace(T::mend);
        }
    }
}
