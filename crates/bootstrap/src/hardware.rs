//! How this host's processors are grouped, and where its ranks lie among them.

use std::collections::BTreeMap;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unit {
    Thread,
    Core,
    Cache(u8),
    Numa,
    Socket,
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

/// The units that a rank is confined to. Each is `None` if it may run on several, or the kernel does not say.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Locality {
    /// The socket and the level 3 cache are named by their lowest processors.
    pub socket: Option<u32>,
    pub cache: Option<u32>,
    /// The kernel's number for it.
    pub numa_node: Option<u32>,
}

/// Where each of a host's ranks lies, by world rank. One process works it out and tells them all, so that
/// they agree whatever becomes of their affinity. It is empty if all lie alike.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Localities(BTreeMap<u32, Locality>);

/// How a host's ranks lie on its processors.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    /// The cores that the host has for each rank, rounded down.
    pub cores_each: usize,
    pub localities: Localities,
}

impl Localities {
    /// From each rank's processors.
    pub fn find<'a>(masks: impl IntoIterator<Item = (u32, &'a [usize])>) -> Self {
        let masks: Vec<_> = masks.into_iter().collect();
        if masks.iter().all(|(_, mask)| *mask == masks[0].1) {
            return Self::default();
        }
        let cpus: Vec<usize> = masks.iter().flat_map(|(_, mask)| *mask).copied().collect();
        let [sockets, caches, mut nodes] = [Unit::Socket, Unit::Cache(3), Unit::Numa]
            .map(|unit| read_leaders(&cpus, unit).unwrap_or_default());
        let mut numbers = BTreeMap::new();
        nodes.retain(|_, leader| {
            let number = *numbers.entry(*leader).or_insert_with(|| numa_node_of(*leader));
            number.map(|number| *leader = number).is_some()
        });
        Self::among(&masks, [&sockets, &caches, &nodes])
    }

    fn among(masks: &[(u32, &[usize])], units: [&BTreeMap<usize, usize>; 3]) -> Self {
        let locate = |&(rank, mask): &(u32, &[usize])| {
            let [socket, cache, numa_node] = units.map(|unit_of| {
                let first = unit_of.get(mask.first()?)?;
                mask.iter().all(|cpu| unit_of.get(cpu) == Some(first)).then_some(*first as u32)
            });
            (rank, Locality { socket, cache, numa_node })
        };
        let all: BTreeMap<_, _> = masks.iter().map(locate).collect();
        if all.values().all(|it| Some(it) == all.values().next()) { Self::default() } else { Self(all) }
    }

    /// Nothing is known of another host's rank.
    pub fn of(&self, rank: u32) -> Locality {
        self.0.get(&rank).copied().unwrap_or_default()
    }

    /// How many lower ranks are on the same NUMA node. `None` if all lie alike.
    pub fn turn_of(&self, rank: u32) -> Option<usize> {
        let node = self.0.get(&rank)?.numa_node;
        Some(self.0.range(..rank).filter(|(_, other)| other.numa_node == node).count())
    }

    /// The NUMA node to ask for, for a rank's shared memory. `None` if the rank has none, or if all ranks
    /// are on it, so that whoever touches a page first puts it there.
    pub fn node_to_ask_for(&self, rank: u32) -> Option<u32> {
        self.of(rank).numa_node.filter(|&node| self.0.values().any(|other| other.numa_node != Some(node)))
    }
}

/// For each of `cpus`, the lowest processor of its unit. It asks the kernel once for each unit, since a large
/// host has hundreds of processors.
pub fn read_leaders(cpus: &[usize], unit: Unit) -> Option<BTreeMap<usize, usize>> {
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

fn folder_of(cpu: usize) -> String {
    format!("/sys/devices/system/cpu/cpu{cpu}")
}

/// A kernel without NUMA does not say.
fn numa_node_of(cpu: usize) -> Option<usize> {
    let mut entries = fs::read_dir(folder_of(cpu)).ok()?.flatten();
    entries.find_map(|entry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok())
}

/// The processors that are in the same unit as `cpu`.
fn read_siblings(cpu: usize, unit: Unit) -> Option<Vec<usize>> {
    let folder = folder_of(cpu);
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
        Unit::Numa => match numa_node_of(cpu) {
            Some(node) => read(&format!("node{node}/cpulist")),
            None => read("../possible"),
        },
    }?;
    // Such as `0-3,8`.
    let mut siblings = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        siblings.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(siblings)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On two sockets of four processors, each a NUMA node with two caches.
    fn locate(masks: &[&[usize]]) -> Localities {
        let units = |name: fn(usize) -> usize| (0..8).map(|cpu| (cpu, name(cpu))).collect();
        let masks: Vec<_> = (0..).zip(masks.iter().copied()).collect();
        Localities::among(&masks, [&units(|cpu| cpu & !3), &units(|cpu| cpu & !1), &units(|cpu| cpu / 4)])
    }

    #[test]
    fn a_rank_lies_in_the_units_that_hold_all_of_its_processors() {
        let found = locate(&[&[0, 1], &[5, 6], &[3, 4]]);
        assert_eq!(found.of(0), Locality { socket: Some(0), cache: Some(0), numa_node: Some(0) });
        assert_eq!(found.of(1), Locality { socket: Some(4), cache: None, numa_node: Some(1) });
        assert_eq!(found.of(2), Locality::default());
        assert_eq!([0, 1, 2].map(|rank| found.node_to_ask_for(rank)), [Some(0), Some(1), None]);
        let alternating = locate(&[&[0], &[4], &[1], &[5]]);
        assert_eq!([0, 1, 2, 3].map(|rank| alternating.turn_of(rank)), [0, 0, 1, 1].map(Some));
    }

    #[test]
    fn ranks_of_one_node_ask_for_none() {
        let found = locate(&[&[4], &[6]]);
        assert_ne!(found.of(0), found.of(1));
        assert_eq!([0, 1].map(|rank| found.node_to_ask_for(rank)), [None, None]);
    }
}
