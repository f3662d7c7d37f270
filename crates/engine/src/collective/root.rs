//! Which rank a collective gathers to or spreads from.

use super::*;

/// The root of a collective, checked against its communicator by [`Comm::root`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// A rank of an intracommunicator.
    Within(usize),
    /// This rank's part on an intercommunicator.
    Between(inter::Root),
}

impl Root {
    /// The root itself, on an intercommunicator.
    pub const HERE: Self = Self::Between(inter::Root::Here);
    /// Any other rank of the root's group.
    pub const BESIDE: Self = Self::Between(inter::Root::Beside);

    pub fn is_here(self, comm: &Comm) -> bool {
        self == Self::HERE || self == Self::Within(comm.rank() as usize)
    }

    /// Whether this rank is among those that the root gathers from or scatters to.
    pub fn serves_this_rank(self) -> bool {
        self != Self::HERE && self != Self::BESIDE
    }
}

impl Comm {
    /// The root that has `rank` in the addressed group.
    #[inline]
    pub fn root(&self, rank: i64) -> Result<Root> {
        let size = i64::from(self.addressed().size());
        ensure!((0..size).contains(&rank), Root, "root is {rank}, but the ranks are 0 to {}", size - 1);
        let across = Root::Between(inter::Root::Across(rank as usize));
        Ok(if self.local_side().is_some() { across } else { Root::Within(rank as usize) })
    }
}
