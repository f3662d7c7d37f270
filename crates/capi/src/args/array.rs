//! An array of integers or handles, of either width.

use super::{Argument, Out, Scalar, arguments, not_null};
use crate::Result;
use crate::errors::fail;
use crate::handles::{Object, Ref};

/// An address, and whether its elements have 64 bits.
pub struct RawArray(pub usize, pub bool);

/// An array whose length the body knows. It may be null until elements are asked for.
#[derive(Clone, Copy)]
pub struct Array {
    first: Out,
    name: &'static str,
}

arguments! {
    RawArray => Array, |raw, name| Ok(Array { first: Out { address: raw.0, is_wide: raw.1 }, name });
}

impl Array {
    /// For comparing with `ABI.MPI_UNWEIGHTED` and the like.
    pub fn address(self) -> usize {
        self.first.address
    }

    pub fn is_wide(self) -> bool {
        self.first.is_wide
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// The first `len` elements, in place.
    #[inline]
    pub fn slice(self, len: usize) -> Result<Slice> {
        if len > 0 {
            not_null(self.first.address, self.name)?;
        }
        Ok(Slice { first: self.first, len })
    }

    pub fn read<T: Scalar>(self, len: usize) -> Result<Vec<T>> {
        Ok(self.slice(len)?.iter().map(Out::get).collect())
    }

    pub fn write<T: Scalar>(self, values: &[T]) -> Result {
        self.slice(values.len())?.iter().zip(values).for_each(|(element, value)| element.set(*value));
        Ok(())
    }

    /// Reads counts, and refuses a negative one with `MPI_ERR_COUNT`.
    #[inline]
    pub fn checked_counts(self, len: usize) -> Result<impl Iterator<Item = usize>> {
        let counts = self.slice(len)?.iter().map(Out::get::<i64>);
        if let Some((at, count)) = counts.clone().enumerate().find(|&(_, count)| count < 0) {
            fail!(Count, "{}[{at}] is {count}; it cannot be negative", self.name);
        }
        Ok(counts.map(|count| count as usize))
    }

    pub fn counts(self, len: usize) -> Result<Vec<usize>> {
        Ok(self.checked_counts(len)?.collect())
    }

    /// Looks up the handle at `index`.
    pub fn object<T: Object>(self, index: usize) -> Result<Ref<T>> {
        let handle = self.slice(index + 1)?.at(index).get();
        Ref::existing(handle).map_or_else(|| Ref::find(handle, &format!("{}[{index}]", self.name)), Ok)
    }

    pub fn objects<T: Object>(self, len: usize) -> Result<Vec<Ref<T>>> {
        (0..len).map(|index| self.object(index)).collect()
    }
}

/// Elements of the user's array, to be read and written in place.
#[derive(Clone, Copy)]
pub struct Slice {
    first: Out,
    len: usize,
}

impl Slice {
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The same, for a caller that knows its width and wants the compiler to.
    #[inline(always)]
    pub fn of_width(self, is_wide: bool) -> Self {
        debug_assert_eq!(is_wide, self.first.is_wide);
        Self { first: Out { is_wide, ..self.first }, ..self }
    }

    #[inline]
    pub fn at(self, index: usize) -> Out {
        assert!(index < self.len);
        Out { address: self.first.address + index * if self.first.is_wide { 8 } else { 4 }, ..self.first }
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Out> + DoubleEndedIterator + Clone {
        (0..self.len).map(move |index| self.at(index))
    }
}

/// One output as an array of one, so that a call on one request can share the code for many.
impl From<Out> for Slice {
    #[inline]
    fn from(first: Out) -> Self {
        Self { first, len: 1 }
    }
}
