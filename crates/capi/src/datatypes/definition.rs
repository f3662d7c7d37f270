//! The call that made a datatype, kept so that a program can decode it.

use crate::prelude::*;
use datatype::Datatype;
use std::sync::Arc;

/// A datatype as it was when another was built on it. It outlives the handle.
#[derive(Clone)]
pub enum Original {
    Predefined(Handle),
    Derived(Datatype, Arc<Definition>),
}

/// A constructor's arguments, in the arrays and the order that `MPI_Type_get_contents` gives them.
pub struct Definition {
    pub(super) combiner: c_int,
    pub(super) is_large: bool,
    pub(super) integers: Vec<c_int>,
    pub(super) addresses: Vec<i64>,
    pub(super) large_counts: Vec<i64>,
    pub(super) datatypes: Vec<Original>,
}

impl Definition {
    pub(super) fn new(combiner: c_int, is_large: bool) -> Self {
        let (integers, addresses, large_counts, datatypes) = Default::default();
        Self { combiner, is_large, integers, addresses, large_counts, datatypes }
    }

    /// Arguments that are an `int` in both forms of the constructor.
    pub(super) fn integers(mut self, values: &[c_int]) -> Self {
        self.integers.extend(values);
        self
    }

    /// Arguments that are an `int`, or an `MPI_Count` in the large form.
    pub(super) fn counts(mut self, values: &[impl Scalar]) -> Self {
        match self.is_large {
            true => self.large_counts.extend(values.iter().map(|value| value.wide())),
            false => self.integers.extend(values.iter().map(|value| value.narrow())),
        }
        self
    }

    /// Arguments that are an `MPI_Aint`, or an `MPI_Count` in the large form.
    pub(super) fn addresses(mut self, values: &[isize]) -> Self {
        let array = if self.is_large { &mut self.large_counts } else { &mut self.addresses };
        array.extend(values.iter().map(|value| value.wide()));
        self
    }

    pub(super) fn is_predefined(&self) -> bool {
        [ABI.MPI_COMBINER_F90_INTEGER, ABI.MPI_COMBINER_F90_REAL, ABI.MPI_COMBINER_F90_COMPLEX]
            .contains(&self.combiner)
    }
}

/// A chain of types may be of any length, so it is taken apart without recursion.
impl Drop for Definition {
    fn drop(&mut self) {
        while let Some(original) = self.datatypes.pop() {
            if let Original::Derived(_, inner) = original
                && let Some(mut inner) = Arc::into_inner(inner)
            {
                self.datatypes.append(&mut inner.datatypes);
            }
        }
    }
}
