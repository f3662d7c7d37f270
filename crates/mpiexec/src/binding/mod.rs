//! Which processors each of a host's ranks may run on.

mod assign;
mod pins;
#[cfg(test)]
mod tests;
mod topology;

use serde::{Deserialize, Serialize};

pub use assign::Assignment;
pub use bootstrap::hardware::Unit;
pub use pins::{CpuList, Numbering, Party, Pinning, Pins, Ranking, describe, ranges, seat};
pub use topology::{Topology, usable_cores};

use crate::{Result, refuse};

/// What a program asks for its ranks. The default is a share of the host for each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    /// Without one, the whole host is one domain.
    pub map: Option<Map>,
    pub to: Target,
}

/// Deals ranks over domains, such as sockets, `run` at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Map {
    pub domain: Unit,
    pub run: u32,
    /// So many units make one domain.
    pub width: u32,
}

/// What a rank gets of its domain.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    /// An even share if the ranks fit, and otherwise all of it.
    #[default]
    Share,
    /// So many of the units that are least used.
    Units(Unit, u32),
    /// It is not bound at all.
    Nothing,
}

impl Binding {
    /// The units that it names.
    pub fn units(self) -> impl Iterator<Item = Unit> {
        let target = if let Target::Units(unit, _) = self.to { Some(unit) } else { None };
        self.map.map(|map| map.domain).into_iter().chain(target).filter(move |_| self.to != Target::Nothing)
    }
}

pub fn parse_unit(word: &str) -> Result<Unit> {
    Ok(match word {
        "hwthread" | "thread" => Unit::Thread,
        "core" => Unit::Core,
        "l1cache" => Unit::Cache(1),
        "l2cache" => Unit::Cache(2),
        "l3cache" => Unit::Cache(3),
        "numa" => Unit::Numa,
        "socket" | "package" => Unit::Socket,
        _ => refuse!("{word:?} is none of hwthread, core, l1cache, l2cache, l3cache, numa and socket"),
    })
}
