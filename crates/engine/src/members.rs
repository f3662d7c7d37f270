//! What the protocol and reports need to know of a communicator.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::{CommId, Group, Place};

/// The parent of contexts that groups derive with no communicator.
pub const ROOT: u32 = 0;
const FEW: u32 = 64;

#[derive(Default)]
pub struct Members {
    /// The group that ranks in sends and receives refer to.
    pub addressed: Group,
    /// What all members' messages call the context, or the one that it is derived from. It is [`ROOT`] until the
    /// constructor has ended.
    pub wire_id: AtomicU32,
    /// The same on all members, and on no other communicator that has been made to last.
    pub key: u64,
    pub id: CommId,
    pub session: u32,
    /// Picks a context derived from the one on the wire; 0 for that context itself.
    pub derived: u64,
    /// Whether a small message may go with no request.
    pub may_send_at_once: bool,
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
    pub made: Place,
}

impl Members {
    /// Whether one rank had better not send to all.
    pub fn is_large(&self) -> bool {
        self.sides().map(|side| side.addressed.size()).sum::<u32>() > FEW
    }

    pub fn sides(&self) -> impl Iterator<Item = &Self> {
        self.local.as_deref().into_iter().chain([self])
    }

    #[inline(always)]
    pub fn wire_id(&self) -> u32 {
        self.wire_id.load(Ordering::Relaxed)
    }

    /// The communicator that the program knows this one's operations by.
    pub fn owner(&self) -> &Self {
        self.partitioned.get().map_or(self, |(owner, _)| owner)
    }

    pub fn returns_errors(&self) -> bool {
        self.owner().returns_errors.load(Ordering::Relaxed)
    }

    pub fn for_journal(&self) -> journal::Communicator {
        journal::Communicator { key: self.owner().key, name: self.name() }
    }

    /// One that has none is called by where it was made, for which the program's files are read once.
    pub fn name(&self) -> String {
        let is_unnamed = self.owner().name.lock().unwrap().is_empty();
        let place = if is_unnamed { self.owner().made.headline() } else { String::new() };
        self.plain_name() + if place.is_empty() { "" } else { " made" } + &place
    }

    /// For words that will probably never be shown.
    pub fn plain_name(&self) -> String {
        let name = self.owner().name.lock().unwrap();
        if name.is_empty() { format!("a communicator of {}", self.addressed.size()) } else { name.clone() }
    }
}
