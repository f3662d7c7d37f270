//! The datatype constructors.

use super::Type;
use super::definition::Definition;
use crate::prelude::*;
use datatype::{Datatype, Distribution, Order};
use std::iter::zip;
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
    fn MPI_Type_contiguous, fn MPI_Type_contiguous_c(count: usize, old: Ref<Type>) = MPI_COMBINER_CONTIGUOUS, |call| {
        call.counts(&[count]).define(&[old], old.map.contiguous(count)?)
    }

    fn MPI_Type_vector, fn MPI_Type_vector_c(count: usize, block: i64, stride: isize, old: Ref<Type>)
    = MPI_COMBINER_VECTOR, |call| {
        let block = length("blocklength", block)?;
        call.counts(&[count, block]).counts(&[stride]).define(&[old], old.map.vector(count, block, stride)?)
    }

    fn MPI_Type_create_hvector, fn MPI_Type_create_hvector_c(count: usize, block: i64, stride: isize, old: Ref<Type>)
    = MPI_COMBINER_HVECTOR, |call| {
        let block = length("blocklength", block)?;
        call.counts(&[count, block]).addresses(&[stride]).define(&[old], old.map.hvector(count, block, stride)?)
    }

    fn MPI_Type_indexed, fn MPI_Type_indexed_c(count: usize, blocks: Array, places: Array, old: Ref<Type>)
    = MPI_COMBINER_INDEXED, |call| {
        let (blocks, places) = (lengths(blocks, count)?, places.read(count)?);
        call.counts(&[count]).counts(&blocks).counts(&places).define(&[old], old.map.indexed(zip(blocks, places))?)
    }

    fn MPI_Type_create_hindexed, fn MPI_Type_create_hindexed_c(count: usize, blocks: Array, places: Array, old: Ref<Type>)
    = MPI_COMBINER_HINDEXED, |call| {
        let (blocks, places) = (lengths(blocks, count)?, places.read(count)?);
        let call = call.counts(&[count]).counts(&blocks).addresses(&places);
        call.define(&[old], old.map.hindexed(zip(blocks, places))?)
    }

    fn MPI_Type_create_indexed_block,
    fn MPI_Type_create_indexed_block_c(count: usize, block: i64, places: Array, old: Ref<Type>)
    = MPI_COMBINER_INDEXED_BLOCK, |call| {
        let (block, places) = (length("blocklength", block)?, places.read(count)?);
        call.counts(&[count, block]).counts(&places).define(&[old], old.map.indexed_block(block, places)?)
    }

    fn MPI_Type_create_hindexed_block,
    fn MPI_Type_create_hindexed_block_c(count: usize, block: i64, places: Array, old: Ref<Type>)
    = MPI_COMBINER_HINDEXED_BLOCK, |call| {
        let (block, places) = (length("blocklength", block)?, places.read(count)?);
        call.counts(&[count, block]).addresses(&places).define(&[old], old.map.hindexed_block(block, places)?)
    }

    fn MPI_Type_create_struct, fn MPI_Type_create_struct_c(count: usize, blocks: Array, places: Array, types: Array)
    = MPI_COMBINER_STRUCT, |call| {
        let (blocks, places, types) = (lengths(blocks, count)?, places.read(count)?, types.objects::<Type>(count)?);
        let map = Datatype::structure((0..count).map(|at| (blocks[at], places[at], &types[at].map)))?;
        call.counts(&[count]).counts(&blocks).addresses(&places).define(&types, map)
    }

    fn MPI_Type_create_resized, fn MPI_Type_create_resized_c(old: Ref<Type>, lb: isize, extent: isize)
    = MPI_COMBINER_RESIZED, |call| {
        call.addresses(&[lb, extent]).define(&[old], old.map.resized(lb, extent)?)
    }

    fn MPI_Type_create_subarray,
    fn MPI_Type_create_subarray_c(ndims: c_int, sizes: Array, subsizes: Array, starts: Array, order: c_int, old: Ref<Type>)
    = MPI_COMBINER_SUBARRAY, |call| {
        let axes = dimensions(ndims)?;
        let (sizes, subsizes, starts) = (lengths(sizes, axes)?, lengths(subsizes, axes)?, lengths(starts, axes)?);
        let map = old.map.subarray(&sizes, &subsizes, &starts, order_of(order)?)?;
        call.integers(&[ndims]).counts(&sizes).counts(&subsizes).counts(&starts).integers(&[order]).define(&[old], map)
    }

    fn MPI_Type_create_darray,
    fn MPI_Type_create_darray_c(
        size: c_int, rank: c_int, ndims: c_int, gsizes: Array, distribs: Array, dargs: Array, psizes: Array,
        order: c_int, old: Ref<Type>
    ) = MPI_COMBINER_DARRAY, |call| {
        let axes = dimensions(ndims)?;
        let (gsizes, grid) = (lengths(gsizes, axes)?, lengths(psizes, axes)?);
        let (distribs, dargs) = (distribs.read(axes)?, dargs.read(axes)?);
        check_grid(size, rank, &grid)?;
        let ways = (0..axes).map(|axis| distribution(axis, distribs[axis], dargs[axis])).collect::<Result<Vec<_>>>()?;
        let map = old.map.darray(rank as usize, &gsizes, &ways, &grid, order_of(order)?)?;
        let call = call.integers(&[size, rank, ndims]).counts(&gsizes).integers(&distribs).integers(&dargs);
        call.integers(&psizes.read(axes)?).integers(&[order]).define(&[old], map)
    }
}

pub fn MPI_Type_dup(old: Ref<Type>, newtype: Out) -> Result {
    let new = Definition::new(ABI.MPI_COMBINER_DUP, false).define(&[old], old.map.dup())?;
    new.is_committed.store(old.is_committed.load(Relaxed), Relaxed);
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

fn order_of(order: c_int) -> Result<Order> {
    match order {
        _ if order == ABI.MPI_ORDER_C => Ok(Order::C),
        _ if order == ABI.MPI_ORDER_FORTRAN => Ok(Order::Fortran),
        _ => fail!(Arg, "order is {order}; it must be MPI_ORDER_C or MPI_ORDER_FORTRAN"),
    }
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

fn distribution(axis: usize, distrib: c_int, darg: c_int) -> Result<Distribution> {
    let block = (darg != ABI.MPI_DISTRIBUTE_DFLT_DARG).then_some(darg as usize);
    match distrib {
        _ if distrib == ABI.MPI_DISTRIBUTE_NONE => Ok(Distribution::None),
        _ if block.is_some() && darg < 1 => {
            fail!(Arg, "array_of_dargs[{axis}] is {darg}; it must be positive or MPI_DISTRIBUTE_DFLT_DARG")
        }
        _ if distrib == ABI.MPI_DISTRIBUTE_BLOCK => Ok(Distribution::Block(block)),
        _ if distrib == ABI.MPI_DISTRIBUTE_CYCLIC => Ok(Distribution::Cyclic(block)),
        _ => fail!(
            Arg,
            "array_of_distribs[{axis}] is {distrib}, which is none of the MPI_DISTRIBUTE constants"
        ),
    }
}
