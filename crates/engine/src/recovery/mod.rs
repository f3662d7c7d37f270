//! Going on after ranks have died or left: the User-Level Failure Mitigation interface.

mod consensus;
mod tally;

use std::sync::atomic::Ordering;

use consensus::Assembly;
use node_table::State;
use tally::{Ballot, Tally};

use crate::lane::Runner;
use crate::{Class, Comm, Error, Group, Reserved, Result};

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
        let assembly = Assembly::convene(self);
        let ballot = Ballot { flag, contexts: [0; 2] };
        async move {
            let tally = assembly.decide(ballot).await;
            Agreement { flag: tally.flags[assembly.other_side()], error: assembly.complaint(&tally) }
        }
    }

    /// A communicator of the members that have neither died nor finalized, in their old order.
    pub fn shrink(&self, call: &'static str) -> Result<Self> {
        self.engine().block_on_lane(self.lane(), call, self.shrink_later())
    }

    /// As [`Self::agree_later`], for [`Self::shrink`].
    pub fn shrink_later(&self) -> impl Future<Output = Result<Self>> + Send + use<> {
        let (assembly, comm) = (Assembly::convene(self), self.clone());
        let reserve = || Reserved::new(self.engine());
        let contexts = reserve().and_then(|own| Ok((own, self.local_side().map(|_| reserve()).transpose()?)));
        let ids = contexts.as_ref().map(|(own, local)| [own.id(), local.as_ref().map_or(0, Reserved::id)]);
        let ballot = Ballot { flag: u32::from(ids.is_ok()), contexts: ids.unwrap_or_default() };
        async move {
            let tally = assembly.decide(ballot).await;
            let (own, local) = contexts?;
            if tally.flags.contains(&0) {
                return Err(Error::new(Class::Other, "another rank has no room for a communicator"));
            }
            if !tally.is_present(assembly.own_index()) {
                return Err(Error::new(
                    Class::ProcFailed,
                    "the other ranks count this one as dead or cut off",
                ));
            }
            let build = |reserved, side, which, local| {
                let (group, ids) = assembly.survivors(&tally, side, which);
                Self::assemble(comm.session(), reserved, group, &ids, local)
            };
            let local = local.map(|local| build(local, assembly.own_side(), 1, None));
            let shrunk = build(own, assembly.other_side(), 0, local);
            if shrunk.addressed().size() == 0 {
                return Err(Error::new(Class::ProcFailed, "no rank of the remote group is left"));
            }
            Ok(shrunk)
        }
    }
}

impl Assembly {
    fn survivors(&self, tally: &Tally, side: usize, which: usize) -> (Group, Vec<u32>) {
        let members =
            self.members().filter(|&member| self.side_of(member) == side && tally.is_present(member));
        (
            members.clone().map(|member| self.peer(member)).collect(),
            members.map(|member| tally.contexts[member][which]).collect(),
        )
    }

    fn complaint(&self, tally: &Tally) -> Option<Error> {
        let (member, state) = tally.unexcused()?;
        let (class, fate) = match state {
            State::Failed => (Class::ProcFailed, "has died, and not every rank has acknowledged that"),
            _ => (Class::ProcFinalized, "has finalized without taking part in the agreement"),
        };
        let ((_, rank), comm) = (self.route(member), self.comm());
        Some(
            Error::new(class, format!("rank {rank} of {} {fate}", comm.members().name()))
                .about(rank)
                .on(comm.id()),
        )
    }
}
