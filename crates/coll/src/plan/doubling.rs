//! Recursive doubling on any binary tree: in each subtree, every leader learns the value of the other child.

use super::{Fork, Tree};

/// Where one child has many more leaders than the other, the few reach the many through a tree this wide.
const RADIX: usize = 8;

#[derive(Debug)]
pub(crate) struct Round {
    /// The ranks that need this side's value.
    pub to: Vec<usize>,
    /// The rank that brings the other side's value, and the ranks to pass that on to.
    pub from: usize,
    pub relay: Vec<usize>,
    pub far_is_left: bool,
}

pub(super) fn rounds(tree: &Tree) -> Vec<Round> {
    let above_the_node = tree.forks.iter().filter(|fork| !tree.node.contains(&fork.far.start));
    let round = |fork: &Fork| {
        let (near, far) = (tree.nodes_under(&fork.near), tree.nodes_under(&fork.far));
        let index = tree.node_index - near.start;
        let leaders = |nodes: std::ops::Range<usize>, stride, skip| {
            nodes.step_by(stride).skip(skip).take(RADIX).map(|node| tree.leader_of(node)).collect()
        };
        // This side's leaders form columns, one for each leader of the other side.
        let (row, column) = (index / far.len(), index % far.len());
        let from = match row / RADIX {
            0 => far.start + column,
            above => near.start + column + (above - 1) * far.len(),
        };
        Round {
            to: leaders(far.start + index..far.end, near.len(), 0),
            from: tree.leader_of(from),
            relay: leaders(near.start + column..near.end, far.len(), (row + 1) * RADIX),
            far_is_left: fork.far_is_left(),
        }
    };
    above_the_node.map(round).collect()
}
