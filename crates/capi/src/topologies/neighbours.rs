//! The neighbourhood collectives.

use crate::collectives::Layout::{self, Regular, Typed, Varying};
use crate::collectives::collectives;
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::prelude::*;
use engine::collective::{NeighbourAllgather, NeighbourAlltoall};
use engine::topology::Topology;
use std::sync::Arc;

fn topology(comm: &Communicator) -> Result<Arc<Topology>> {
    let Some(topology) = comm.topology.clone() else {
        fail!(Topology, "comm has no topology, so its ranks have no neighbours");
    };
    Ok(topology)
}

fn allgather(
    comm: &Communicator,
    (buf, count, datatype): (Address, usize, Ref<Type>),
    into: Layout,
) -> Result<NeighbourAllgather> {
    let topology = topology(comm)?;
    let neighbours = &topology.neighbours;
    let mine = datatype.block(buf, if neighbours.destinations.is_empty() { 0 } else { count })?;
    Ok(NeighbourAllgather { mine, into: into.blocks(neighbours.sources.len())?, topology })
}

fn alltoall(comm: &Communicator, data: Layout, into: Layout) -> Result<NeighbourAlltoall> {
    let topology = topology(comm)?;
    let neighbours = &topology.neighbours;
    let (data, into) = (data.blocks(neighbours.destinations.len())?, into.blocks(neighbours.sources.len())?);
    Ok(NeighbourAlltoall { data, into, topology })
}

collectives! {
    fn MPI_Neighbor_allgather, fn MPI_Ineighbor_allgather, fn MPI_Neighbor_allgather_init(
        sendbuf: Address, sendcount: usize, sendtype: Ref<Type>,
        recvbuf: Address, recvcount: i64, recvtype: Lazy<Type>; comm
    ) {
        allgather(&comm, (sendbuf, sendcount, sendtype), Regular(recvbuf, recvcount, recvtype))?
    }

    fn MPI_Neighbor_allgatherv, fn MPI_Ineighbor_allgatherv, fn MPI_Neighbor_allgatherv_init(
        sendbuf: Address, sendcount: usize, sendtype: Ref<Type>,
        recvbuf: Address, recvcounts: Array, displs: Array, recvtype: Lazy<Type>; comm
    ) {
        allgather(&comm, (sendbuf, sendcount, sendtype), Varying(recvbuf, recvcounts, displs, recvtype))?
    }

    fn MPI_Neighbor_alltoall, fn MPI_Ineighbor_alltoall, fn MPI_Neighbor_alltoall_init(
        sendbuf: Address, sendcount: i64, sendtype: Lazy<Type>,
        recvbuf: Address, recvcount: i64, recvtype: Lazy<Type>; comm
    ) {
        alltoall(&comm, Regular(sendbuf, sendcount, sendtype), Regular(recvbuf, recvcount, recvtype))?
    }

    fn MPI_Neighbor_alltoallv, fn MPI_Ineighbor_alltoallv, fn MPI_Neighbor_alltoallv_init(
        sendbuf: Address, sendcounts: Array, sdispls: Array, sendtype: Lazy<Type>,
        recvbuf: Address, recvcounts: Array, rdispls: Array, recvtype: Lazy<Type>; comm
    ) {
        let data = Varying(sendbuf, sendcounts, sdispls, sendtype);
        alltoall(&comm, data, Varying(recvbuf, recvcounts, rdispls, recvtype))?
    }

    fn MPI_Neighbor_alltoallw, fn MPI_Ineighbor_alltoallw, fn MPI_Neighbor_alltoallw_init(
        sendbuf: Address, sendcounts: Array, sdispls: Array, sendtypes: Array,
        recvbuf: Address, recvcounts: Array, rdispls: Array, recvtypes: Array; comm
    ) {
        let data = Typed(sendbuf, sendcounts, sdispls, sendtypes);
        alltoall(&comm, data, Typed(recvbuf, recvcounts, rdispls, recvtypes))?
    }
}
