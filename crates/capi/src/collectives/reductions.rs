//! Reductions and scans.

use super::{collectives, is_in_place, refuse_alias, root_of};
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::operations::Operation;
use crate::prelude::*;
use datatype::{Elements, Operator};
use engine::collective::{Allreduce, Exscan, Operands, Reduce, ReduceScatter, Root, Scan, Shares};

/// The operands from an address and a count for the input and for the output.
#[inline(always)]
fn operands(
    comm: &Communicator,
    (sendbuf, inputs): (Address, usize),
    (recvbuf, outputs): (Address, usize),
    datatype: Ref<Type>,
    op: Ref<Operation>,
) -> Result<Operands> {
    if sendbuf == recvbuf && sendbuf.0 != 0 && outputs.min(inputs) > 0 && sendbuf.0 != ABI.MPI_IN_PLACE {
        return refuse_alias();
    }
    let input = datatype.elements(if is_in_place(comm, sendbuf)? { recvbuf } else { sendbuf }, inputs)?;
    Ok(Operands { input, output: datatype.elements(recvbuf, outputs)?, op: op.reducing(datatype)? })
}

#[inline(always)]
fn reduce_scatter(
    comm: &Communicator,
    (sendbuf, recvbuf): (Address, Address),
    shares: Shares,
    total: Option<usize>,
    datatype: Ref<Type>,
    op: Ref<Operation>,
) -> Result<ReduceScatter> {
    let Some(total) = total.filter(|&total| total <= isize::MAX as usize) else {
        fail!(Count, "the receive counts add up to more than fits in 63 bits");
    };
    let mine = shares.of(comm.rank() as usize).len();
    Ok(ReduceScatter(operands(comm, (sendbuf, total), (recvbuf, mine), datatype, op)?, shares))
}

collectives! {
    fn MPI_Reduce, fn MPI_Ireduce, fn MPI_Reduce_init(
        sendbuf: Address, recvbuf: Address, items: i64, datatype: Lazy<Type>, op: Lazy<Operation>, root: c_int;
        comm
    ) {
        let root = root_of(&comm, root)?;
        if root == Root::BESIDE {
            Reduce(Operands { input: Elements::empty(), output: Elements::empty(), op: Operator::NoOp.into() }, root)
        } else {
            let (items, nothing) = (count(items, "count")?, (Address(0), 0));
            if sendbuf.0 == ABI.MPI_IN_PLACE && !root.is_here(&comm) && items > 0 {
                fail!(Buffer, "sendbuf is MPI_IN_PLACE, which only the root may pass");
            }
            let input = if root.serves_this_rank() { (sendbuf, items) } else { nothing };
            let output = if root.is_here(&comm) { (recvbuf, items) } else { nothing };
            Reduce(operands(&comm, input, output, datatype.get()?, op.get()?)?, root)
        }
    }

    fn MPI_Allreduce, fn MPI_Iallreduce, fn MPI_Allreduce_init
    (sendbuf: Address, recvbuf: Address, count: usize, datatype: Ref<Type>, op: Ref<Operation>; comm) {
        Allreduce(operands(&comm, (sendbuf, count), (recvbuf, count), datatype, op)?)
    }

    fn MPI_Reduce_scatter, fn MPI_Ireduce_scatter, fn MPI_Reduce_scatter_init
    (sendbuf: Address, recvbuf: Address, recvcounts: Array, datatype: Ref<Type>, op: Ref<Operation>; comm) {
        let shares = Shares::from_counts(recvcounts.checked_counts(comm.size() as usize)?);
        let total = Some(shares.of(comm.size() as usize - 1).end);
        reduce_scatter(&comm, (sendbuf, recvbuf), shares, total, datatype, op)?
    }

    fn MPI_Reduce_scatter_block, fn MPI_Ireduce_scatter_block, fn MPI_Reduce_scatter_block_init
    (sendbuf: Address, recvbuf: Address, recvcount: usize, datatype: Ref<Type>, op: Ref<Operation>; comm) {
        let total = recvcount.checked_mul(comm.size() as usize);
        reduce_scatter(&comm, (sendbuf, recvbuf), Shares::Equal(recvcount), total, datatype, op)?
    }

    fn MPI_Scan, fn MPI_Iscan, fn MPI_Scan_init
    (sendbuf: Address, recvbuf: Address, count: usize, datatype: Ref<Type>, op: Ref<Operation>; comm) {
        comm.check_intra()?;
        Scan(operands(&comm, (sendbuf, count), (recvbuf, count), datatype, op)?)
    }

    fn MPI_Exscan, fn MPI_Iexscan, fn MPI_Exscan_init
    (sendbuf: Address, recvbuf: Address, count: usize, datatype: Ref<Type>, op: Ref<Operation>; comm) {
        comm.check_intra()?;
        // Rank 0 has no result, but must refuse an alias as the others do.
        let outputs = if comm.rank() == 0 && sendbuf != recvbuf { 0 } else { count };
        Exscan(operands(&comm, (sendbuf, count), (recvbuf, outputs), datatype, op)?)
    }
}
