//! This host's processors, within the set that the launcher was given.
//!
//! The layout comes from sysfs, which is read only when the user asks for binding.

use std::collections::BTreeMap;
use std::fs;

use bootstrap::cpu_list;
use rustix::thread::{CpuSet, sched_getcpu};

use crate::plan::{Binding, Unit};
use crate::{Result, refuse};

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

/// A text that the processors of one unit have in common.
fn label(cpu: usize, unit: Unit) -> Option<String> {
    let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
    let read = |file: &str| fs::read_to_string(format!("{folder}/{file}")).ok();
    match unit {
        Unit::Thread => Some(folder),
        Unit::Core => read("topology/thread_siblings_list"),
        Unit::Socket => read("topology/physical_package_id"),
        Unit::Cache(level) => {
            let mut levels = (0..).map_while(|index| read(&format!("cache/index{index}/level")));
            let index = levels.position(|found| found.trim().parse() == Ok(level))?;
            read(&format!("cache/index{index}/shared_cpu_list"))
        }
        // A kernel without NUMA has no such entry, and one node.
        Unit::Numa => {
            let mut names =
                fs::read_dir(&folder).ok()?.flatten().flat_map(|entry| entry.file_name().into_string());
            Some(names.find(|name| name.starts_with("node")).unwrap_or_default())
        }
    }
}

/// The usable processors, grouped by unit, in order.
pub fn units(unit: Unit) -> Result<Vec<Vec<usize>>> {
    let mut groups = BTreeMap::<String, Vec<usize>>::new();
    for cpu in cpu_list() {
        let Some(label) = label(cpu, unit) else {
            refuse!(
                "the kernel does not say which {unit} processor {cpu} is in; use -bind-to hwthread or none"
            );
        };
        groups.entry(label).or_default().push(cpu);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort();
    Ok(groups)
}

/// The processors of each of a host's ranks.
pub fn bind(binding: Binding, ranks: usize) -> Result<Vec<CpuSet>> {
    let domains = binding.across.map_or_else(|| Ok(vec![cpu_list()]), units)?;
    let as_set = |cpus: Vec<usize>| {
        let mut set = CpuSet::new();
        cpus.into_iter().for_each(|cpu| set.set(cpu));
        set
    };
    Ok(deal(&units(binding.unit)?, &domains, binding, ranks).into_iter().map(as_set).collect())
}

/// Deals runs of ranks to the domains in turn. Each rank takes its domain's next units, and a
/// domain that runs out starts again.
fn deal(units: &[Vec<usize>], domains: &[Vec<usize>], binding: Binding, ranks: usize) -> Vec<Vec<usize>> {
    let within = |domain: &Vec<usize>| {
        units.iter().filter(|unit| unit.iter().any(|cpu| domain.contains(cpu))).collect::<Vec<_>>()
    };
    let mut supplies: Vec<_> = domains.iter().map(|domain| within(domain).into_iter().cycle()).collect();
    let width = units.len().min(binding.width as usize);
    let take = |rank: usize| {
        let domain = rank / binding.run as usize % domains.len();
        supplies[domain].by_ref().take(width).flatten().copied().collect()
    };
    (0..ranks).map(take).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_dealt_over_two_sockets() {
        let cores = [vec![0, 4], vec![1, 5], vec![2, 6], vec![3, 7]];
        let sockets = [vec![0, 1, 4, 5], vec![2, 3, 6, 7]];
        let by = |width, run| Binding { unit: Unit::Core, width, across: Some(Unit::Socket), run };
        assert_eq!(deal(&cores, &sockets, by(1, 1), 5), [[0, 4], [2, 6], [1, 5], [3, 7], [0, 4]]);
        assert_eq!(deal(&cores, &sockets, by(1, 2), 3), [[0, 4], [1, 5], [2, 6]]);
        assert_eq!(deal(&cores, &sockets, by(2, 1), 2), [[0, 4, 1, 5], [2, 6, 3, 7]]);
    }
}
