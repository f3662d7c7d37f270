//! The first and last steps of every constructor: reserving contexts, and giving them their members.

use super::naming::Bid;
use crate::comm::Reserved;
use crate::members::Members;
use crate::{Comm, Engine, Group, Place, Result};

/// A rank's contexts for a communicator that is being made.
pub struct Contexts {
    /// For messages within its own group.
    pub inner: Reserved,
    /// For those from the other group of an intercommunicator.
    pub outer: Option<Reserved>,
}

impl Contexts {
    pub fn reserve(engine: &Engine, is_inter: bool) -> Result<Self> {
        let reserve = || Reserved::on(&engine.lanes.first);
        Ok(Self { inner: reserve()?, outer: is_inter.then(reserve).transpose()? })
    }

    /// Reserves them, and claims their names.
    pub fn bid(engine: &Engine, is_inter: bool, seed: u64) -> Result<(Bid, Self)> {
        let contexts = Self::reserve(engine, is_inter)?;
        Ok((Bid::new(seed, [Some(&contexts.inner), contexts.outer.as_ref()]), contexts))
    }

    /// `groups` are the own one, and for an intercommunicator the other. A group that the parent has too is kept
    /// once, and so is its plan. The communicator can send once its bid is settled.
    pub fn assemble(self, parent: &Comm, key: u64, groups: [&Group; 2]) -> Comm {
        // A simulated rank has no program.
        let made =
            if parent.engine().lanes.options.scheduler.is_some() { Place::default() } else { Place::here() };
        let build = |context, side: usize, local| {
            let (group, model) = (groups[side], [parent.group(), parent.addressed()][side]);
            let addressed = if group == model { model } else { group }.clone();
            Comm::new(
                parent.session(),
                context,
                Members { addressed, key, made, ..Members::default() },
                local,
            )
        };
        let inner = build(self.inner, 0, None);
        let comm = self.outer.into_iter().fold(inner, |inner, outer| build(outer, 1, Some(inner)));
        (comm.group() == parent.group()).then(|| comm.share_plan(parent));
        comm
    }
}
