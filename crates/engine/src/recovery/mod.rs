//! Going on after ranks have died or left: the User-Level Failure Mitigation interface.

mod consensus;
mod tally;

use std::sync::atomic::Ordering;

use consensus::Consensus;

use crate::construct::Contexts;
use crate::lane::Runner;
use crate::{Comm, Error, Group, Result};

/// What an agreement gives, the same on every rank that outlives it.
#[derive(Debug, Clone)]
#[must_use]
pub struct Agreement {
    /// The bitwise AND of the flags of the ranks that took part; of the remote ones, if there are two groups.
    pub flag: u32,
    /// Set if a rank has died and not all have acknowledged that, or has finalized instead of taking part.
    pub error: Option<Error>,
}

impl Comm {
    /// Ends every operation on the communicator, on all its members, except agreement and shrinking.
    pub fn revoke(&self) {
        self.lane().lock().revoke(self.members());
    }

    pub fn is_revoked(&self) -> bool {
        self.lane().progress(Runner::Tester);
        self.lane().lock().is_revoked(self.id().context)
    }

    /// The members that are known here to have died. Later calls only add to the end.
    pub fn failed(&self) -> Group {
        self.lane().progress(Runner::Tester);
        self.lane().lock().dead_of(self.members()).collect()
    }

    /// Acknowledges up to the first `count` of [`Self::failed`], and gives all that are acknowledged.
    /// Wildcard receives and agreements no longer fail because of those.
    pub fn acknowledge_failed(&self, count: u32) -> Group {
        let failed = self.failed();
        let count = count.min(failed.size());
        let count = self.members().acknowledged.fetch_max(count, Ordering::Relaxed).max(count);
        failed.peers().take(count as usize).collect()
    }

    pub fn agree(&self, call: &'static str, flag: u32) -> Agreement {
        self.engine().block_on_lane(self.lane(), call, self.agree_later(flag))
    }

    /// Takes a place in the order of agreements now. If the future is dropped, the others wait until this rank leaves.
    pub fn agree_later(&self, flag: u32) -> impl Future<Output = Agreement> + Send + use<> {
        let consensus = Consensus::begin(self);
        async move {
            let tally = consensus.decide(flag, None).await;
            let is_inter = consensus.comm.local_side().is_some();
            let flag = !tally.cleared[consensus.own_side() ^ usize::from(is_inter)];
            Agreement { flag, error: consensus.complaint(&tally) }
        }
    }

    /// A communicator of the members that have neither died nor finalized, in their old order.
    pub fn shrink(&self, call: &'static str) -> Result<Self> {
        self.engine().block_on_lane(self.lane(), call, self.shrink_later())
    }

    /// As [`Self::agree_later`], for [`Self::shrink`].
    pub fn shrink_later(&self) -> impl Future<Output = Result<Self>> + Send + use<> {
        let consensus = Consensus::begin(self);
        let contexts = Contexts::reserve(self.engine(), self.local_side().is_some());
        async move {
            let (comm, ids) = (&consensus.comm, contexts.as_ref().ok().map(Contexts::ids));
            let tally = consensus.decide(if ids.is_some() { u32::MAX } else { 0 }, ids).await;
            let contexts = contexts?;
            ensure!(tally.cleared == [0; 2], Other, "another rank has no room for a communicator");
            let is_present = tally.survivors().any(|(member, _)| member == consensus.own);
            ensure!(is_present, ProcFailed, "the other ranks count this one as dead or cut off");
            let shrunk = contexts.assemble(comm, |side| {
                let all = tally.survivors().map(|(member, ids)| (consensus.members.peer(member), ids[side]));
                all.filter(|&(peer, _)| [comm.group(), comm.addressed()][side].contains(peer)).collect()
            });
            ensure!(shrunk.addressed().size() > 0, ProcFailed, "no rank of the remote group is left");
            Ok(shrunk)
        }
    }
}
