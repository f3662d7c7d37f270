//! This host's processors, within the set that the launcher was given.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use bootstrap::cpu_list;
use rustix::thread::sched_getcpu;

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

/// The usable processors from the current one round, so that jobs do not all favour the first.
pub fn cpus_from_here() -> Vec<u32> {
    let (mut cpus, here) = (cpu_list(), sched_getcpu());
    let first = cpus.partition_point(|&cpu| cpu < here);
    cpus.rotate_left(first);
    cpus.into_iter().map(|cpu| cpu as u32).collect()
}

/// Asks the kernel once for each unit, since a large host has hundreds of processors.
fn read_leaders(cpus: &[usize], unit: Unit) -> Option<BTreeMap<usize, usize>> {
    let mut leaders = BTreeMap::new();
    for &cpu in cpus {
        if !leaders.contains_key(&cpu) {
            let siblings = read_siblings(cpu, unit)?;
            let leader = siblings.first().copied().unwrap_or(cpu);
            leaders.extend(siblings.into_iter().chain([cpu]).map(|sibling| (sibling, leader)));
        }
    }
    Some(leaders)
}

/// The processors that are in the same unit as `cpu`.
fn read_siblings(cpu: usize, unit: Unit) -> Option<Vec<usize>> {
    let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
    let read = |file: &str| fs::read_to_string(format!("{folder}/{file}")).ok();
    let list = match unit {
        Unit::Thread => return Some(vec![cpu]),
        Unit::Core => read("topology/thread_siblings_list"),
        Unit::Socket => read("topology/core_siblings_list"),
        Unit::Cache(level) => {
            let mut levels = (0..).map_while(|index| read(&format!("cache/index{index}/level")));
            let index = levels.position(|found| found.trim().parse() == Ok(level))?;
            read(&format!("cache/index{index}/shared_cpu_list"))
        }
        Unit::Numa => {
            let mut names =
                fs::read_dir(&folder).ok()?.flatten().flat_map(|entry| entry.file_name().into_string());
            // A kernel without NUMA has no such entry, and one node.
            let Some(node) = names.find(|name| name.starts_with("node")) else { return Some(cpu_list()) };
            read(&format!("{node}/cpulist"))
        }
    }?;
    // Such as `0-3,8`.
    let mut siblings = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        siblings.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(siblings)
}
