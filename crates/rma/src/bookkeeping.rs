//! What a window remembers from one call to the next.

use std::collections::VecDeque;
use std::ops::Range;

use engine::{Error, RequestId, Result};
use rustc_hash::FxHashMap;

use crate::batch::Batch;
use crate::direct::Copier;
use crate::regions::Regions;

/// How many empty batches keep their memory.
const SPARE_BATCHES: usize = 32;

/// Regions of another process that have been found, which hold until that detaches any.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) regions: Regions,
    pub(crate) count: usize,
    pub(crate) detachments: u64,
}

/// The batches that wait to go.
#[derive(Default)]
pub(crate) struct Gathered {
    /// By rank, each with the pid if single copy reaches it.
    waiting: FxHashMap<u32, (Option<u32>, Batch)>,
    spare: Vec<Batch>,
    pub(crate) weight: usize,
    /// For each rank, why the first batch failed that no call has reported.
    failures: Vec<(u32, Error)>,
    copier: Copier,
}

impl Gathered {
    /// Lets `push` add to a rank's batch, and gives that batch's weight.
    #[inline]
    pub fn add(&mut self, rank: u32, pid: Option<u32>, push: impl FnOnce(&mut Batch)) -> usize {
        let (_, batch) =
            self.waiting.entry(rank).or_insert_with(|| (pid, self.spare.pop().unwrap_or_default()));
        self.weight -= batch.weight();
        push(batch);
        self.weight += batch.weight();
        batch.weight()
    }

    /// Gives `send` each batch for `ranks` that is due, with its rank and pid.
    pub fn drain(
        &mut self,
        ranks: Range<u32>,
        is_due: impl Fn(&Batch) -> bool,
        mut send: impl FnMut(u32, Option<u32>, &Batch, &mut Copier) -> Result<()>,
    ) {
        let mut stays = |&rank: &u32, (pid, batch): &mut (Option<u32>, Batch)| {
            if !ranks.contains(&rank) || !is_due(batch) {
                return true;
            }
            if let Err(error) = send(rank, *pid, batch, &mut self.copier)
                && self.failures.iter().all(|(other, _)| *other != rank)
            {
                self.failures.push((rank, error));
            }
            self.weight -= batch.weight();
            batch.clear();
            self.spare.extend((self.spare.len() < SPARE_BATCHES).then(|| std::mem::take(batch)));
            false
        };
        if ranks.len() > 1 {
            self.waiting.retain(stays);
        } else if self.waiting.get_mut(&ranks.start).is_some_and(|entry| !stays(&ranks.start, entry)) {
            self.waiting.remove(&ranks.start);
        }
    }

    pub fn take_failure(&mut self, ranks: Range<u32>) -> Result<()> {
        let theirs = self.failures.extract_if(.., |(rank, _)| ranks.contains(rank));
        theirs.last().map_or(Ok(()), |(_, error)| Err(error))
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.failures.is_empty()
    }
}

/// What has been started towards one rank.
#[derive(Default)]
pub(crate) struct Outstanding {
    pub(crate) transfers: VecDeque<Transfer>,
    /// Requests since the target last confirmed all.
    pub(crate) unconfirmed: usize,
    /// Some of those change the target and have no reply.
    pub(crate) needs_confirming: bool,
}

/// A request that moves bytes from or into the origin's buffers.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) id: RequestId,
    pub(crate) is_reply: bool,
}

/// The epochs of active-target synchronisation.
#[derive(Default)]
pub(crate) struct Active {
    pub(crate) targets: Option<Vec<u32>>,
    /// A receive for each origin's word that it has completed.
    pub(crate) origins: Option<Vec<RequestId>>,
}
