//! Who talks to whom: worked out once for a group, and kept.

mod doubling;
mod fan;
mod halving;
mod tree;

pub(crate) use doubling::Round;
pub(crate) use fan::Fan;
pub(crate) use halving::{Halving, Part};
pub(crate) use tree::{Fork, Tree};

use datatype::Op;

/// One rank's view of how a group lies on hosts. Communicators over one group can share it.
#[derive(Debug)]
pub struct Plan {
    pub(crate) rank: usize,
    pub(crate) size: usize,
    pub(crate) oversubscribed: bool,
    pub(crate) one_host: bool,
    by_rank: Tree,
    /// Absent on one host, where it would equal `by_rank`.
    by_host: Option<Tree>,
}

impl Plan {
    /// Plans for `rank` among `size` ranks. `oversubscribed` says that ranks outnumber cores. All ranks must
    /// agree on it, and on which ranks share a host.
    pub fn new(rank: usize, size: usize, host_of: impl Fn(usize) -> usize, oversubscribed: bool) -> Self {
        let hosts: Vec<usize> = (0..size).map(host_of).collect();
        let one_host = hosts.iter().all(|&host| host == hosts[0]);
        // Two ranks do best by a plain exchange, even on one core.
        let oversubscribed = oversubscribed && size > 2;
        let (by_rank, by_host) = if one_host && !oversubscribed {
            (Tree::of_equals(rank, size), None)
        } else {
            (Tree::by_rank(rank, &hosts), (!one_host).then(|| Tree::by_host(rank, &hosts)))
        };
        Self { rank, size, oversubscribed, one_host, by_rank, by_host }
    }

    /// The tree that crosses the network least.
    #[inline]
    pub(crate) fn nearest(&self) -> &Tree {
        self.by_host.as_ref().unwrap_or(&self.by_rank)
    }

    /// The tree along which `op` is evaluated. Placement shapes it only where no bit of the result can tell.
    #[inline]
    pub(crate) fn tree_for(&self, op: &Op, data: &datatype::Elements) -> &Tree {
        match &self.by_host {
            Some(tree) if op.is_exact(data.datatype()) => tree,
            _ => &self.by_rank,
        }
    }

    /// Whether a step costs a context switch rather than a message, so that one flat step beats a tree.
    pub(crate) fn prefers_flat(&self) -> bool {
        self.oversubscribed && self.one_host
    }
}
