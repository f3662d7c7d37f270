//! What the flags for hosts and processors come to together.

use crate::binding::{Binding, CpuList, Map, Numbering, Pinning, Pins, Ranking, Target, Topology, Unit};
use crate::plan::{Layout, Program, Spread};

#[derive(Clone, Copy)]
pub struct BindTo {
    /// `None` for `none`.
    pub unit: Option<Unit>,
    pub count: Option<u32>,
}

#[derive(Clone, Copy, Default)]
pub struct MapBy {
    pub spread: Option<Spread>,
    pub map: Option<Map>,
}

#[derive(Clone, Copy)]
pub enum RankBy {
    Slot,
    Node,
    Fill,
    /// The units of `-map-by` in turn, over all hosts.
    Span,
    /// These units in turn, with so many ranks in a row on each host.
    Unit(Unit, u32),
}

/// What the flags for hosts and processors have asked for.
#[derive(Clone, Default)]
pub struct Mapping {
    pub bind_to: Option<BindTo>,
    map_by: Option<MapBy>,
    pub rank_by: Option<RankBy>,
    pub per_host: Option<u32>,
    /// From `PE=`.
    pub cores: Option<u32>,
    pub within: Option<CpuList>,
    /// Whether a host's ranks take the cores of `within` one by one.
    pub is_ordered: bool,
    pub kernel_pins: Option<Pins>,
    pub counts_threads: bool,
    pub counts_as_kernel: bool,
}

impl Mapping {
    pub fn map_by(&mut self, how: MapBy) {
        self.per_host = self.per_host.filter(|_| how.spread.is_none());
        self.map_by = Some(how);
    }

    /// Takes from `other` the flags that are missing here.
    pub fn or(self, other: &Self) -> Self {
        let has_spread = self.map_by.is_some_and(|how| how.spread.is_some());
        Self {
            kernel_pins: self.kernel_pins.or(other.kernel_pins.clone().filter(|_| self.bind_to.is_none())),
            bind_to: self.bind_to.or(other.bind_to),
            cores: self.cores.or(other.cores.filter(|_| self.map_by.is_none())),
            map_by: self.map_by.or(other.map_by),
            rank_by: self.rank_by.or(other.rank_by),
            per_host: self.per_host.or(other.per_host.filter(|_| !has_spread)),
            within: self.within.or(other.within.clone()),
            is_ordered: self.is_ordered || other.is_ordered,
            counts_threads: self.counts_threads || other.counts_threads,
            counts_as_kernel: self.counts_as_kernel || other.counts_as_kernel,
        }
    }

    pub fn layout(&self) -> Layout {
        let spread = self.per_host.map(Spread::PerHost).or(self.map_by.unwrap_or_default().spread);
        Layout { spread: spread.unwrap_or(Spread::Slots), slots_per_rank: self.cores.unwrap_or(1) }
    }

    pub fn binding(&self) -> Binding {
        let map = self.map_by.unwrap_or_default().map;
        let by_threads = self.counts_threads || map.is_some_and(|map| map.domain == Unit::Thread);
        let to = match (self.bind_to, self.cores) {
            (Some(BindTo { unit: None, .. }), _) => Target::Nothing,
            (Some(BindTo { unit: Some(unit), count }), cores) => {
                Target::Units(unit, count.or(cores).unwrap_or(1))
            }
            (None, Some(count)) => Target::Units(if by_threads { Unit::Thread } else { Unit::Core }, count),
            (None, None) => Target::Share,
        };
        // A rank that takes several cores does not fit in one: it takes the next that are free.
        let is_narrow = |map: &Map| matches!((to, map.domain), (Target::Units(_, count), Unit::Thread | Unit::Core) if count > map.width);
        Binding { map: map.filter(|map| !is_narrow(map)), to }
    }

    /// How many ranks in a row a host has, and their order there.
    fn ranking(&self) -> (Option<u32>, Option<Ranking>) {
        match self.rank_by {
            None => (None, None),
            Some(RankBy::Slot) => (Some(u32::MAX), None),
            Some(RankBy::Node) => (Some(1), None),
            Some(RankBy::Fill) => (Some(u32::MAX), Some(Ranking::Fill)),
            Some(RankBy::Unit(unit, run)) => (Some(run), Some(Ranking::Across(unit))),
            Some(RankBy::Span) => {
                let unit = self.map_by.and_then(|how| how.map).map_or(Unit::Core, |map| map.domain);
                let run = Topology::read([unit]).map_or(1, |found| found.units(unit).len().max(1));
                (Some(run as u32), Some(Ranking::Across(unit)))
            }
        }
    }

    pub fn apply(self, program: Program) -> Program {
        let (layout, binding, (ranks_in_a_row, ranking)) =
            (Some(self.layout()), self.binding(), self.ranking());
        let numbering = match () {
            () if self.counts_as_kernel || self.kernel_pins.is_some() => Numbering::Kernel,
            () if self.counts_threads => Numbering::Threads,
            () => Numbering::Cores,
        };
        let pins = self.kernel_pins.or(self.within.clone().filter(|_| self.is_ordered).map(Pins::InOrderOf));
        let pinning = Pinning { numbering, within: self.within, pins, ranking };
        Program { layout, binding, ranks_in_a_row, pinning, ..program }
    }
}
