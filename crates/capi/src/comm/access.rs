//! Questions about a communicator's members.

use super::Communicator;
use crate::prelude::*;
use engine::Likeness;

#[inline]
pub fn MPI_Comm_rank(comm: Ref<Communicator>, rank: Out) -> Result {
    rank.give(comm.rank() as c_int)
}

#[inline]
pub fn MPI_Comm_size(comm: Ref<Communicator>, size: Out) -> Result {
    size.give(comm.size() as c_int)
}

pub fn MPI_Comm_group(comm: Ref<Communicator>, group: Out) -> Result {
    comm.give_group(comm.group().clone(), group)
}

pub fn MPI_Comm_test_inter(comm: Ref<Communicator>, flag: Out) -> Result {
    flag.give(comm.remote_group().is_some())
}

fn remote(comm: &Communicator) -> Result<&engine::Group> {
    comm.remote_group()
        .ok_or_else(|| Error::new(Class::Comm, "comm is an intracommunicator, which has no remote group"))
}

pub fn MPI_Comm_remote_size(comm: Ref<Communicator>, size: Out) -> Result {
    size.give(remote(&comm)?.size())
}

pub fn MPI_Comm_remote_group(comm: Ref<Communicator>, group: Out) -> Result {
    comm.give_group(remote(&comm)?.clone(), group)
}

pub fn MPI_Comm_compare(comm1: Ref<Communicator>, comm2: Ref<Communicator>, result: Out) -> Result {
    let remote = match (comm1.remote_group(), comm2.remote_group()) {
        (None, None) => Likeness::Identical,
        (Some(one), Some(other)) => one.compare(other),
        _ => Likeness::Unequal,
    };
    result.give(match comm1.group().compare(comm2.group()).max(remote) {
        _ if comm1.handle() == comm2.handle() => ABI.MPI_IDENT,
        Likeness::Identical => ABI.MPI_CONGRUENT,
        Likeness::Similar => ABI.MPI_SIMILAR,
        Likeness::Unequal => ABI.MPI_UNEQUAL,
    })
}
