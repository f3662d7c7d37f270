//! The datatype constructors. Each checks and records its arguments, and `build` makes the type map.

use super::Type;
use super::definition::Definition;
use crate::prelude::*;
use std::sync::atomic::Ordering::Relaxed;

/// The two forms of a constructor. They differ only in how the type is later decoded.
macro_rules! constructors {
    ($(fn $small:ident, fn $large:ident($($name:ident: $type:ty),*) = $combiner:ident, |$call:ident| $body:block)*) => {$(
        pub fn $small($($name: $type,)* newtype: Out) -> Result {
            let $call = Definition::new(ABI.$combiner, false);
            newtype.give($body?.handle())
        }

        pub fn $large($($name: $type,)* newtype: Out) -> Result {
            let $call = Definition::new(ABI.$combiner, true);
            newtype.give($body?.handle())
        }
    )*};
}

constructors! {
    fn MPI_Type_contiguous, fn MPI_Type_contiguous_c(count: usize, old: Ref<Type>)
    = MPI_COMBINER_CONTIGUOUS, |call| {
        call.counts(&[count]).define(&[old])
    }

    fn MPI_Type_vector, fn MPI_Type_vector_c(count: usize, block: i64, stride: isize, old: Ref<Type>)
    = MPI_COMBINER_VECTOR, |call| {
        call.counts(&[count, length("blocklength", block)?]).counts(&[stride]).define(&[old])
    }

    fn MPI_Type_create_hvector,
    fn MPI_Type_create_hvector_c(count: usize, block: i64, stride: isize, old: Ref<Type>)
    = MPI_COMBINER_HVECTOR, |call| {
        call.counts(&[count, length("blocklength", block)?]).addresses(&[stride]).define(&[old])
    }

    fn MPI_Type_indexed, fn MPI_Type_indexed_c(count: usize, blocks: Array, places: Array, old: Ref<Type>)
    = MPI_COMBINER_INDEXED, |call| {
        call.counts(&[count]).counts(&lengths(blocks, count)?).counts(&places.read::<i64>(count)?).define(&[old])
    }

    fn MPI_Type_create_hindexed,
    fn MPI_Type_create_hindexed_c(count: usize, blocks: Array, places: Array, old: Ref<Type>)
    = MPI_COMBINER_HINDEXED, |call| {
        call.counts(&[count]).counts(&lengths(blocks, count)?).addresses(&places.read(count)?).define(&[old])
    }

    fn MPI_Type_create_indexed_block,
    fn MPI_Type_create_indexed_block_c(count: usize, block: i64, places: Array, old: Ref<Type>)
    = MPI_COMBINER_INDEXED_BLOCK, |call| {
        call.counts(&[count, length("blocklength", block)?]).counts(&places.read::<i64>(count)?).define(&[old])
    }

    fn MPI_Type_create_hindexed_block,
    fn MPI_Type_create_hindexed_block_c(count: usize, block: i64, places: Array, old: Ref<Type>)
    = MPI_COMBINER_HINDEXED_BLOCK, |call| {
        call.counts(&[count, length("blocklength", block)?]).addresses(&places.read(count)?).define(&[old])
    }

    fn MPI_Type_create_struct,
    fn MPI_Type_create_struct_c(count: usize, blocks: Array, places: Array, types: Array)
    = MPI_COMBINER_STRUCT, |call| {
        let call = call.counts(&[count]).counts(&lengths(blocks, count)?);
        call.addresses(&places.read(count)?).define(&types.objects(count)?)
    }

    fn MPI_Type_create_resized, fn MPI_Type_create_resized_c(old: Ref<Type>, lb: isize, extent: isize)
    = MPI_COMBINER_RESIZED, |call| {
        call.addresses(&[lb, extent]).define(&[old])
    }

    fn MPI_Type_create_subarray,
    fn MPI_Type_create_subarray_c(
        ndims: c_int, sizes: Array, subsizes: Array, starts: Array, order: c_int, old: Ref<Type>
    ) = MPI_COMBINER_SUBARRAY, |call| {
        let axes = dimensions(ndims)?;
        let call = call.integers(&[ndims]).counts(&lengths(sizes, axes)?).counts(&lengths(subsizes, axes)?);
        call.counts(&lengths(starts, axes)?).integers(&[order]).define(&[old])
    }

    fn MPI_Type_create_darray,
    fn MPI_Type_create_darray_c(
        size: c_int, rank: c_int, ndims: c_int, gsizes: Array, distribs: Array, dargs: Array, psizes: Array,
        order: c_int, old: Ref<Type>
    ) = MPI_COMBINER_DARRAY, |call| {
        let axes = dimensions(ndims)?;
        check_grid(size, rank, &lengths(psizes, axes)?)?;
        let call = call.integers(&[size, rank, ndims]).counts(&lengths(gsizes, axes)?);
        let call = call.integers(&distribs.read(axes)?).integers(&dargs.read(axes)?);
        call.integers(&psizes.read(axes)?).integers(&[order]).define(&[old])
    }
}

pub fn MPI_Type_dup(old: Ref<Type>, newtype: Out) -> Result {
    let new = Definition::new(ABI.MPI_COMBINER_DUP, false).define(&[old])?;
    if old.is_committed.load(Relaxed) {
        new.commit();
    }
    newtype.set(new.handle());
    old.attributes.copy_to(old.handle(), &new.attributes).inspect_err(|_| {
        // The failure to copy is the one to report.
        let _ = new.attributes.clear(new.handle());
        new.free(newtype);
    })
}

fn length(name: &str, value: i64) -> Result<usize> {
    usize::try_from(value).map_err(|_| Error::argument(Class::Arg, name, value, "it cannot be negative"))
}

fn lengths(array: Array, count: usize) -> Result<Vec<usize>> {
    let checked = |(at, value): (usize, i64)| {
        usize::try_from(value).or_else(|_| length(&format!("{}[{at}]", array.name()), value))
    };
    array.slice(count)?.iter().map(Out::get).enumerate().map(checked).collect()
}

fn dimensions(ndims: c_int) -> Result<usize> {
    if ndims < 1 {
        fail!(Arg, "ndims is {ndims}; an array has at least one dimension");
    }
    Ok(ndims as usize)
}

fn check_grid(size: c_int, rank: c_int, grid: &[usize]) -> Result {
    if !(0..size).contains(&rank) {
        fail!(Arg, "rank is {rank}, but size is {size}");
    }
    if grid.iter().try_fold(1usize, |total, &along| total.checked_mul(along)) != Some(size as usize) {
        fail!(Arg, "array_of_psizes is {grid:?}, whose product must be size, {size}");
    }
    Ok(())
}
