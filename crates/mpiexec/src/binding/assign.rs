//! From a topology and what ranks ask for to each rank's processors. Nothing here asks the kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::topology::{LEVELS, Topology};
use super::{Binding, Map, Target, Unit};

/// The ranks of one world on one host.
pub struct Demand<'a> {
    /// In rank order.
    pub bindings: &'a [Binding],
    /// Different programs may need very different numbers of threads, so even shares would be a guess.
    pub is_one_program: bool,
    /// Ranks of other worlds that run here already.
    pub others: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Assignment {
    /// Each rank's processors, or `None` for all that the launcher has.
    pub masks: Vec<Option<Vec<usize>>>,
    /// The processors that the worst placed rank has to itself: 0 if the host is oversubscribed.
    pub cores_each: usize,
}

/// How many ranks are bound to each processor.
#[derive(Default)]
struct Load(BTreeMap<usize, usize>);

impl Load {
    fn add(&mut self, cpus: &[usize]) {
        cpus.iter().for_each(|&cpu| *self.0.entry(cpu).or_default() += 1);
    }

    fn peak(&self, cpus: &[usize]) -> usize {
        cpus.iter().filter_map(|cpu| self.0.get(cpu)).copied().max().unwrap_or(0)
    }
}

pub fn assign(topology: &Topology, &Demand { bindings, is_one_program, others }: &Demand<'_>) -> Assignment {
    let fair_part = topology.capacity / (others + bindings.len());
    let (mut masks, mut load) = (vec![None; bindings.len()], Load::default());
    let mut groups = group(bindings);
    // Shares are of what the others leave.
    groups.sort_by_key(|(binding, _)| binding.to == Target::Share);
    for (binding, local_ranks) in groups {
        let is_wanted = binding != Binding::default() || (is_one_program && fair_part > 0);
        if !is_wanted || binding.to == Target::Nothing || topology.cpus.is_empty() {
            continue;
        }
        for (domain, local_ranks) in deal(topology, binding.map, local_ranks) {
            let chosen = match binding.to {
                Target::Units(unit, count) => {
                    take_units(topology, &domain, unit, count, local_ranks.len(), &mut load)
                }
                _ => take_shares(topology, &domain, local_ranks.len(), &mut load),
            };
            local_ranks.into_iter().zip(chosen).for_each(|(local_rank, mask)| masks[local_rank] = Some(mask));
        }
    }
    let own_part = |mask: &Vec<usize>| mask.len() / load.peak(mask);
    let cores_each = masks.iter().flatten().map(own_part).fold(fair_part, usize::min);
    masks.iter_mut().for_each(|mask| drop(mask.take_if(|mask| mask.len() == topology.cpus.len())));
    Assignment { masks, cores_each }
}

/// Each distinct binding, with the local ranks that ask for it.
fn group(bindings: &[Binding]) -> Vec<(Binding, Vec<usize>)> {
    let mut groups: Vec<(Binding, Vec<usize>)> = Vec::new();
    for (local_rank, &binding) in bindings.iter().enumerate() {
        match groups.iter_mut().find(|(known, _)| *known == binding) {
            Some((_, local_ranks)) => local_ranks.push(local_rank),
            None => groups.push((binding, vec![local_rank])),
        }
    }
    groups
}

/// The processors of each domain that gets a rank, and its local ranks.
fn deal(topology: &Topology, map: Option<Map>, local_ranks: Vec<usize>) -> Vec<(Vec<usize>, Vec<usize>)> {
    let Some(Map { domain, run, width }) = map else { return vec![(topology.cpus.clone(), local_ranks)] };
    let mut domains: Vec<_> =
        topology.units(domain).chunks(width as usize).map(|units| (units.concat(), Vec::new())).collect();
    for (run, place) in local_ranks.chunks(run as usize).zip((0..domains.len()).cycle()) {
        domains[place].1.extend(run);
    }
    domains.retain(|(_, local_ranks)| !local_ranks.is_empty());
    domains
}

/// Gives each rank in turn the least used of the units that meet `domain`.
fn take_units(
    topology: &Topology,
    domain: &[usize],
    unit: Unit,
    count: u32,
    ranks: usize,
    load: &mut Load,
) -> Vec<Vec<usize>> {
    let mut units = topology.units(unit);
    units.retain(|cpus| cpus.iter().any(|cpu| domain.contains(cpu)));
    let take = |_| {
        let mut order: Vec<_> = units.iter().collect();
        order.sort_by_cached_key(|cpus| load.peak(cpus));
        let mask: Vec<_> = order.into_iter().take(count as usize).flatten().copied().collect();
        load.add(&mask);
        mask
    };
    (0..ranks).map(take).collect()
}

/// Divides what is free of `domain`: into whole cores if there are enough, or else into hardware threads.
fn take_shares(topology: &Topology, domain: &[usize], ranks: usize, load: &mut Load) -> Vec<Vec<usize>> {
    let free: Vec<_> = domain.iter().copied().filter(|&cpu| load.peak(&[cpu]) == 0).collect();
    let mut grains =
        [Unit::Core, Unit::Thread].into_iter().map(|grain| (grain, topology.split(&free, grain).len()));
    let masks = match grains.find(|&(_, count)| count >= ranks) {
        Some((grain, count)) => Divider { topology, grain, least: count / ranks }.divide(&free, ranks),
        None => vec![domain.to_vec(); ranks],
    };
    masks.iter().for_each(|mask| load.add(mask));
    masks
}

struct Divider<'a> {
    topology: &'a Topology,
    /// What shares are made of.
    grain: Unit,
    /// No share has fewer grains, so that a program which counts on cores / ranks threads has them.
    least: usize,
}

impl Divider<'_> {
    /// Consecutive shares of all of `cpus`. None lies across two sockets, nodes or caches, unless avoiding
    /// that would leave some rank short.
    fn divide(&self, cpus: &[usize], ranks: usize) -> Vec<Vec<usize>> {
        for level in LEVELS {
            let parts = self.topology.split(cpus, level);
            if let Some(counts) = self.apportion(&parts, ranks) {
                return parts.iter().zip(counts).flat_map(|(part, ranks)| self.divide(part, ranks)).collect();
            }
        }
        let grains = self.topology.split(cpus, self.grain);
        let start = |rank: usize| (rank * grains.len()).div_ceil(ranks);
        (0..ranks).map(|rank| grains[start(rank)..start(rank + 1)].concat()).collect()
    }

    /// How many ranks each of several parts takes, if each can have one and all shares are large enough.
    fn apportion(&self, parts: &[Vec<usize>], ranks: usize) -> Option<Vec<usize>> {
        if !(2..=ranks).contains(&parts.len()) {
            return None;
        }
        let sizes: Vec<_> = parts.iter().map(|part| self.topology.split(part, self.grain).len()).collect();
        let mut counts = vec![1; parts.len()];
        for _ in parts.len()..ranks {
            // To the part whose shares stay largest, and among equals to the one with the fewest.
            let merit = |&part: &usize| (sizes[part] / (counts[part] + 1), Reverse((counts[part], part)));
            let best = (0..parts.len()).max_by_key(merit)?;
            counts[best] += 1;
        }
        sizes.iter().zip(&counts).all(|(size, count)| size / count >= self.least).then_some(counts)
    }
}
