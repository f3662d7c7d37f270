//! The calls that decode a datatype.

use super::Type;
use super::definition::Definition;
use crate::prelude::*;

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
