//! Splitting a communicator by the hardware that its ranks are confined to.

use bootstrap::hardware::{Unit, read_leaders};
use datatype::Operator;
use itertools::Itertools;

use crate::comm::digest;
use crate::{Comm, Group, Result};

/// A kind of part of a host, or else the whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Resource(Option<Unit>);

impl Resource {
    /// The ranks of one job on one host, which can share memory.
    pub const MACHINE: Self = Self(None);

    /// Each kind with hwloc's name for it, from the largest to the smallest.
    pub const ALL: [(Self, &str); 8] = [
        (Self::MACHINE, "Machine"),
        (Self(Some(Unit::Socket)), "Package"),
        (Self(Some(Unit::Numa)), "NUMANode"),
        (Self(Some(Unit::Cache(3))), "L3Cache"),
        (Self(Some(Unit::Cache(2))), "L2Cache"),
        (Self(Some(Unit::Cache(1))), "L1Cache"),
        (Self(Some(Unit::Core)), "Core"),
        (Self(Some(Unit::Thread)), "PU"),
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

    /// The lowest processor of the one instance that this thread may run on, if it is confined to one.
    pub fn instance(self) -> Option<usize> {
        let Some(unit) = self.0 else { return Some(0) };
        read_leaders(&bootstrap::cpu_list(), unit)?.into_values().all_equal_value().ok()
    }
}

impl Comm {
    /// The colour by which a split gathers the ranks that are confined to the same `resource` as this one.
    pub fn colour_of(&self, resource: Resource) -> Option<u64> {
        let job = self.engine().job();
        resource.instance().map(|instance| digest((job.id, job.host(), instance)))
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
        // The bits that some rank has, and those that some rank lacks.
        let mut bits = colours.map(|colour| colour.unwrap_or(0) as i64).map(|bits| [bits, !bits]);
        all.allreduce_values(call, bits.as_flattened_mut(), Operator::Bor)?;
        let divides = |&level: &usize| bits[level][0] & bits[level][1] != 0;
        let Some(level) = (0..colours.len()).find(divides) else { return Ok(None) };
        Ok(all.split(call, colours[level], 0)?.map(|part| (part, Resource::ALL[level].1)))
    }
}
