//! Sizes, bounds, addresses and the counts in a status.

use super::Type;
use crate::prelude::*;

pub fn MPI_Type_size(datatype: Ref<Type>, size: Out) -> Result {
    size.give(datatype.map.size())
}

pub fn MPI_Type_get_extent(datatype: Ref<Type>, lb: Out, extent: Out) -> Result {
    lb.set(datatype.map.lb());
    extent.give(datatype.map.extent())
}

pub fn MPI_Type_get_true_extent(datatype: Ref<Type>, true_lb: Out, true_extent: Out) -> Result {
    true_lb.set(datatype.map.true_lb());
    true_extent.give(datatype.map.true_extent())
}

pub fn MPI_Type_extent(datatype: Ref<Type>, extent: Out) -> Result {
    extent.give(datatype.map.extent())
}

pub fn MPI_Type_lb(datatype: Ref<Type>, displacement: Out) -> Result {
    displacement.give(datatype.map.lb())
}

pub fn MPI_Type_ub(datatype: Ref<Type>, displacement: Out) -> Result {
    displacement.give(datatype.map.ub())
}

pub fn MPI_Get_address(location: Address, address: Out) -> Result {
    address.give(location.start()?)
}

fn give_or_undefined(count: Out, value: Option<usize>) -> Result {
    count.give(value.map_or(ABI.MPI_UNDEFINED.into(), |value| value as i64))
}

pub fn MPI_Get_count(status: Status, datatype: Ref<Type>, count: Out) -> Result {
    let (bytes, size) = (status.bytes(), datatype.map.size());
    give_or_undefined(count, bytes.is_multiple_of(size).then(|| bytes / size.max(1)))
}

pub fn MPI_Get_elements(status: Status, datatype: Ref<Type>, count: Out) -> Result {
    give_or_undefined(count, datatype.map.elements_in(status.bytes()))
}

pub fn MPI_Status_set_elements(status: Status, datatype: Ref<Type>, count: usize) -> Result {
    let Some(bytes) = datatype.map.bytes_of_elements(count) else {
        fail!(Count, "count is {count}, which is more elements than any number of this datatype holds");
    };
    status.set_size(bytes, status.is_cancelled());
    Ok(())
}
