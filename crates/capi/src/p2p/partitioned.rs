//! Partitioned communication.

use super::destination;
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::info::Info;
use crate::prelude::*;
use crate::process::engine;
use crate::requests::{self, FROM_NOBODY, Persistent, Request};
use datatype::Elements;
use engine::{PartitionedReceive, PartitionedSend, RequestId};

/// Each is `None` for `MPI_PROC_NULL`.
struct Sending(Option<PartitionedSend>);
struct Receiving(Option<PartitionedReceive>);

impl Persistent for Sending {
    fn start(&self) -> Result<RequestId> {
        Ok(self.0.as_ref().map_or(RequestId::SENT, PartitionedSend::start))
    }

    fn is_partitioned(&self) -> bool {
        true
    }
}

impl Persistent for Receiving {
    fn start(&self) -> Result<RequestId> {
        self.0.as_ref().map_or_else(|| Ok(engine()?.completed(Ok(FROM_NOBODY).into())), |it| Ok(it.start()))
    }

    fn is_partitioned(&self) -> bool {
        true
    }
}

fn whole(buf: Address, partitions: c_int, count: usize, datatype: Ref<Type>) -> Result<Elements> {
    match usize::try_from(partitions) {
        Ok(partitions) => datatype.elements(buf, partitions.saturating_mul(count).min(isize::MAX as usize)),
        Err(_) => fail!(Arg, "partitions is {partitions}; it cannot be negative"),
    }
}

#[rustfmt::skip]
pub fn MPI_Psend_init(
    buf: Address, partitions: c_int, count: usize, datatype: Ref<Type>, dest: c_int, tag: c_int,
    comm: Ref<Communicator>, _info: Option<Ref<Info>>, request: Out,
) -> Result {
    let data = whole(buf, partitions, count, datatype)?;
    (dest != ABI.MPI_PROC_NULL).then(|| crate::check::examine("MPI_Psend_init", &data, true)).transpose()?;
    let send = destination(dest, tag)?.map(|(dest, tag)| PartitionedSend::new(&comm, data, partitions as usize, dest, tag));
    requests::persistent(comm.id(), Sending(send.transpose()?), request)
}

#[rustfmt::skip]
pub fn MPI_Precv_init(
    buf: Address, partitions: c_int, count: usize, datatype: Ref<Type>, source: c_int, tag: c_int,
    comm: Ref<Communicator>, _info: Option<Ref<Info>>, request: Out,
) -> Result {
    let into = whole(buf, partitions, count, datatype)?;
    (source != ABI.MPI_PROC_NULL).then(|| crate::check::examine("MPI_Precv_init", &into, false)).transpose()?;
    let receive = destination(source, tag)?.map(|(source, tag)| PartitionedReceive::new(&comm, into, partitions as usize, source, tag));
    requests::persistent(comm.id(), Receiving(receive.transpose()?), request)
}

fn ready(request: Handle, partitions: impl IntoIterator<Item = c_int>) -> Result {
    let found = Ref::<Request>::existing(request);
    let Some((Sending(send), _)) = found.as_ref().and_then(|found| found.persistent()) else {
        fail!(Request, "request is {request}, which is not from MPI_Psend_init");
    };
    let Some(send) = send else { return Ok(()) };
    Ok(partitions.into_iter().try_for_each(|partition| send.ready(partition as usize))?)
}

pub fn MPI_Pready(partition: c_int, request: Handle) -> Result {
    ready(request, [partition])
}

pub fn MPI_Pready_range(partition_low: c_int, partition_high: c_int, request: Handle) -> Result {
    if partition_low > partition_high {
        fail!(Arg, "partition_low is {partition_low}, which is above partition_high, {partition_high}");
    }
    ready(request, partition_low..=partition_high)
}

pub fn MPI_Pready_list(length: usize, array_of_partitions: Array, request: Handle) -> Result {
    ready(request, array_of_partitions.read::<c_int>(length)?)
}

pub fn MPI_Parrived(request: Handle, partition: c_int, flag: Out) -> Result {
    let found = Ref::<Request>::existing(request);
    match found.as_ref().and_then(|found| found.persistent()) {
        Some((Receiving(Some(receive)), true)) => flag.give(receive.arrived(partition as usize)?),
        None if request != ABI.MPI_REQUEST_NULL => {
            fail!(Request, "request is {request}, which is not from MPI_Precv_init")
        }
        _ => flag.give(true),
    }
}
