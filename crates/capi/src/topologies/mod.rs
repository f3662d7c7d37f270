//! Virtual topologies, and the collectives among neighbours.

pub mod graphs;
pub mod grids;
pub mod neighbours;

use crate::comm::{self, Communicator};
use crate::prelude::*;
use engine::topology::{Arranged, Shape};

fn give(parent: &Communicator, arranged: Option<Arranged>, out: Out) -> Result {
    comm::give(
        arranged.map(|(comm, topology)| Communicator { topology: Some(topology), ..parent.child(comm) }),
        out,
    )
}

fn shape(comm: &Communicator) -> Option<&Shape> {
    comm.topology.as_ref().map(|topology| &topology.shape)
}

/// The length of one of the user's arrays.
fn length(value: c_int, name: &str) -> Result<usize> {
    usize::try_from(value)
        .map_err(|_| Error::argument(Class::Arg, name, value.into(), "it cannot be negative"))
}

/// Reads `len` numbers, and refuses a negative one with `class`.
fn naturals(array: Array, len: usize, class: Class) -> Result<Vec<u32>> {
    let natural = |(at, value): (usize, c_int)| {
        let refuse = |_| {
            Error::argument(class, &format!("{}[{at}]", array.name()), value.into(), "it cannot be negative")
        };
        u32::try_from(value).map_err(refuse)
    };
    array.read(len)?.into_iter().enumerate().map(natural).collect()
}

/// Writes as many of `values` as the user has room for.
fn fill<T: Scalar>(array: Array, room: usize, values: impl IntoIterator<Item = T>) -> Result {
    array.write(&values.into_iter().take(room).collect::<Vec<_>>())
}

/// Gives this rank's place in a shape. Ranks keep their order.
fn give_mapped(comm: &Communicator, shape: &Shape, newrank: Out) -> Result {
    let ranks = comm.check_intra().and(shape.fit(comm.size()))?;
    newrank.give(if comm.rank() < ranks { comm.rank() as c_int } else { ABI.MPI_UNDEFINED })
}

pub fn MPI_Topo_test(comm: Ref<Communicator>, status: Out) -> Result {
    status.give(match shape(&comm) {
        Some(Shape::Grid(_)) => ABI.MPI_CART,
        Some(Shape::Graph(_)) => ABI.MPI_GRAPH,
        Some(Shape::Distributed(_)) => ABI.MPI_DIST_GRAPH,
        None => ABI.MPI_UNDEFINED,
    })
}
