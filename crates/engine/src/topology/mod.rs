//! Virtual topologies. Ranks keep their order, so a grid's rows stay together on a host.

mod dims;
mod graph;
mod grid;

use std::sync::Arc;

pub use coll::Neighbours;
pub use dims::fill_dims;
pub use graph::{Edge, Edges, Graph};
pub use grid::{Axis, Grid};

use crate::{Comm, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shape {
    Grid(Grid),
    Graph(Graph),
    Distributed(Edges),
}

/// A shape as one rank sees it.
#[derive(Debug)]
pub struct Topology {
    pub shape: Shape,
    pub neighbours: Neighbours,
}

/// A communicator, and the topology that it was made for.
pub type Arranged = (Comm, Arc<Topology>);

impl Topology {
    fn arrange(comm: Comm, shape: Shape) -> Arranged {
        let (rank, some) = (comm.rank(), |rank: u32| Some(rank as usize));
        let ends = |edges: &[Edge]| edges.iter().map(|edge| some(edge.rank)).collect();
        let sources: Vec<_> = match &shape {
            Shape::Grid(grid) => grid.neighbours(rank).map(|rank| some(rank?)).collect(),
            Shape::Graph(graph) => graph.nodes()[rank as usize].iter().copied().map(some).collect(),
            Shape::Distributed(edges) => ends(&edges.incoming),
        };
        let destinations =
            if let Shape::Distributed(it) = &shape { ends(&it.outgoing) } else { sources.clone() };
        let neighbours = Neighbours { sources, destinations, on_a_grid: matches!(shape, Shape::Grid(_)) };
        (comm, Arc::new(Self { shape, neighbours }))
    }
}

impl Comm {
    fn arrange_first(&self, call: &'static str, ranks: u32, shape: Shape) -> Result<Option<Arranged>> {
        self.check_intra()?;
        let comm = self.split(call, (self.rank() < ranks).then_some(0), 0)?;
        Ok(comm.map(|comm| Topology::arrange(comm, shape)))
    }

    /// The first ranks fill the grid; the rest get nothing.
    pub fn arrange_grid(&self, call: &'static str, axes: Vec<Axis>) -> Result<Option<Arranged>> {
        let grid = Grid::new(axes, self.size())?;
        self.arrange_first(call, grid.cells(), Shape::Grid(grid))
    }

    /// Cuts `grid`, which this communicator fills, into grids of the axes to `keep`.
    pub fn slice_grid(&self, call: &'static str, grid: &Grid, keep: &[bool]) -> Result<Arranged> {
        let (slice, corner) = grid.slice(self.rank(), keep);
        let comm = self.split(call, Some(corner.into()), 0)?.expect("every rank has a colour");
        Ok(Topology::arrange(comm, Shape::Grid(slice)))
    }

    /// The first ranks are the nodes, each with the neighbours listed for it; the rest get nothing.
    pub fn arrange_graph(&self, call: &'static str, adjacent: Vec<Vec<u32>>) -> Result<Option<Arranged>> {
        let graph = Graph::new(adjacent, self.size())?;
        self.arrange_first(call, graph.nodes().len() as u32, Shape::Graph(graph))
    }

    /// A distributed graph, of which each rank gives its own edges.
    pub fn arrange_adjacent(&self, call: &'static str, edges: Edges) -> Result<Arranged> {
        let mut all = edges.incoming.iter().chain(&edges.outgoing);
        self.check_intra()
            .and(all.try_for_each(|edge| graph::check_node(edge.rank, self.size() as usize)))?;
        Ok(Topology::arrange(self.dup(call)?, Shape::Distributed(edges)))
    }

    /// A distributed graph, of which any rank may give any edges, each with its source.
    pub fn arrange_edges(
        &self,
        call: &'static str,
        given: &[(u32, Edge)],
        weighted: bool,
    ) -> Result<Arranged> {
        self.check_intra()?;
        let mut lists = vec![Vec::new(); self.size() as usize];
        for &(source, Edge { rank, weight }) in given {
            [source, rank].into_iter().try_for_each(|node| graph::check_node(node, lists.len()))?;
            lists[source as usize].push([0, rank, weight]);
            lists[rank as usize].push([1, source, weight]);
        }
        let mut edges = Edges { weighted, ..Edges::default() };
        for [incoming, rank, weight] in self.alltoall_lists(call, lists)?.into_iter().flatten() {
            if incoming == 1 { &mut edges.incoming } else { &mut edges.outgoing }.push(Edge { rank, weight });
        }
        self.arrange_adjacent(call, edges)
    }
}
