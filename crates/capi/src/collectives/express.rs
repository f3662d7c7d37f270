//! Quick tries at collectives of no items, which send nothing. See [`crate::p2p::express`].

use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::operations::Operation;
use crate::prelude::*;

/// Passes the collective, if the communicator has the rank `root` and each datatype is committed.
#[inline(always)]
fn pass<const N: usize>(comm: Handle, root: c_int, datatypes: [Handle; N]) -> Option<()> {
    let is_usable = |datatype| Ref::<Type>::existing(datatype).is_some_and(|it| it.is_committed());
    let comm = Ref::<Communicator>::existing(comm)?;
    (datatypes.into_iter().all(is_usable) && comm.pass_empty_collective(root as u32)).then_some(())
}

#[inline(always)]
fn pass_reduction(comm: Handle, root: c_int, datatype: Handle, op: Handle) -> Option<()> {
    Ref::<Operation>::existing(op)?.plain_reduction(Ref::existing(datatype)?)?;
    pass(comm, root, [datatype])
}

#[inline(always)]
pub fn MPI_Bcast_express(_: Address, count: i64, datatype: Handle, root: c_int, comm: Handle) -> Option<()> {
    (count == 0).then(|| pass(comm, root, [datatype]))?
}

#[inline(always)]
pub fn MPI_Allgather_express(
    _: Address,
    sendcount: i64,
    sendtype: Handle,
    _: Address,
    recvcount: i64,
    recvtype: Handle,
    comm: Handle,
) -> Option<()> {
    (sendcount | recvcount == 0).then(|| pass(comm, 0, [sendtype, recvtype]))?
}

#[inline(always)]
pub fn MPI_Alltoall_express(
    sendbuf: Address,
    sendcount: i64,
    sendtype: Handle,
    recvbuf: Address,
    recvcount: i64,
    recvtype: Handle,
    comm: Handle,
) -> Option<()> {
    MPI_Allgather_express(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm)
}

#[inline(always)]
pub fn MPI_Reduce_express(
    _: Address,
    _: Address,
    count: i64,
    datatype: Handle,
    op: Handle,
    root: c_int,
    comm: Handle,
) -> Option<()> {
    (count == 0).then(|| pass_reduction(comm, root, datatype, op))?
}

#[inline(always)]
pub fn MPI_Reduce_scatter_express(
    _: Address,
    _: Address,
    recvcounts: RawArray,
    datatype: Handle,
    op: Handle,
    comm: Handle,
) -> Option<()> {
    // SAFETY: it is an argument of the call in progress.
    let counts = unsafe { Array::take(recvcounts, "") }.ok()?;
    let counts = counts.slice(Ref::<Communicator>::existing(comm)?.size() as usize).ok()?;
    counts.iter().all(|count| count.get::<i64>() == 0).then(|| pass_reduction(comm, 0, datatype, op))?
}

#[inline(always)]
pub fn MPI_Allreduce_express(
    _: Address,
    _: Address,
    count: i64,
    datatype: Handle,
    op: Handle,
    comm: Handle,
) -> Option<()> {
    (count == 0).then(|| pass_reduction(comm, 0, datatype, op))?
}
