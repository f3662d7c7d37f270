//! Cartesian topologies.

use super::{fill, give, give_mapped, length, naturals, shape};
use crate::comm::Communicator;
use crate::prelude::*;
use engine::topology::{Axis, Grid, Shape, fill_dims};

fn grid(comm: &Communicator) -> Result<&Grid> {
    let Some(Shape::Grid(grid)) = shape(comm) else {
        fail!(Topology, "comm has no Cartesian topology; MPI_Cart_create makes one that has");
    };
    Ok(grid)
}

fn sizes(ndims: c_int, dims: Array) -> Result<Vec<u32>> {
    let refuse = |_| Error::argument(Class::Dims, "ndims", ndims.into(), "it cannot be negative");
    naturals(dims, usize::try_from(ndims).map_err(refuse)?, Class::Dims)
}

fn read_grid(ndims: c_int, dims: Array, periods: Array) -> Result<Shape> {
    let sizes = sizes(ndims, dims)?;
    let periods = periods.read(sizes.len())?;
    let axes = sizes.into_iter().zip(periods).map(|(size, periodic)| Axis { size, periodic });
    Ok(Shape::Grid(Grid { axes: axes.collect() }))
}

/// The grid, if arrays of `maxdims` can describe it.
fn grid_within(comm: &Communicator, maxdims: c_int) -> Result<&Grid> {
    let grid = grid(comm)?;
    if length(maxdims, "maxdims")? < grid.axes.len() {
        fail!(Arg, "maxdims is {maxdims}, but the grid has {} dimensions", grid.axes.len());
    }
    Ok(grid)
}

pub fn MPI_Dims_create(nnodes: c_int, ndims: c_int, dims: Array) -> Result {
    let mut sizes = sizes(ndims, dims)?;
    fill_dims(length(nnodes, "nnodes")? as u32, &mut sizes)?;
    dims.write(&sizes)
}

pub fn MPI_Cart_create(
    comm: Ref<Communicator>,
    ndims: c_int,
    dims: Array,
    periods: Array,
    _reorder: bool,
    comm_cart: Out,
) -> Result {
    give(&comm, comm.arrange("MPI_Cart_create", read_grid(ndims, dims, periods)?)?, comm_cart)
}

pub fn MPI_Cart_map(
    comm: Ref<Communicator>,
    ndims: c_int,
    dims: Array,
    periods: Array,
    newrank: Out,
) -> Result {
    give_mapped(&comm, &read_grid(ndims, dims, periods)?, newrank)
}

pub fn MPI_Cart_sub(comm: Ref<Communicator>, remain_dims: Array, newcomm: Out) -> Result {
    let grid = grid(&comm)?;
    give(&comm, Some(comm.slice_grid("MPI_Cart_sub", grid, &remain_dims.read(grid.axes.len())?)?), newcomm)
}

pub fn MPI_Cartdim_get(comm: Ref<Communicator>, ndims: Out) -> Result {
    ndims.give(grid(&comm)?.axes.len())
}

pub fn MPI_Cart_get(
    comm: Ref<Communicator>,
    maxdims: c_int,
    dims: Array,
    periods: Array,
    coords: Array,
) -> Result {
    let grid = grid_within(&comm, maxdims)?;
    fill(dims, maxdims as usize, grid.axes.iter().map(|axis| axis.size))?;
    fill(periods, maxdims as usize, grid.axes.iter().map(|axis| axis.periodic))?;
    coords.write(&grid.coordinates(comm.rank())?)
}

pub fn MPI_Cart_coords(comm: Ref<Communicator>, rank: c_int, maxdims: c_int, coords: Array) -> Result {
    coords.write(&grid_within(&comm, maxdims)?.coordinates(rank as u32)?)
}

pub fn MPI_Cart_rank(comm: Ref<Communicator>, coords: Array, rank: Out) -> Result {
    let grid = grid(&comm)?;
    rank.give(grid.rank_at(coords.slice(grid.axes.len())?.iter().map(Out::get))?)
}

pub fn MPI_Cart_shift(
    comm: Ref<Communicator>,
    direction: c_int,
    disp: i64,
    source: Out,
    dest: Out,
) -> Result {
    let grid = grid(&comm)?;
    if length(direction, "direction")? >= grid.axes.len() {
        let class = if grid.axes.is_empty() { Class::Topology } else { Class::Arg };
        let why = format!("the grid has {} dimensions", grid.axes.len());
        return Err(Error::argument(class, "direction", direction.into(), &why));
    }
    let step =
        |by| grid.step(comm.rank(), direction as usize, by).map_or(ABI.MPI_PROC_NULL, |rank| rank as c_int);
    source.set(step(-disp));
    dest.give(step(disp))
}
