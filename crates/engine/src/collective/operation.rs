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
