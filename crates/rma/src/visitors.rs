//! Who may reach whose part of a window over the fabric.
//!
//! An adapter cannot turn an origin away gracefully. So an origin asks before its first access, and a rank that
//! leaves by itself waits until those that have asked have let go.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use engine::rdma::Remote;
use engine::{Comm, Registration};
use os::Span;

/// What a rank tells the others: its fabric, or 0; whether that has atomics; and its part's base and key.
pub(crate) type Pass = [u64; 4];

pub(crate) struct Fabric {
    /// Each rank's base and key.
    parts: Vec<[u64; 2]>,
    /// All accumulates on its integers then go over the fabric, even a rank's own: an adapter's atomics need not
    /// be atomic against a processor's.
    pub has_atomics: bool,
    pub visits: Mutex<Visits>,
}

#[derive(Default)]
pub(crate) struct Visits {
    /// The ranks that have let this one in, and those that have left.
    pub hosts: BTreeSet<u32>,
    pub departed: BTreeSet<u32>,
    /// The ranks that this one has let in.
    pub visitors: BTreeSet<u32>,
    pub is_leaving: bool,
    pub registration: Option<Registration>,
}

impl Fabric {
    /// Registers this rank's part, if the window's ranks may all be on one fabric.
    ///
    /// # Safety
    /// The part stays valid while the registration lasts.
    pub unsafe fn offer(comm: &Comm, part: Span) -> Option<(Pass, Option<Registration>)> {
        let engine = comm.engine();
        let (dialect, has_atomics) = engine.fabric()?;
        comm.group().peers().any(|peer| !engine.is_local(peer)).then_some(())?;
        // Two jobs may have one provider, and yet talk over sockets.
        let mut hasher = DefaultHasher::new();
        (dialect, engine.job().id).hash(&mut hasher);
        // SAFETY: as the caller promises.
        let registration = if part.len > 0 { Some(unsafe { engine.register(part) }?) } else { None };
        let Remote { base, key, .. } = registration.as_ref().map(|it| it.remote).unwrap_or_default();
        Some(([hasher.finish() | 1, has_atomics.into(), base, key], registration))
    }

    /// The same on all ranks.
    pub fn agreed(
        passes: impl Iterator<Item = Pass> + Clone,
        registration: Option<Registration>,
    ) -> Option<Self> {
        let [fabric, ..] = passes.clone().next()?;
        (fabric != 0 && passes.clone().all(|pass| pass[0] == fabric)).then(|| Self {
            has_atomics: passes.clone().all(|pass| pass[1] != 0),
            parts: passes.map(|[_, _, base, key]| [base, key]).collect(),
            visits: Visits { registration, ..Visits::default() }.into(),
        })
    }

    pub fn remote(&self, rank: u32, offset: usize, len: usize) -> Remote {
        let [base, key] = self.parts[rank as usize];
        Remote { base: base + offset as u64, key, raw_key: None, len }
    }
}
