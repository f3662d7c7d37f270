//! Graph topologies: the whole graph on every rank, or each rank's own edges.

use coll::Neighbours;

use crate::{Class, Error, Result};

pub(super) fn check_node(node: u32, nodes: usize) -> Result<()> {
    if (node as usize) < nodes {
        return Ok(());
    }
    Err(Error::new(Class::Rank, format!("rank {} is not among the graph's {nodes} nodes", node as i32)))
}

fn listed(ranks: impl Iterator<Item = u32>) -> Vec<Option<usize>> {
    ranks.map(|rank| Some(rank as usize)).collect()
}

/// A graph that every rank knows in full.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Graph {
    adjacent: Vec<Vec<u32>>,
}

impl Graph {
    /// A graph that `ranks` processes can fill, from the neighbours of each node.
    pub fn new(adjacent: Vec<Vec<u32>>, ranks: u32) -> Result<Self> {
        if adjacent.len() > ranks as usize {
            let text =
                format!("the graph has {} nodes, but the communicator only {ranks} ranks", adjacent.len());
            return Err(Error::new(Class::Arg, text));
        }
        adjacent.iter().flatten().try_for_each(|&node| check_node(node, adjacent.len()))?;
        Ok(Self { adjacent })
    }

    /// The neighbours of each node.
    pub fn nodes(&self) -> &[Vec<u32>] {
        &self.adjacent
    }

    pub fn adjacent(&self, rank: u32) -> Result<&[u32]> {
        check_node(rank, self.adjacent.len()).map(|()| &self.adjacent[rank as usize][..])
    }

    pub(super) fn neighbours(&self, rank: u32) -> Neighbours {
        let sources = listed(self.adjacent[rank as usize].iter().copied());
        Neighbours { destinations: sources.clone(), sources, on_a_grid: false }
    }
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

impl Edges {
    pub(super) fn check(&self, ranks: u32) -> Result<()> {
        self.incoming.iter().chain(&self.outgoing).try_for_each(|edge| check_node(edge.rank, ranks as usize))
    }

    pub(super) fn neighbours(&self) -> Neighbours {
        let ranks = |edges: &[Edge]| listed(edges.iter().map(|edge| edge.rank));
        Neighbours { sources: ranks(&self.incoming), destinations: ranks(&self.outgoing), on_a_grid: false }
    }
}
