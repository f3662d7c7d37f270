//! A spawned job and its parents, as one communicator.

use std::sync::OnceLock;

use crate::{Comm, Result};

pub(crate) static FAMILY: OnceLock<Comm> = OnceLock::new();

/// Has a spawned job meet its parents, who wait for that.
pub(crate) fn meet_parent(world: &engine::Comm) -> Result<()> {
    if let Some(parent) = world.meet_parent("campion::init")? {
        let family = merged(parent, "campion::init", true)?;
        FAMILY.get_or_init(|| family);
    }
    Ok(())
}

pub(crate) fn merged(sides: engine::Comm, call: &'static str, last: bool) -> Result<Comm> {
    let merged = Comm::new(sides.merge(call, last)?);
    Ok(Comm { sides: Some(sides), ..merged })
}
