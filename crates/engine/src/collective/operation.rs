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

    /// What all ranks must give alike, for check mode.
    fn terms(&self) -> Terms {
        self.operands().map(Terms::of_reduction).unwrap_or_default()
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

/// What all ranks must give alike. A rank leaves out what it does not know.
#[derive(Default)]
pub struct Terms {
    root: Option<usize>,
    operation: Option<&'static str>,
    bytes: Option<usize>,
    datatype: Option<(u64, String)>,
}

impl Terms {
    pub fn of_bytes(bytes: usize) -> Self {
        Self { bytes: Some(bytes), ..Self::default() }
    }

    /// `mine` is this rank's own block, unless that is in place.
    pub fn of_blocks(mine: Option<&Buffer>, all: &Blocks) -> Self {
        match all {
            Blocks::Regular { .. } => Self::of_bytes(mine.map_or_else(|| all.get(0).len(), Buffer::len)),
            Blocks::Listed(_) => Self::default(),
        }
    }

    pub fn of_reduction(Operands { input, op, .. }: &Operands) -> Self {
        Self {
            operation: Some(op.operator().map_or("a user's operation", |operator| operator.name())),
            datatype: signature(input.datatype(), input.size()).map(|hash| (hash, name_of(input.datatype()))),
            ..Self::of_bytes(input.size())
        }
    }

    pub fn rooted(self, root: Root) -> Self {
        Self { root: if let Root::Within(rank) = root { Some(rank) } else { None }, ..self }
    }

    /// A line for the call, and one for each term: what is compared, a tab, and words for it.
    pub(super) fn statement(self, call: &str, kind: &str) -> String {
        let both =
            |words: Option<String>| words.map(|words| format!("{words}\t with {words}")).unwrap_or_default();
        let datatype = self.datatype.map(|(hash, name)| format!("{hash}\t with {name}")).unwrap_or_default();
        let (root, operation) =
            (both(self.root.map(|root| format!("root {root}"))), both(self.operation.map(Into::into)));
        let bytes = both(self.bytes.map(|bytes| format!("{bytes} bytes")));
        format!("{call}\n{kind}\t\n{root}\n{operation}\n{bytes}\n{datatype}")
    }
}
