//! Processors that the user has named one by one, and the order in which ranks take their places.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::assign::{Assignment, Demand, assign};
use super::topology::Topology;
use super::{Binding, Target, Unit};
use crate::{Error, Result, refuse};

/// What the numbers of a list count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Numbering {
    /// The usable cores in the machine's order, which are hwloc's logical numbers.
    #[default]
    Cores,
    Threads,
    /// Processors as the kernel numbers them.
    Kernel,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Pick {
    socket: Option<u32>,
    /// The first and the last, or all.
    range: Option<(u32, u32)>,
}

/// Such as `0-3,8`, or `1:0-2` and `0:*;1:*` with sockets in front.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CpuList(Vec<Pick>);

impl CpuList {
    pub fn all() -> Self {
        Self(vec![Pick { socket: None, range: None }])
    }

    pub fn parse(text: &str) -> Result<Self> {
        let bad = || Error(format!("{text:.80?} is not a list of cores, such as 0-3,8 or SOCKET:0-3"));
        let number = |word: &str| word.trim().parse::<u32>().map_err(|_| bad());
        let mut picks = Vec::new();
        for part in text.split(';') {
            let mut socket = None;
            for mut item in part.split([',', '+']) {
                if let Some((before, after)) = item.split_once(':') {
                    (socket, item) = (Some(number(before.trim_start_matches(['s', 'S']))?), after);
                }
                let (first, last) = item.split_once('-').unwrap_or((item, item));
                let range = if item.trim() == "*" { None } else { Some((number(first)?, number(last)?)) };
                if range.is_some_and(|(first, last)| first > last) {
                    return Err(bad());
                }
                picks.push(Pick { socket, range });
            }
        }
        Ok(Self(picks))
    }

    /// The processors of each core or thread, in the list's order.
    fn select(&self, topology: &Topology, numbering: Numbering) -> Result<Vec<Vec<usize>>> {
        let (sockets, mut chosen) = (topology.units(Unit::Socket), Vec::new());
        for &Pick { socket, range } in &self.0 {
            let Some(cpus) = socket.map_or(Some(&topology.cpus), |socket| sockets.get(socket as usize))
            else {
                refuse!(
                    "socket {} is named, but only {} can be used",
                    socket.unwrap_or_default(),
                    sockets.len()
                );
            };
            let unit = if numbering == Numbering::Cores { Unit::Core } else { Unit::Thread };
            let mut units: Vec<_> = topology.split(cpus, unit).into_iter().enumerate().collect();
            if numbering == Numbering::Kernel {
                units.iter_mut().for_each(|(number, cpus)| *number = cpus[0]);
                units.sort();
            }
            let Some((first, last)) = range else {
                chosen.extend(units.into_iter().map(|(_, cpus)| cpus));
                continue;
            };
            for wanted in first as usize..=last as usize {
                let Some((_, cpus)) = units.iter().find(|&&(number, _)| number == wanted) else {
                    let usable = ranges(units.iter().map(|&(number, _)| number));
                    refuse!("{unit} {wanted} is named, but only {usable} can be used");
                };
                chosen.push(cpus.clone());
            }
        }
        Ok(chosen)
    }
}

/// Each rank's own processors.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Pins {
    /// A list for each rank of the program.
    ByRank(Vec<CpuList>),
    /// Lists that a host's ranks take in turn.
    ByLocalRank(Vec<CpuList>),
    /// One list, of which a host's ranks take a core each.
    InOrderOf(CpuList),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ranking {
    /// Consecutive ranks are neighbours.
    Fill,
    /// Consecutive ranks are in different units.
    Across(Unit),
}

/// What a program asks beyond its [`Binding`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Pinning {
    pub numbering: Numbering,
    /// All that its ranks may use.
    pub within: Option<CpuList>,
    pub pins: Option<Pins>,
    pub ranking: Option<Ranking>,
}

/// One program's ranks on a host.
pub struct Party<'a> {
    pub binding: Binding,
    pub pinning: &'a Pinning,
    /// Counted from the program's first.
    pub ranks: Vec<usize>,
}

