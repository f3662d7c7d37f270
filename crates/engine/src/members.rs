//! What the protocol and reports need to know of a communicator.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::group::Group;
use crate::ids::CommId;

/// The parent of contexts that groups derive with no communicator.
pub const ROOT: u32 = 0;

/// The context ids of the addressed group.
#[derive(Clone)]
pub enum Remote {
    Same(u32),
    /// Not known until a non-blocking duplication has ended.
    Each(Arc<OnceLock<Box<[u32]>>>),
}

impl Remote {
    pub fn of(ids: &[u32]) -> Self {
        let first = ids.first().copied().unwrap_or_default();
        let each = || Self::Each(Arc::new(Box::<[u32]>::from(ids).into()));
        if ids.iter().all(|&id| id == first) { Self::Same(first) } else { each() }
    }
}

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

impl Members {
    pub fn new(id: CommId, session: u32, addressed: Group, remote: Remote) -> Self {
        let (is_revoked, acknowledged, internal, partitioned, returns_errors, name) = Default::default();
        let (derived, local) = (0, None);
        Self {
            addressed,
            remote,
            id,
            session,
            derived,
            local,
            is_revoked,
            acknowledged,
            internal,
            partitioned,
            returns_errors,
            name,
        }
    }

    pub fn sides(&self) -> impl Iterator<Item = &Self> {
        self.local.as_deref().into_iter().chain([self])
    }

    #[inline(always)]
    pub fn context_of(&self, rank: u32) -> u32 {
        match &self.remote {
            Remote::Same(id) => *id,
            Remote::Each(ids) => ids.get().map_or(ROOT, |ids| ids[rank as usize]),
        }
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
