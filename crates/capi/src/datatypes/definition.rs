//! The call that made a datatype, kept so that a program can decode it.

use super::Type;
use crate::prelude::*;
use datatype::Datatype;
use std::sync::Arc;

/// A datatype as it was when another was built on it. It outlives the handle.
#[derive(Clone)]
pub enum Original {
    Predefined(Handle),
    Derived(Datatype, Arc<Definition>),
}

impl Original {
    pub fn of(datatype: Ref<Type>) -> Self {
        match &datatype.definition {
            Some(definition) if !definition.is_predefined() => {
                Self::Derived(datatype.map.clone(), definition.clone())
            }
            _ => Self::Predefined(datatype.handle()),
        }
    }

    /// A handle for it. That of a derived type is new and committed, and the user frees it.
    pub fn handle(&self) -> Result<Handle> {
        match self {
            Self::Predefined(handle) => Ok(*handle),
            Self::Derived(map, definition) => {
                Ok(Ref::new(Type::new(map.clone(), Some(definition.clone()), true))?.handle())
            }
        }
    }
}

/// A constructor's arguments, in the arrays and the order that `MPI_Type_get_contents` gives them.
pub struct Definition {
    pub(super) combiner: c_int,
    is_large: bool,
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

    /// Makes the datatype, which was built on `datatypes`.
    pub(super) fn define(mut self, datatypes: &[Ref<Type>]) -> Result<Ref<Type>> {
        let map = self.build(&datatypes.iter().map(|old| &old.map).collect::<Vec<_>>())?;
        self.datatypes = datatypes.iter().copied().map(Original::of).collect();
        Ref::new(Type::new(map, Some(Arc::new(self)), false))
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

fn refuse_large(datatype: Ref<Type>) -> Result {
    if datatype.definition.as_ref().is_some_and(|definition| definition.is_large) {
        fail!(
            Type,
            "datatype is {}, which has large counts; use the _c form of this call",
            datatype.handle()
        );
    }
    Ok(())
}

pub fn MPI_Type_get_envelope(
    datatype: Ref<Type>,
    integers: Out,
    addresses: Out,
    datatypes: Out,
    combiner: Out,
) -> Result {
    refuse_large(datatype)?;
    MPI_Type_get_envelope_c(datatype, integers, addresses, None, datatypes, combiner)
}

pub fn MPI_Type_get_envelope_c(
    datatype: Ref<Type>,
    integers: Out,
    addresses: Out,
    large_counts: Option<Out>,
    datatypes: Out,
    combiner: Out,
) -> Result {
    let named = Definition::new(ABI.MPI_COMBINER_NAMED, false);
    let definition = datatype.definition.as_deref().unwrap_or(&named);
    integers.set(definition.integers.len());
    addresses.set(definition.addresses.len());
    large_counts.inspect(|out| out.set(definition.large_counts.len()));
    datatypes.set(definition.datatypes.len());
    combiner.give(definition.combiner)
}

pub fn MPI_Type_get_contents(
    datatype: Ref<Type>,
    max_integers: i64,
    max_addresses: i64,
    max_datatypes: i64,
    integers: Array,
    addresses: Array,
    datatypes: Array,
) -> Result {
    refuse_large(datatype)?;
    // There are no large counts, so any array will do for them.
    MPI_Type_get_contents_c(
        datatype,
        max_integers,
        max_addresses,
        0,
        max_datatypes,
        integers,
        addresses,
        addresses,
        datatypes,
    )
}

pub fn MPI_Type_get_contents_c(
    datatype: Ref<Type>,
    max_integers: i64,
    max_addresses: i64,
    max_large_counts: i64,
    max_datatypes: i64,
    integers: Array,
    addresses: Array,
    large_counts: Array,
    datatypes: Array,
) -> Result {
    let Some(definition) = &datatype.definition else {
        fail!(Type, "datatype is {}, which is predefined and has no contents", datatype.map);
    };
    for (name, most, needed) in [
        ("max_integers", max_integers, definition.integers.len()),
        ("max_addresses", max_addresses, definition.addresses.len()),
        ("max_large_counts", max_large_counts, definition.large_counts.len()),
        ("max_datatypes", max_datatypes, definition.datatypes.len()),
    ] {
        if most < needed as i64 {
            fail!(Arg, "{name} is {most}, but the datatype has {needed}");
        }
    }
    integers.write(&definition.integers)?;
    addresses.write(&definition.addresses)?;
    large_counts.write(&definition.large_counts)?;
    let mut pairs = datatypes.slice(definition.datatypes.len())?.iter().zip(&definition.datatypes);
    pairs.try_for_each(|(out, original)| out.give(original.handle()?))
}
