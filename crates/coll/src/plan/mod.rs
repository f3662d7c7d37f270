//! Who talks to whom: worked out once for a group, and kept.

mod cuts;
mod fan;
mod halving;
mod homes;
mod steps;
mod tree;

pub use cuts::{Cuts, gcd};
pub(crate) use fan::Fan;
pub use homes::Homes;
pub(crate) use steps::{Halving, Part};
pub use tree::Domains;
pub(crate) use tree::{Fork, Tree};

use std::collections::HashSet;

use datatype::{Elements, Op};
use tree::Tiers;

/// So few ranks of one host take no more rounds when all talk to all, wherever they lie.
const FEW: usize = 4;

/// One rank's view of how a group lies on hosts, and within its own. Communicators over one group can share it.
#[derive(Debug)]
pub struct Plan {
    pub(crate) rank: usize,
    pub(crate) size: usize,
    pub(crate) oversubscribed: bool,
    pub(crate) one_host: bool,
    /// Whether it is on one host, and has no use for that host's domains.
    pub(crate) is_uniform: bool,
    /// The tree that gives reductions their bits.
    pub(crate) by_rank: Tree,
    /// Absent on one host. It has no tiers, and so is the same on all hosts.
    by_host: Option<Tree>,
    /// Present if this host's domains matter. It differs from other hosts' within the nodes.
    by_domain: Option<Tree>,
}

/// For the ranks of one host, each one's domain of the largest kind that they do not all share, unless none
/// share one.
fn largest_domains(domains: &[Domains]) -> Option<Vec<usize>> {
    let level =
        (0..domains[0].len()).find(|&level| domains.iter().any(|it| it[level] != domains[0][level]))?;
    let names: Vec<usize> =
        domains.iter().map(|it| it[level].map_or(usize::MAX, |name| name as usize)).collect();
    (HashSet::<&usize>::from_iter(&names).len() < names.len()).then_some(names)
}

impl Plan {
    /// Plans for `rank`. `oversubscribed` says that ranks outnumber cores. All ranks must agree on it and on the
    /// hosts; and a host's ranks on each other's domains, which are asked for on this host alone.
    pub fn new(rank: usize, hosts: &Homes, domains: &dyn Fn(usize) -> Domains, oversubscribed: bool) -> Self {
        let (size, one_host) = (hosts.cuts.size(), hosts.count() == 1);
        // Two ranks do best by a plain exchange, even on one core.
        let oversubscribed = oversubscribed && size > 2;
        let differ = !oversubscribed && hosts.mates_of(rank).any(|mate| domains(mate) != domains(rank));
        let tiers = differ.then_some(Tiers { domains, in_all_nodes: one_host });
        let trees = |homes: &Homes| {
            (Tree::by_rank(rank, homes, tiers), differ.then(|| Tree::by_home(rank, homes, tiers)))
        };
        let (by_rank, by_domain) = if !one_host || oversubscribed {
            trees(hosts)
        } else {
            let homes =
                (differ && size > FEW).then(|| largest_domains(&Vec::from_iter((0..size).map(domains))));
            homes
                .flatten()
                .map_or_else(|| (Tree::of_equals(rank, size), None), |it| trees(&Homes::listed(&it)))
        };
        let by_host = (!one_host).then(|| Tree::by_home(rank, hosts, None));
        let is_uniform = one_host && by_domain.is_none();
        Self { rank, size, oversubscribed, one_host, is_uniform, by_rank, by_host, by_domain }
    }

    /// The tree that crosses the network, sockets and caches least. Between hosts, only a leader or the root
    /// may be addressed by it.
    #[inline]
    pub(crate) fn nearest(&self) -> &Tree {
        self.by_domain.as_ref().or(self.by_host.as_ref()).unwrap_or(&self.by_rank)
    }

    /// The nearest tree in which every rank has the place that all others give it.
    #[inline]
    pub(crate) fn in_common_order(&self) -> &Tree {
        match (&self.by_host, &self.by_domain) {
            (Some(common), Some(own)) if own.is_regrouped() => common,
            _ => self.nearest(),
        }
    }

    /// The tree along which `op` is evaluated. Placement shapes it only where no bit of the result can tell.
    #[inline]
    pub(crate) fn tree_for(&self, op: &Op, data: &Elements) -> &Tree {
        if !self.is_uniform && op.is_exact(data.datatype()) { self.nearest() } else { &self.by_rank }
    }

    /// Halving pairs any ranks of two hosts, so it needs a tree whose whole shape all know.
    pub(crate) fn halving_for(&self, op: &Op, data: &Elements) -> &Halving {
        let common = self.by_host.as_ref().filter(|_| op.is_exact(data.datatype()));
        common.unwrap_or_else(|| self.tree_for(op, data)).halving()
    }

    /// Whether a step costs a context switch rather than a message, so that one flat step beats a tree.
    pub(crate) fn prefers_flat(&self) -> bool {
        self.oversubscribed && self.one_host
    }
}
