//! Packing into and out of a user's bytes, natively or as `external32`.

use super::Type;
use crate::args::fortran_array::elements_in;
use crate::comm::Communicator;
use crate::prelude::*;
use datatype::{Buffer, Primitive};

/// The `len` bytes at `position` in a user's packed buffer of `size`.
fn window(base: Address, (name, size): (&str, usize), position: Out, len: usize) -> Result<Buffer> {
    let at = position.get::<i64>();
    let Some(left) = usize::try_from(at).ok().and_then(|at| size.checked_sub(at)) else {
        fail!(Arg, "position is {at}, but {name} is {size}");
    };
    if len > left {
        fail!(Truncate, "the data takes {len} bytes, but {name} is {size} and position is {at}");
    }
    if base.0 == 0 && len > 0 {
        fail!(Arg, "the packed buffer is a null pointer");
    }
    let byte = &Primitive::Byte.into();
    let window = match (len > 0).then(|| base.fortran_array()).flatten() {
        Some(array) => elements_in(&array.section(size, byte)?, at as isize, len, byte)?.buffer(),
        // SAFETY: the C caller passed `size` bytes.
        None => unsafe { Buffer::bytes(base.0.wrapping_add(at as usize) as *mut u8, len) },
    };
    position.set(at as usize + len);
    Ok(window)
}

/// The size of `count` items of `size` bytes each.
fn total(count: usize, size: usize) -> Result<usize> {
    match count.checked_mul(size).filter(|total| *total <= isize::MAX as usize) {
        Some(total) => Ok(total),
        None => fail!(Count, "count is {count}; so many bytes do not fit in 63 bits"),
    }
}

pub fn MPI_Pack(
    inbuf: Address,
    incount: usize,
    datatype: Ref<Type>,
    outbuf: Address,
    outsize: usize,
    position: Out,
    _comm: Ref<Communicator>,
) -> Result {
    let data = datatype.buffer(inbuf, incount)?;
    window(outbuf, ("outsize", outsize), position, data.len())?.copy_from(&data);
    Ok(())
}

pub fn MPI_Unpack(
    inbuf: Address,
    insize: usize,
    position: Out,
    outbuf: Address,
    outcount: usize,
    datatype: Ref<Type>,
    _comm: Ref<Communicator>,
) -> Result {
    let data = datatype.buffer(outbuf, outcount)?;
    data.copy_from(&window(inbuf, ("insize", insize), position, data.len())?);
    Ok(())
}

pub fn MPI_Pack_size(incount: usize, datatype: Ref<Type>, _comm: Ref<Communicator>, size: Out) -> Result {
    size.give(total(incount, datatype.map.size())?)
}

fn external_size(datarep: &str, count: usize, datatype: Ref<Type>) -> Result<usize> {
    if datarep != "external32" {
        fail!(UnsupportedDatarep, "datarep is {datarep:?}; it must be \"external32\"");
    }
    total(count, datatype.map.external_size())
}

pub fn MPI_Pack_external(
    datarep: String,
    inbuf: Address,
    incount: usize,
    datatype: Ref<Type>,
    outbuf: Address,
    outsize: usize,
    position: Out,
) -> Result {
    let (data, len) = (datatype.elements(inbuf, incount)?, external_size(&datarep, incount, datatype)?);
    let start = position.get::<i64>();
    let packed = window(outbuf, ("outsize", outsize), position, len)?;
    Ok(data.to_external(&packed).inspect_err(|_| position.set(start))?)
}

pub fn MPI_Unpack_external(
    datarep: String,
    inbuf: Address,
    insize: usize,
    position: Out,
    outbuf: Address,
    outcount: usize,
    datatype: Ref<Type>,
) -> Result {
    let (data, len) = (datatype.elements(outbuf, outcount)?, external_size(&datarep, outcount, datatype)?);
    data.load_external(&window(inbuf, ("insize", insize), position, len)?);
    Ok(())
}

pub fn MPI_Pack_external_size(datarep: String, incount: usize, datatype: Ref<Type>, size: Out) -> Result {
    size.give(external_size(&datarep, incount, datatype)?)
}
