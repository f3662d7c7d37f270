//! This host's processors, within the set that the launcher was given.

use std::collections::{BTreeMap, BTreeSet};

use bootstrap::cpu_list;
use bootstrap::hardware::read_leaders;

use super::Unit;
use crate::{Result, refuse};

/// The units that shares follow, from the largest.
pub const LEVELS: [Unit; 4] = [Unit::Socket, Unit::Numa, Unit::Cache(3), Unit::Core];

#[derive(Debug, Clone)]
pub struct Topology {
    /// The usable processors, with those of each unit next to each other.
    pub cpus: Vec<usize>,
    /// How many ranks can run at once: fewer than there are processors, under a container's quota.
    pub capacity: usize,
    /// For each processor, the lowest of those in its unit.
    leaders: BTreeMap<Unit, BTreeMap<usize, usize>>,
}

impl Topology {
    /// Reads the layout from sysfs. It may lack any unit that is not `needed`.
    pub fn read(needed: impl IntoIterator<Item = Unit>) -> Result<Self> {
        let (cpus, needed) = (cpu_list(), BTreeSet::from_iter(needed));
        let mut leaders = BTreeMap::new();
        for &unit in needed.union(&LEVELS.into()) {
            match read_leaders(&cpus, unit) {
                Some(found) => drop(leaders.insert(unit, found)),
                None if needed.contains(&unit) => {
                    refuse!(
                        "the kernel does not say which {unit} each processor is in; use -bind-to hwthread or none"
                    )
                }
                None => {}
            }
        }
        Ok(Self::new(cpus, usable_cores(), leaders))
    }

    pub fn new(cpus: Vec<usize>, capacity: usize, leaders: BTreeMap<Unit, BTreeMap<usize, usize>>) -> Self {
        let mut topology = Self { cpus: Vec::new(), capacity, leaders };
        let mut cpus = cpus;
        cpus.sort_by_cached_key(|&cpu| (LEVELS.map(|unit| topology.leader(cpu, unit)), cpu));
        topology.cpus = cpus;
        topology
    }

    /// The same machine, if only `cpus` were usable.
    pub fn part(&self, cpus: &[usize]) -> Self {
        let cpus: Vec<_> = self.cpus.iter().copied().filter(|cpu| cpus.contains(cpu)).collect();
        Self { capacity: self.capacity.min(cpus.len()), cpus, leaders: self.leaders.clone() }
    }

    /// Where the kernel does not say, each processor is a core, and all are in one of each larger unit.
    pub fn leader(&self, cpu: usize, unit: Unit) -> usize {
        let unknown = if matches!(unit, Unit::Thread | Unit::Core) { cpu } else { 0 };
        self.leaders.get(&unit).map_or(unknown, |leaders| leaders[&cpu])
    }

    /// Groups processors by unit, keeping their order.
    pub fn split(&self, cpus: &[usize], unit: Unit) -> Vec<Vec<usize>> {
        let (mut groups, mut places) = (Vec::new(), BTreeMap::new());
        for &cpu in cpus {
            let place = *places.entry(self.leader(cpu, unit)).or_insert_with(|| {
                groups.push(Vec::new());
                groups.len() - 1
            });
            groups[place].push(cpu);
        }
        groups
    }

    pub fn units(&self, unit: Unit) -> Vec<Vec<usize>> {
        self.split(&self.cpus, unit)
    }
}

/// How many ranks can run at once, given affinity and a container's quota.
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
