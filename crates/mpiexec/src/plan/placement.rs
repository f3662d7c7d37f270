//! Which host each rank goes to.

use std::collections::HashMap;

use super::layout::{Layout, Slots, Spread};
use super::{MAX_RANKS, MAX_RANKS_PER_HOST, Program};
use crate::{Result, refuse};

/// Goes round a list, giving one host for each rank that it has room for.
fn turns(hosts: &[Slots], layout: Layout) -> Box<dyn Iterator<Item = &Slots> + '_> {
    let repeat = |slots, count| std::iter::repeat_n(slots, count as usize);
    match layout.spread {
        Spread::Slots => Box::new(hosts.iter().flat_map(move |slots| repeat(slots, layout.room(slots)))),
        Spread::PerHost(count) => {
            Box::new(merged(hosts, layout).into_iter().flat_map(move |(slots, _)| repeat(slots, count)))
        }
        Spread::Lines => Box::new(hosts.iter()),
        Spread::Cyclic | Spread::Span(_) => {
            let run = if let Spread::Span(run) = layout.spread { run.into() } else { 1 };
            Box::new(in_rounds(merged(hosts, layout), run))
        }
    }
}

/// Goes round, taking up to `run` of each thing's count, until all are used up.
fn in_rounds<T: Copy>(mut open: Vec<(T, u64)>, run: u64) -> impl Iterator<Item = T> {
    let rounds = (0..).map_while(move |round| {
        open.retain(|&(_, count)| count > round * run);
        let turn =
            |&(thing, count): &(T, u64)| std::iter::repeat_n(thing, run.min(count - round * run) as usize);
        (!open.is_empty()).then(|| open.iter().map(turn).collect::<Vec<_>>())
    });
    rounds.flatten().flatten()
}

/// Numbers a program's ranks anew, so that each host has `run` in a row at its turn.
fn renumber(placed: &mut [String], run: u32) {
    let entries: Vec<_> = placed.iter().map(|host| Slots::new(host, 1)).collect();
    let hosts = in_rounds(merged(&entries, Layout::default()), run.into());
    placed.iter_mut().zip(hosts).for_each(|(host, slots)| host.clone_from(&slots.host));
}

/// Each host's first entry, with the room of all its entries.
fn merged(hosts: &[Slots], layout: Layout) -> Vec<(&Slots, u64)> {
    let (mut merged, mut places) = (Vec::new(), HashMap::new());
    for slots in hosts {
        let place = *places.entry(&slots.host).or_insert_with(|| {
            merged.push((slots, 0));
            merged.len() - 1
        });
        merged[place].1 += u64::from(layout.room(slots));
    }
    merged
}

/// Gives each rank's host, and fills in the counts that were left out: all the slots for a lone
/// program, or else one. `taken` turns of `hosts` are passed over, and so are the slots that earlier
/// programs have filled of the same list. Full lists start again.
pub fn place(programs: &mut [Program], hosts: &[Slots], layout: Layout, taken: usize) -> Result<Vec<String>> {
    let lone = programs.iter().filter(|it| !it.is_aide).count() == 1;
    let mut placed = Vec::new();
    let mut load = HashMap::<&str, u32>::new();
    // For each list, the ranks that its hosts have taken, by layout.
    let mut filled = HashMap::<&[Slots], HashMap<(&str, Layout), u64>>::new();
    for Program { hosts: own, layout: own_layout, ranks, ranks_in_a_row, .. } in programs {
        let (list, taken) = if own.is_empty() { (hosts, taken) } else { (&own[..], 0) };
        let (layout, filled) = (own_layout.unwrap_or(layout), filled.entry(list).or_default());
        let all_slots = || turns(list, layout).take(MAX_RANKS as usize + 1).count() as u32;
        let ranks = *ranks.get_or_insert_with(|| if lone { all_slots() } else { 1 }) as usize;
        if ranks == 0 || placed.len() + ranks > MAX_RANKS as usize {
            refuse!("a program needs at least one rank, and a job can have {MAX_RANKS}");
        }
        let mut spent = turns_spent(filled, layout);
        let is_free = |slots: &&Slots| {
            spent.get_mut(&*slots.host).filter(|turns| **turns > 0).map(|turns| *turns -= 1).is_none()
        };
        let endless = std::iter::repeat_with(|| turns(list, layout)).flatten();
        let chosen = endless.skip(taken).filter(is_free).take(ranks);
        for Slots { host, limit, .. } in chosen {
            *filled.entry((host, layout)).or_default() += 1;
            let load = load.entry(host).or_default();
            *load += 1;
            match *limit {
                Some(limit) if *load > limit => {
                    refuse!("{host} has max_slots={limit}; ask for fewer ranks or add hosts")
                }
                _ if *load > MAX_RANKS_PER_HOST => {
                    refuse!("{host} would get over {MAX_RANKS_PER_HOST} ranks; ask for fewer or add hosts")
                }
                _ => placed.push(host.clone()),
            }
        }
        let first = placed.len() - ranks;
        ranks_in_a_row.iter().for_each(|&run| renumber(&mut placed[first..], run));
    }
    Ok(placed)
}

/// How many of each host's turns under `layout` earlier ranks have used up.
fn turns_spent<'a>(filled: &HashMap<(&'a str, Layout), u64>, layout: Layout) -> HashMap<&'a str, u64> {
    let mut slots = HashMap::new();
    for (&(host, earlier), ranks) in filled {
        // A count for each host holds whatever other layouts have put there.
        if earlier == layout || !matches!(layout.spread, Spread::PerHost(_)) {
            *slots.entry(host).or_insert(0) += ranks * u64::from(earlier.slots_per_rank);
        }
    }
    slots.into_iter().map(|(host, slots)| (host, slots.div_ceil(layout.slots_per_rank.into()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::hostfile::parse_list;

    fn placed(list: &str, spread: Spread, ranks: Option<u32>) -> Result<String> {
        let mut programs = [Program { ranks, ..Program::new("x") }];
        Ok(place(&mut programs, &parse_list(list)?, Layout { spread, slots_per_rank: 1 }, 0)?.concat())
    }

    #[test]
    fn each_spread_fills_slots_and_starts_again() {
        assert_eq!(placed("a:2,b,a", Spread::Slots, None).unwrap(), "aaba");
        assert_eq!(placed("a:2,b", Spread::Slots, Some(5)).unwrap(), "aabaa");
        assert_eq!(placed("a:3,b,c:2", Spread::Cyclic, Some(8)).unwrap(), "abcacaab");
        assert_eq!(placed("a,a,b:9", Spread::PerHost(2), None).unwrap(), "aabb");
        assert!(placed("a max_slots=2", Spread::Slots, Some(3)).is_err());
    }
}
