//! Who talks to whom: worked out once for a group, and kept.

mod fan;
mod halving;
mod steps;
mod tree;

pub(crate) use fan::Fan;
pub(crate) use steps::{Halving, Part};
pub use tree::Domains;
pub(crate) use tree::{Fork, Tree};

use std::collections::HashSet;

use datatype::{Elements, Op};

/// So few ranks of one host take no more rounds when all talk to all, wherever they lie.
const FEW: usize = 4;

/// Where a rank runs.
#[derive(Debug, Clone, Copy)]
pub struct Location {
    pub host: usize,
    /// Only the ranks of that host use these, so only they need know them.
    pub domains: Domains,
}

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
    /// Plans for `rank` among `size` ranks. `oversubscribed` says that ranks outnumber cores. All ranks must agree
    /// on it, and on which ranks share a host; and a host's ranks on each other's domains.
    pub fn new(rank: usize, size: usize, locate: impl Fn(usize) -> Location, oversubscribed: bool) -> Self {
        let here = locate(rank);
        let known =
            |Location { host, domains }| (host, if host == here.host { domains } else { here.domains });
        let (hosts, domains): (Vec<usize>, Vec<Domains>) = (0..size).map(locate).map(known).unzip();
        let one_host = hosts.iter().all(|&host| host == here.host);
        // Two ranks do best by a plain exchange, even on one core.
        let oversubscribed = oversubscribed && size > 2;
        let differ = !oversubscribed && domains.iter().any(|&it| it != here.domains);
        let domains = differ.then_some(&domains[..]);
        let trees = |homes: &[usize]| {
            (Tree::by_rank(rank, homes, domains), differ.then(|| Tree::by_home(rank, homes, domains)))
        };
        let (by_rank, by_domain) = if !one_host || oversubscribed {
            trees(&hosts)
        } else {
            let homes = domains.filter(|_| size > FEW).and_then(largest_domains);
            homes.map_or_else(|| (Tree::of_equals(rank, size), None), |homes| trees(&homes))
        };
        let by_host = (!one_host).then(|| Tree::by_home(rank, &hosts, None));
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
            (Some(common), Some(own)) if !own.has_the_order_of(common) => common,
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
