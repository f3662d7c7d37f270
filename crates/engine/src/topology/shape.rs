//! The three kinds of topology, and the neighbours that each gives a rank.

use coll::Neighbours;

use super::grid::Grid;
use crate::Result;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shape {
    Grid(Grid),
    /// A graph that every rank knows in full, by the neighbours of each node.
    Graph(Vec<Vec<u32>>),
    Distributed(Edges),
}

/// The far end of an edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub rank: u32,
    pub weight: u32,
}

/// One rank's part of a distributed graph.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Edges {
    pub incoming: Vec<Edge>,
    pub outgoing: Vec<Edge>,
    pub weighted: bool,
}

/// Gives the node's index, if the graph has it.
pub fn check_node(node: u32, nodes: usize) -> Result<usize> {
    ensure!((node as usize) < nodes, Rank, "rank {} is not among the graph's {nodes} nodes", node as i32);
    Ok(node as usize)
}

impl Shape {
    /// How many of a communicator's `ranks` it takes, if it is sound and they are enough.
    pub fn fit(&self, ranks: u32) -> Result<u32> {
        let (nodes, ends): (_, Vec<u32>) = match self {
            Self::Grid(grid) => return grid.fit(ranks),
            Self::Graph(nodes) => (nodes.len() as u32, nodes.concat()),
            Self::Distributed(it) => {
                (ranks, it.incoming.iter().chain(&it.outgoing).map(|it| it.rank).collect())
            }
        };
        ensure!(nodes <= ranks, Arg, "the graph has {nodes} nodes, but the communicator only {ranks} ranks");
        ends.into_iter().try_for_each(|end| check_node(end, nodes as usize).map(drop)).and(Ok(nodes))
    }

    pub(super) fn neighbours(&self, rank: u32) -> Neighbours {
        let some = |rank: u32| Some(rank as usize);
        let ends = |edges: &[Edge]| edges.iter().map(|edge| some(edge.rank)).collect();
        let sources: Vec<_> = match self {
            Self::Grid(grid) => grid.neighbours(rank).map(|rank| some(rank?)).collect(),
            Self::Graph(nodes) => nodes[rank as usize].iter().copied().map(some).collect(),
            Self::Distributed(edges) => ends(&edges.incoming),
        };
        let destinations =
            if let Self::Distributed(it) = self { ends(&it.outgoing) } else { sources.clone() };
        Neighbours { sources, destinations, on_a_grid: matches!(self, Self::Grid(_)) }
    }
}
