//! What every collective operation is and says of itself.

use super::*;

/// A collective operation with its arguments. The memory that it names must stay valid until it has ended.
pub trait Collective: Send + Sync {
    /// The body may keep nothing across an `await` that is tied to a thread.
    fn run(&self, link: &Link<'_>) -> impl Future<Output = ()>;

    /// For a reduction.
    fn operands(&self) -> Option<&Operands> {
        None
    }

    /// For check mode: the name that all ranks' operations must have.
    fn kind(&self) -> &'static str {
        let path = std::any::type_name::<Self>().split('<').next().unwrap_or_default();
        path.rsplit("::").next().unwrap_or_default()
    }

    /// For check mode: what the arguments demand of other ranks'.
    fn terms(&self, comm: &Comm) -> Terms {
        self.operands().map(|operands| Terms::of_reduction(comm, operands, None)).unwrap_or_default()
    }
}

impl<C: Collective> Collective for Arc<C> {
    fn run(&self, link: &Link<'_>) -> impl Future<Output = ()> {
        C::run(self, link)
    }

    fn operands(&self) -> Option<&Operands> {
        C::operands(self)
    }
}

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
