//! Graph topologies: the whole graph on every rank, or each rank's own edges.

use crate::Result;

pub(super) fn check_node(node: u32, nodes: usize) -> Result<()> {
    ensure!((node as usize) < nodes, Rank, "rank {} is not among the graph's {nodes} nodes", node as i32);
    Ok(())
}

/// A graph that every rank knows in full.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Graph {
    adjacent: Vec<Vec<u32>>,
}

impl Graph {
    /// A graph that `ranks` processes can fill, from the neighbours of each node.
    pub fn new(adjacent: Vec<Vec<u32>>, ranks: u32) -> Result<Self> {
        let (nodes, ranks) = (adjacent.len(), ranks as usize);
        ensure!(nodes <= ranks, Arg, "the graph has {nodes} nodes, but the communicator only {ranks} ranks");
        adjacent.iter().flatten().try_for_each(|&node| check_node(node, nodes))?;
        Ok(Self { adjacent })
    }

    /// The neighbours of each node.
    pub fn nodes(&self) -> &[Vec<u32>] {
        &self.adjacent
    }

    pub fn adjacent(&self, rank: u32) -> Result<&[u32]> {
        check_node(rank, self.adjacent.len()).map(|()| &self.adjacent[rank as usize][..])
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
