//! Splitting a communicator by the hardware that its ranks are confined to.

use std::fs;
use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity};

use super::groups::digest;
use crate::{Comm, Group, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    /// The ranks of one job on one host, which can share memory.
    Machine,
    Package,
    NumaNode,
    Cache(u8),
    Core,
    Thread,
}

impl Resource {
    /// Each kind with hwloc's name for it, from the largest to the smallest.
    pub const ALL: [(Self, &str); 8] = [
        (Self::Machine, "Machine"),
        (Self::Package, "Package"),
        (Self::NumaNode, "NUMANode"),
        (Self::Cache(3), "L3Cache"),
        (Self::Cache(2), "L2Cache"),
        (Self::Cache(1), "L1Cache"),
        (Self::Core, "Core"),
        (Self::Thread, "PU"),
    ];

    /// Takes hwloc's names, with or without `hwloc://`, and MPICH's.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase();
        let name = match name.strip_prefix("hwloc://").unwrap_or(&name) {
            "mpi_shared_memory" | "node" | "host" => "machine",
            "socket" | "cpu" => "package",
            "numa" => "numanode",
            "l1dcache" => "l1cache",
            "hwthread" => "pu",
            name => name,
        };
        Self::ALL.iter().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|&(resource, _)| resource)
    }

    /// Text that tells this host's instances apart, for the one that has `cpu`.
    fn around(self, cpu: usize) -> Option<String> {
        let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
        let folder = Path::new(&folder);
        let read = |path: &str| fs::read_to_string(folder.join(path)).ok();
        match self {
            Self::Machine => Some(String::new()),
            Self::Package => read("topology/physical_package_id"),
            Self::NumaNode => (fs::read_dir(folder).ok()?.flatten()).find_map(|entry| {
                entry.file_name().into_string().ok().filter(|name| name.starts_with("node"))
            }),
            Self::Cache(level) => {
                let mut levels = (0..).map_while(|index| read(&format!("cache/index{index}/level")));
                let index = levels.position(|text| text.trim().parse() == Ok(level))?;
                read(&format!("cache/index{index}/shared_cpu_list"))
            }
            Self::Core => read("topology/thread_siblings_list"),
            Self::Thread => Some(cpu.to_string()),
        }
    }

    /// The one instance that this thread may run on, if it is confined to one.
    pub fn instance(self) -> Option<String> {
        if self == Self::Machine {
            return self.around(0);
        }
        let allowed = sched_getaffinity(None).ok()?;
        let mut instances =
            (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).map(|cpu| self.around(cpu));
        let first = instances.next()??;
        instances.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }
}

impl Comm {
    /// The colour by which a split gathers the ranks that are confined to the same `resource` as this one.
    pub fn colour_of(&self, resource: Resource) -> Option<u64> {
        let job = self.engine().job();
        resource.instance().map(|instance| digest((job.id, job.host_of[job.rank as usize], instance)))
    }

    /// The colour by which a split gathers the ranks of a process set.
    pub fn colour_of_set(&self, set: &Group) -> u64 {
        digest((set.size(), set.peers().next().map(|first| self.engine().process(first))))
    }

    /// Splits by the largest kind of resource that gives proper subsets, and names it. It starts as a split
    /// does, so a rank that wants no part in it calls [`Self::split`] with no colour.
    pub fn split_unguided(&self, call: &'static str, key: i32) -> Result<Option<(Self, &'static str)>> {
        self.check_intra()?;
        let Some(all) = self.split(call, Some(0), key)? else { return Ok(None) };
        let colours = Resource::ALL.map(|(resource, _)| self.colour_of(resource));
        let everyone = all.allgather_values(call, colours.map(|colour| colour.unwrap_or(0)))?;
        let divides = |&level: &usize| everyone.iter().any(|other| other[level] != everyone[0][level]);
        let Some(level) = (0..colours.len()).find(divides) else { return Ok(None) };
        Ok(all.split(call, colours[level], 0)?.map(|part| (part, Resource::ALL[level].1)))
    }
}
