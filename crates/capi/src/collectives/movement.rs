//! The collectives that move data without computing on it.

use super::Layout::{self, Regular, Typed, Varying};
use super::{check_apart, collectives, is_in_place, root_of};
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::prelude::*;
use datatype::Buffer;
use engine::collective::{Allgather, Alltoall, Barrier, Bcast, Blocks, Gather, Root, Scatter};

/// The address, count and type of this rank's own block.
type Block = (Address, i64, Lazy<Type>);

#[inline(always)]
fn buffer_of((buf, items, datatype): Block) -> Result<Buffer> {
    datatype.get()?.block(buf, count(items, "the count of this rank's block")?)
}

/// This rank's block, on a rank that has all the blocks too.
#[inline(always)]
fn beside(comm: &Communicator, mine: Block, all: &Blocks) -> Result<Option<Buffer>> {
    if is_in_place(comm, mine.0)? {
        return Ok(None);
    }
    let mine = buffer_of(mine)?;
    if comm.local_side().is_none() {
        check_apart(&mine, &all.get(comm.rank() as usize))?;
    }
    Ok(Some(mine))
}

fn rooted(comm: &Communicator, mine: Block, all: Layout, root: c_int) -> Result<Gather> {
    let root = root_of(comm, root)?;
    let all = if root.is_here(comm) { all.blocks(comm.addressed().size() as usize)? } else { all.unused() };
    let mine = match root {
        _ if !root.serves_this_rank() => None,
        _ if root.is_here(comm) => beside(comm, mine, &all)?,
        _ => Some(buffer_of(mine)?),
    };
    Ok(Gather { mine, all, root })
}

#[inline(always)]
fn allgather(comm: &Communicator, mine: Block, all: Layout) -> Result<Allgather> {
    let all = all.blocks(comm.addressed().size() as usize)?;
    Ok(Allgather { mine: beside(comm, mine, &all)?, all })
}

#[inline(always)]
fn alltoall(comm: &Communicator, data: Layout, into: Layout) -> Result<Alltoall> {
    let peers = comm.addressed().size() as usize;
    let into = into.blocks(peers)?;
    if is_in_place(comm, data.address())? {
        return Ok(Alltoall { data: None, into });
    }
    let data = data.blocks(peers)?;
    check_apart(&data.get(0), &into.get(0))?;
    Ok(Alltoall { data: Some(data), into })
}

collectives! {
    fn MPI_Barrier, fn MPI_Ibarrier, fn MPI_Barrier_init(; comm) {
        Barrier
    }

    fn MPI_Bcast, fn MPI_Ibcast, fn MPI_Bcast_init
    (buffer: Address, items: i64, datatype: Lazy<Type>, root: c_int; comm) {
        match root_of(&comm, root)? {
            Root::BESIDE => Bcast { data: Buffer::empty(), root: Root::BESIDE },
            root => Bcast { data: datatype.get()?.block(buffer, count(items, "count")?)?, root },
        }
    }

    fn MPI_Gather, fn MPI_Igather, fn MPI_Gather_init(
        sendbuf: Address, sendcount: i64, sendtype: Lazy<Type>,
        recvbuf: Address, recvcount: i64, recvtype: Lazy<Type>, root: c_int; comm
    ) {
        rooted(&comm, (sendbuf, sendcount, sendtype), Regular(recvbuf, recvcount, recvtype), root)?
    }

    fn MPI_Gatherv, fn MPI_Igatherv, fn MPI_Gatherv_init(
        sendbuf: Address, sendcount: i64, sendtype: Lazy<Type>,
        recvbuf: Address, recvcounts: Array, displs: Array, recvtype: Lazy<Type>, root: c_int; comm
    ) {
        rooted(&comm, (sendbuf, sendcount, sendtype), Varying(recvbuf, recvcounts, displs, recvtype), root)?
    }

    fn MPI_Scatter, fn MPI_Iscatter, fn MPI_Scatter_init(
        sendbuf: Address, sendcount: i64, sendtype: Lazy<Type>,
        recvbuf: Address, recvcount: i64, recvtype: Lazy<Type>, root: c_int; comm
    ) {
        Scatter(rooted(&comm, (recvbuf, recvcount, recvtype), Regular(sendbuf, sendcount, sendtype), root)?)
    }

    fn MPI_Scatterv, fn MPI_Iscatterv, fn MPI_Scatterv_init(
        sendbuf: Address, sendcounts: Array, displs: Array, sendtype: Lazy<Type>,
        recvbuf: Address, recvcount: i64, recvtype: Lazy<Type>, root: c_int; comm
    ) {
        let all = Varying(sendbuf, sendcounts, displs, sendtype);
        Scatter(rooted(&comm, (recvbuf, recvcount, recvtype), all, root)?)
    }

    fn MPI_Allgather, fn MPI_Iallgather, fn MPI_Allgather_init(
        sendbuf: Address, sendcount: i64, sendtype: Lazy<Type>,
        recvbuf: Address, recvcount: i64, recvtype: Lazy<Type>; comm
    ) {
        allgather(&comm, (sendbuf, sendcount, sendtype), Regular(recvbuf, recvcount, recvtype))?
    }

    fn MPI_Allgatherv, fn MPI_Iallgatherv, fn MPI_Allgatherv_init(
        sendbuf: Address, sendcount: i64, sendtype: Lazy<Type>,
        recvbuf: Address, recvcounts: Array, displs: Array, recvtype: Lazy<Type>; comm
    ) {
        allgather(&comm, (sendbuf, sendcount, sendtype), Varying(recvbuf, recvcounts, displs, recvtype))?
    }

    fn MPI_Alltoall, fn MPI_Ialltoall, fn MPI_Alltoall_init(
        sendbuf: Address, sendcount: i64, sendtype: Lazy<Type>,
        recvbuf: Address, recvcount: i64, recvtype: Lazy<Type>; comm
    ) {
        alltoall(&comm, Regular(sendbuf, sendcount, sendtype), Regular(recvbuf, recvcount, recvtype))?
    }

    fn MPI_Alltoallv, fn MPI_Ialltoallv, fn MPI_Alltoallv_init(
        sendbuf: Address, sendcounts: Array, sdispls: Array, sendtype: Lazy<Type>,
        recvbuf: Address, recvcounts: Array, rdispls: Array, recvtype: Lazy<Type>; comm
    ) {
        let data = Varying(sendbuf, sendcounts, sdispls, sendtype);
        alltoall(&comm, data, Varying(recvbuf, recvcounts, rdispls, recvtype))?
    }

    fn MPI_Alltoallw, fn MPI_Ialltoallw, fn MPI_Alltoallw_init(
        sendbuf: Address, sendcounts: Array, sdispls: Array, sendtypes: Array,
        recvbuf: Address, recvcounts: Array, rdispls: Array, recvtypes: Array; comm
    ) {
        let data = Typed(sendbuf, sendcounts, sdispls, sendtypes);
        alltoall(&comm, data, Typed(recvbuf, recvcounts, rdispls, recvtypes))?
    }
}
