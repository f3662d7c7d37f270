//! Going on after ranks have died or left: the User-Level Failure Mitigation interface.

mod assembly;
mod consensus;
mod tally;

use std::sync::atomic::Ordering;

use assembly::Assembly;
use consensus::decide;

use crate::comm::digest;
use crate::construct::{Ballot, Contexts};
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

    /// Takes a place in the order of agreements now. Once polled, the future must be run to its end, as a task is.
    pub fn agree_later(&self, flag: u32) -> impl Future<Output = Agreement> + Send + use<> {
        let (assembly, side, mut cleared) = (Assembly::convene(self), self.own_side(), [0; 4]);
        cleared[side] = (!flag).into();
        let heard_side = side ^ usize::from(self.local_side().is_some());
        async move {
            let tally = decide(&assembly, cleared).await;
            Agreement { flag: !(tally.bits[heard_side] as u32), error: assembly.complaint(&tally) }
        }
    }

    /// A communicator of the members that have neither died nor finalized, in their old order.
    pub fn shrink(&self, call: &'static str) -> Result<Self> {
        self.engine().block_on_lane(self.lane(), call, self.shrink_later())
    }

    /// As [`Self::agree_later`], for [`Self::shrink`].
    pub fn shrink_later(&self) -> impl Future<Output = Result<Self>> + Send + use<> {
        let assembly = Assembly::convene(self);
        let key = digest((self.members().key, "shrink", assembly.number));
        let reserved = Contexts::bid(self.engine(), self.local_side().is_some(), key);
        async move {
            let mut ballot = reserved.as_ref().map_or(Ballot::default(), |(bid, _)| bid.ballot());
            ballot.is_full = reserved.is_err().into();
            let tally = decide(&assembly, bytemuck::cast(ballot)).await;
            let ((bid, contexts), Assembly { comm, members, own, .. }) = (reserved?, &assembly);
            ensure!(!tally.is_absent(*own), ProcFailed, "the other ranks count this one as dead or cut off");
            let [ours, addressed] = [comm.group(), comm.addressed()].map(|group| {
                group.without(tally.absent().filter_map(|member| group.rank_of(members.peer(member))))
            });
            ensure!(addressed.size() > 0, ProcFailed, "no rank of the remote group is left");
            let shrunk = contexts.assemble(comm, key, [&ours, &addressed]);
            bid.settle(&bytemuck::cast(tally.bits), &shrunk).map(|()| shrunk)
        }
    }
}
