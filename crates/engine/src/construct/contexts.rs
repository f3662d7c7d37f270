//! The first and last steps of every constructor: reserving contexts, and giving them their members.

use crate::comm::Reserved;
use crate::members::Members;
use crate::{Comm, Engine, Result};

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

    /// What the other members must be told.
    pub fn ids(&self) -> [u32; 2] {
        [self.inner.id, self.outer.as_ref().map_or(0, |outer| outer.id)]
    }

    /// `members(0)` gives the own group with its inner contexts, and `members(1)` the other with its outer ones.
    /// A group that the parent has too is kept once, and so is its plan.
    pub fn assemble(self, parent: &Comm, members: impl Fn(usize) -> Members) -> Comm {
        let build = |context, side: usize, local| {
            let (mut members, model) = (members(side), [parent.group(), parent.addressed()][side]);
            let is_same = members.addressed == *model;
            is_same.then(|| members.addressed = model.clone());
            Comm::new(parent.session(), context, members, local)
        };
        let inner = build(self.inner, 0, None);
        let comm = self.outer.into_iter().fold(inner, |inner, outer| build(outer, 1, Some(inner)));
        (comm.group() == parent.group()).then(|| comm.share_plan(parent));
        comm
    }
}