/// As [`assign`], for programs in rank order that may have named their processors.
pub fn seat(
    topology: &Topology,
    parties: &[Party<'_>],
    is_one_program: bool,
    others: usize,
) -> Result<Assignment> {
    let envelope =
        |party: &Party<'_>| Some(party.pinning.within.as_ref()?.select(topology, party.pinning.numbering));
    let within = parties.iter().find_map(envelope).transpose()?.map(|units| topology.part(&units.concat()));
    let binding = |party: &Party<'_>| {
        let to = if party.pinning.pins.is_some() { Target::Nothing } else { party.binding.to };
        vec![Binding { to, ..party.binding }; party.ranks.len()]
    };
    let bindings: Vec<_> = parties.iter().flat_map(binding).collect();
    let demand = Demand { bindings: &bindings, is_one_program, others };
    let Assignment { mut masks, cores_each } = assign(within.as_ref().unwrap_or(topology), &demand);

    let (mut first, mut pinned) = (0, Vec::new());
    for Party { pinning, ranks, .. } in parties {
        let own = &mut masks[first..first + ranks.len()];
        pinning.ranking.into_iter().for_each(|ranking| reorder(topology, own, ranking));
        for ((local_rank, &rank), mask) in (first..).zip(ranks).zip(own) {
            let select = |list: &CpuList| list.select(topology, pinning.numbering);
            let cpus = match &pinning.pins {
                None => {
                    *mask = mask.take().or_else(|| Some(within.as_ref()?.cpus.clone()));
                    continue;
                }
                Some(Pins::ByRank(lists)) => select(&lists[rank])?.concat(),
                Some(Pins::ByLocalRank(lists)) => select(&lists[local_rank % lists.len()])?.concat(),
                Some(Pins::InOrderOf(list)) => {
                    select(list)?.into_iter().cycle().nth(local_rank).unwrap_or_default()
                }
            };
            let cpus = topology.cpus.iter().copied().filter(|cpu| cpus.contains(cpu));
            pinned.push(mask.insert(cpus.collect()).clone());
        }
        first += ranks.len();
    }
    let mut load = HashMap::<usize, usize>::new();
    pinned.iter().flatten().for_each(|&cpu| *load.entry(cpu).or_default() += 1);
    let own_part = |mask: &Vec<usize>| mask.len() / mask.iter().map(|cpu| load[cpu]).max().unwrap_or(1);
    Ok(Assignment { masks, cores_each: pinned.iter().map(own_part).fold(cores_each, usize::min) })
}

fn reorder(topology: &Topology, masks: &mut [Option<Vec<usize>>], ranking: Ranking) {
    let first = |mask: &Option<Vec<usize>>| mask.as_ref()?.first().copied();
    masks.sort_by_cached_key(|mask| topology.cpus.iter().position(|&cpu| Some(cpu) == first(mask)));
    if let Ranking::Across(unit) = ranking {
        let mut counts = HashMap::<_, usize>::new();
        let mut round = |mask: &_| {
            *counts
                .entry(first(mask).map(|cpu| topology.leader(cpu, unit)))
                .and_modify(|count| *count += 1)
                .or_default()
        };
        let mut rounds: Vec<_> = masks.iter_mut().map(|mask| (round(mask), mask.take())).collect();
        rounds.sort_by_key(|&(round, _)| round);
        masks.iter_mut().zip(rounds).for_each(|(mask, (_, next))| *mask = next);
    }
}

/// Such as `0-3,8`.
pub fn ranges(numbers: impl IntoIterator<Item = usize>) -> String {
    let numbers = Vec::from_iter(std::collections::BTreeSet::from_iter(numbers));
    let run = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|one, next| one + 1 == *next).map(run).collect::<Vec<_>>().join(",")
}

/// Where a mask lies, in the numbers that lists use and in the kernel's.
pub fn describe(topology: &Topology, mask: &[usize]) -> String {
    let met = |unit| {
        let units = topology.units(unit).into_iter().enumerate();
        ranges(units.filter(|(_, cpus)| cpus.iter().any(|cpu| mask.contains(cpu))).map(|(number, _)| number))
    };
    format!(
        "socket {}, core {} (processor {})",
        met(Unit::Socket),
        met(Unit::Core),
        ranges(mask.iter().copied())
    )
}
