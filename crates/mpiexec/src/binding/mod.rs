//! Which processors each of a host's ranks may run on.

mod assign;
#[cfg(test)]
mod tests;
mod topology;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use assign::{Demand, assign};
pub use topology::{Topology, cpus_from_here, usable_cores};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unit {
    Thread,
    Core,
    Cache(u8),
    Numa,
    Socket,
}

impl Unit {
    pub fn parse(word: &str) -> Result<Self> {
        Ok(match word {
            "hwthread" | "thread" => Self::Thread,
            "core" => Self::Core,
            "l1cache" => Self::Cache(1),
            "l2cache" => Self::Cache(2),
            "l3cache" => Self::Cache(3),
            "numa" => Self::Numa,
            "socket" | "package" => Self::Socket,
            _ => refuse!("{word:?} is none of hwthread, core, l1cache, l2cache, l3cache, numa and socket"),
        })
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Thread => out.write_str("hardware thread"),
            Self::Core => out.write_str("core"),
            Self::Cache(level) => write!(out, "level {level} cache"),
            Self::Numa => out.write_str("NUMA node"),
            Self::Socket => out.write_str("socket"),
        }
    }
}
