//! From a constructor's recorded arguments to a type map.

use super::Type;
use super::definition::{Definition, Original};
use crate::prelude::*;
use datatype::{Datatype, Distribution, MAX_DEPTH, Order, Primitive};
use std::iter::zip;

fn sizes(values: &[isize]) -> Vec<usize> {
    values.iter().map(|value| *value as usize).collect()
}

/// Lengths followed by as many displacements, as pairs.
fn blocks(lists: &[isize]) -> impl Iterator<Item = (usize, isize)> {
    let (lengths, places) = lists.split_at(lists.len() / 2);
    zip(lengths, places).map(|(len, at)| (*len as usize, *at))
}

impl Definition {
    /// What the constructor makes of `old`, one type for each that it was given.
    pub(super) fn build(&self, old: &[&Datatype]) -> Result<Datatype> {
        let wide = self.addresses.iter().chain(&self.large_counts).map(|value| *value as isize);
        let mut all: Vec<_> = self.integers.iter().map(|value| *value as isize).chain(wide).collect();
        let is = |combiner| self.combiner == combiner;
        // The large forms of the array constructors keep their counts after all their integers.
        if is(ABI.MPI_COMBINER_SUBARRAY) || is(ABI.MPI_COMBINER_DARRAY) {
            all[if is(ABI.MPI_COMBINER_DARRAY) { 3 } else { 1 }..].rotate_right(self.large_counts.len());
        }
        Ok(match all[..] {
            [count] if is(ABI.MPI_COMBINER_CONTIGUOUS) => old[0].contiguous(count as usize)?,
            [lb, extent] if is(ABI.MPI_COMBINER_RESIZED) => old[0].resized(lb, extent)?,
            [count, block, stride] if is(ABI.MPI_COMBINER_VECTOR) => {
                old[0].vector(count as usize, block as usize, stride)?
            }
            [count, block, stride] if is(ABI.MPI_COMBINER_HVECTOR) => {
                old[0].hvector(count as usize, block as usize, stride)?
            }
            [_, ref lists @ ..] if is(ABI.MPI_COMBINER_INDEXED) => old[0].indexed(blocks(lists))?,
            [_, ref lists @ ..] if is(ABI.MPI_COMBINER_HINDEXED) => old[0].hindexed(blocks(lists))?,
            [_, block, ref places @ ..] if is(ABI.MPI_COMBINER_INDEXED_BLOCK) => {
                old[0].indexed_block(block as usize, places.iter().copied())?
            }
            [_, block, ref places @ ..] if is(ABI.MPI_COMBINER_HINDEXED_BLOCK) => {
                old[0].hindexed_block(block as usize, places.iter().copied())?
            }
            [_, ref lists @ ..] if is(ABI.MPI_COMBINER_STRUCT) => {
                Datatype::structure(zip(blocks(lists), old).map(|((len, at), old)| (len, at, *old)))?
            }
            [axes, ref lists @ .., order] if is(ABI.MPI_COMBINER_SUBARRAY) => {
                let lists: Vec<_> = lists.chunks(axes as usize).map(sizes).collect();
                old[0].subarray(&lists[0], &lists[1], &lists[2], order_of(order as c_int)?)?
            }
            [_, rank, axes, ref lists @ .., order] if is(ABI.MPI_COMBINER_DARRAY) => {
                let lists: Vec<_> = lists.chunks(axes as usize).collect();
                let way = |axis| distribution(axis, lists[1][axis] as c_int, lists[2][axis] as c_int);
                let ways = (0..axes as usize).map(way).collect::<Result<Vec<_>>>()?;
                old[0].darray(
                    rank as usize,
                    &sizes(lists[0]),
                    &ways,
                    &sizes(lists[3]),
                    order_of(order as c_int)?,
                )?
            }
            _ => old[0].dup(),
        })
    }
}

/// How many bytes a predefined type takes in a file.
pub type FileExtent<'a> = &'a dyn Fn(Ref<Type>) -> Result<usize>;

impl Original {
    /// The type as it lies in a file where predefined types have other extents. Displacements that
    /// were given in items scale, and those given in bytes do not.
    pub fn in_file(&self, extent: FileExtent) -> Result<Datatype> {
        self.rebuild(extent, 0)
    }

    fn rebuild(&self, extent: FileExtent, depth: usize) -> Result<Datatype> {
        match self {
            Self::Predefined(handle) => {
                let predefined = Ref::<Type>::find(*handle, "datatype")?;
                match extent(predefined)? {
                    0 => Ok(predefined.map.clone()),
                    bytes => Ok(Datatype::from(Primitive::Byte).contiguous(bytes)?),
                }
            }
            Self::Derived(..) if depth > MAX_DEPTH => Err(datatype::Error::TooDeep.into()),
            Self::Derived(_, definition) => {
                let old = definition.datatypes.iter().map(|old| old.rebuild(extent, depth + 1));
                definition.build(&old.collect::<Result<Vec<_>>>()?.iter().collect::<Vec<_>>())
            }
        }
    }
}

fn order_of(order: c_int) -> Result<Order> {
    match order {
        _ if order == ABI.MPI_ORDER_C => Ok(Order::C),
        _ if order == ABI.MPI_ORDER_FORTRAN => Ok(Order::Fortran),
        _ => fail!(Arg, "order is {order}; it must be MPI_ORDER_C or MPI_ORDER_FORTRAN"),
    }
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
