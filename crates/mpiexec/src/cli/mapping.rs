//! The values of `-bind-to`, `-map-by` and `-ppn`.

use crate::binding::{Binding, Map, Target, Topology, Unit, parse_unit};
use crate::plan::{Layout, Spread, parse_count};
use crate::{Result, refuse};

/// Modifiers that allow what Campion does anyway, or that only tune another launcher.
const HARMLESS: [&str; 5] = ["oversubscribe", "overload-allowed", "overload", "if-supported", "span"];

#[derive(Clone, Copy)]
pub struct BindTo {
    /// `None` for `none`.
    unit: Option<Unit>,
    count: Option<u32>,
}

impl BindTo {
    /// Takes `none`, `UNIT` or `UNIT:COUNT`.
    pub fn parse(value: &str) -> Result<Self> {
        let value = value.to_ascii_lowercase();
        let mut words = value.split([':', ',']).filter(|word| !HARMLESS.contains(word));
        let unit = words.next().filter(|&word| word != "none").map(parse_unit).transpose()?;
        Ok(Self { unit, count: words.next().map(parse_count).transpose()? })
    }
}

#[derive(Clone, Copy, Default)]
pub struct MapBy {
    spread: Option<Spread>,
    map: Option<Map>,
    /// From `PE=`.
    cores: Option<u32>,
}

impl MapBy {
    /// Takes `slot`, `node`, `UNIT` or `ppr:COUNT:WHERE`, each with an optional `:PE=COUNT`.
    pub fn parse(value: &str) -> Result<Self> {
        let value = value.to_ascii_lowercase();
        let (mut words, mut cores) = (Vec::new(), None);
        for word in value.split([':', ',']).filter(|word| !word.is_empty() && !HARMLESS.contains(word)) {
            match word.strip_prefix("pe=") {
                Some(count) => cores = Some(parse_count(count)?),
                None => words.push(word),
            }
        }
        let (spread, map) = match words[..] {
            [] | ["slot"] => (None, None),
            ["node"] => (Some(Spread::Cyclic), None),
            ["ppr", count, "node"] => (Some(Spread::PerHost(parse_count(count)?)), None),
            ["ppr", count, unit] => {
                let (run, domain) = (parse_count(count)?, parse_unit(unit)?);
                let domains = Topology::read([domain])?.units(domain).len().max(1);
                (Some(Spread::PerHost(run.saturating_mul(domains as u32))), Some(Map { domain, run }))
            }
            [unit] => (None, Some(Map { domain: parse_unit(unit)?, run: 1 })),
            _ => refuse!(
                "write slot, node, a unit such as socket, or ppr:COUNT:node, with an optional :PE=COUNT"
            ),
        };
        Ok(Self { spread, map, cores })
    }
}

/// What the three flags have asked for.
#[derive(Clone, Copy, Default)]
pub struct Mapping {
    pub bind_to: Option<BindTo>,
    map_by: Option<MapBy>,
    pub per_host: Option<u32>,
}

impl Mapping {
    pub fn map_by(&mut self, how: MapBy) {
        self.per_host = self.per_host.filter(|_| how.spread.is_none());
        self.map_by = Some(how);
    }

    /// Takes from `other` the flags that are missing here.
    pub fn or(self, other: Self) -> Self {
        let has_spread = self.map_by.is_some_and(|how| how.spread.is_some());
        Self {
            bind_to: self.bind_to.or(other.bind_to),
            map_by: self.map_by.or(other.map_by),
            per_host: self.per_host.or(other.per_host.filter(|_| !has_spread)),
        }
    }

    pub fn layout(self) -> Layout {
        let MapBy { spread, cores, .. } = self.map_by.unwrap_or_default();
        let spread = self.per_host.map(Spread::PerHost).or(spread).unwrap_or(Spread::Slots);
        Layout { spread, slots_per_rank: cores.unwrap_or(1) }
    }

    pub fn forbids_binding(self) -> bool {
        self.binding().to == Target::Nothing
    }

    pub fn binding(self) -> Binding {
        let MapBy { map, cores, .. } = self.map_by.unwrap_or_default();
        let by_threads = map.is_some_and(|map| map.domain == Unit::Thread);
        let to = match (self.bind_to, cores) {
            (Some(BindTo { unit: None, .. }), _) => Target::Nothing,
            (Some(BindTo { unit: Some(unit), count }), _) => {
                Target::Units(unit, count.or(cores).unwrap_or(1))
            }
            (None, Some(count)) => Target::Units(if by_threads { Unit::Thread } else { Unit::Core }, count),
            (None, None) => Target::Share,
        };
        // A rank that takes several cores does not fit in one: it takes the next that are free.
        let is_wide = matches!(to, Target::Units(_, 2..));
        Binding { map: map.filter(|map| !(is_wide && matches!(map.domain, Unit::Thread | Unit::Core))), to }
    }
}
