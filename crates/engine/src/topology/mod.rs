//! Virtual topologies. Ranks keep their order, so a grid's rows stay together on a host.

mod dims;
mod grid;
mod shape;

use std::sync::Arc;

pub use coll::Neighbours;
pub use dims::fill_dims;
pub use grid::{Axis, Grid};
pub use shape::{Edge, Edges, Shape, check_node};

use crate::{Comm, Result};

/// A shape as one rank sees it.
#[derive(Debug)]
pub struct Topology {
    pub shape: Shape,
    pub neighbours: Neighbours,
}

/// A communicator, and the topology that it was made for.
pub type Arranged = (Comm, Arc<Topology>);

fn arranged(comm: Comm, shape: Shape) -> Arranged {
    let neighbours = shape.neighbours(comm.rank());
    (comm, Arc::new(Topology { shape, neighbours }))
}

impl Comm {
    /// The first ranks fill the shape, and the rest get nothing.
    pub fn arrange(&self, call: &'static str, shape: Shape) -> Result<Option<Arranged>> {
        let ranks = self.check_intra().and(shape.fit(self.size()))?;
        let colour = (self.rank() < ranks).then_some(0);
        let comm = if ranks == self.size() { Some(self.dup(call)?) } else { self.split(call, colour, 0)? };
        Ok(comm.map(|comm| arranged(comm, shape)))
    }

    /// Cuts `grid`, which this communicator fills, into grids of the axes to `keep`.
    pub fn slice_grid(&self, call: &'static str, grid: &Grid, keep: &[bool]) -> Result<Arranged> {
        let (slice, corner) = grid.slice(self.rank(), keep);
        let comm = self.split(call, Some(corner.into()), 0)?.expect("every rank has a colour");
        Ok(arranged(comm, Shape::Grid(slice)))
    }

    /// This rank's part of a distributed graph, of which any rank may give any edges, each with its source.
    pub fn deal_edges(&self, call: &'static str, given: &[(u32, Edge)], weighted: bool) -> Result<Shape> {
        self.check_intra()?;
        let (mut lists, size) = (vec![Vec::new(); self.size() as usize], self.size() as usize);
        for &(source, Edge { rank, weight }) in given {
            lists[check_node(source, size)?].push([0, rank, weight]);
            lists[check_node(rank, size)?].push([1, source, weight]);
        }
        let mut edges = Edges { weighted, ..Edges::default() };
        for [incoming, rank, weight] in self.alltoall_lists(call, lists)?.into_iter().flatten() {
            if incoming == 1 { &mut edges.incoming } else { &mut edges.outgoing }.push(Edge { rank, weight });
        }
        Ok(Shape::Distributed(edges))
    }
}
