//! What the protocol and reports need to know of a communicator.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::{CommId, Group, PeerId};

/// The parent of contexts that groups derive with no communicator.
pub const ROOT: u32 = 0;

/// The context ids of the addressed group.
#[derive(Clone, Default)]
pub struct Remote {
    pub common: u32,
    /// If they differ. They are not known until a non-blocking duplication has ended.
    pub each: Option<Arc<OnceLock<Box<[u32]>>>>,
}

#[derive(Default)]
pub struct Members {
    /// The group that ranks in sends and receives refer to.
    pub addressed: Group,
    pub remote: Remote,
    pub id: CommId,
    pub session: u32,
    /// Picks a context derived from the remote one; 0 for that context itself.
    pub derived: u64,
    /// An intercommunicator's own side.
    pub local: Option<Arc<Members>>,
    pub is_revoked: AtomicBool,
    /// How many of its deaths the program has acknowledged.
    pub acknowledged: AtomicU32,
    /// Its messages are the library's own.
    pub internal: AtomicBool,
    /// For the context of a partitioned transfer: the program's communicator, and its tag.
    pub partitioned: OnceLock<(Arc<Members>, u32)>,
    pub returns_errors: AtomicBool,
    pub name: Mutex<String>,
}

/// From each process that is addressed, with its context id.
impl FromIterator<(PeerId, u32)> for Members {
    fn from_iter<I: IntoIterator<Item = (PeerId, u32)>>(members: I) -> Self {
        let (peers, ids): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let common = ids.first().copied().unwrap_or_default();
        let each = ids.iter().any(|&id| id != common).then(|| Arc::new(ids.into_boxed_slice().into()));
        Self::new(peers.into_iter().collect(), Remote { common, each })
    }
}

impl Members {
    pub fn new(addressed: Group, remote: Remote) -> Self {
        Self { addressed, remote, ..Self::default() }
    }

    pub fn sides(&self) -> impl Iterator<Item = &Self> {
        self.local.as_deref().into_iter().chain([self])
    }

    #[inline(always)]
    pub fn context_of(&self, rank: u32) -> u32 {
        let Some(each) = &self.remote.each else { return self.remote.common };
        each.get().map_or(ROOT, |ids| ids[rank as usize])
    }

    /// The communicator that the program knows this one's operations by.
    pub fn owner(&self) -> &Self {
        self.partitioned.get().map_or(self, |(owner, _)| owner)
    }

    pub fn returns_errors(&self) -> bool {
        self.owner().returns_errors.load(Ordering::Relaxed)
    }

    pub fn name(&self) -> String {
        let name = self.owner().name.lock().unwrap();
        if name.is_empty() { format!("a communicator of {}", self.addressed.size()) } else { name.clone() }
    }
}
