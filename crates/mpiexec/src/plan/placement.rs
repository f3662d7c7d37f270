//! Which host each rank goes to.

use std::collections::HashMap;

use super::{MAX_RANKS, MAX_RANKS_PER_HOST, Program, Slots};
use crate::{Result, refuse};

/// How many ranks a host takes at its turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    /// As many as it has slots.
    Slots,
    /// One, while it has a free slot.
    Cyclic,
    PerHost(u32),
}

/// Goes round a list, giving one host for each slot.
fn turns(hosts: &[Slots], spread: Spread) -> Box<dyn Iterator<Item = &Slots> + '_> {
    let repeat = |slots, count| std::iter::repeat_n(slots, count as usize);
    match spread {
        Spread::Slots => Box::new(hosts.iter().flat_map(move |slots| repeat(slots, slots.count))),
        Spread::PerHost(count) => {
            Box::new(merged(hosts).into_iter().flat_map(move |(slots, _)| repeat(slots, count)))
        }
        Spread::Cyclic => {
            let mut open = merged(hosts);
            let rounds = (0..).map_while(move |round| {
                open.retain(|&(_, count)| count > round);
                (!open.is_empty()).then(|| open.clone())
            });
            Box::new(rounds.flatten().map(|(slots, _)| slots))
        }
    }
}

/// Each host's first entry, with the slots of all its entries.
fn merged(hosts: &[Slots]) -> Vec<(&Slots, u64)> {
    let (mut merged, mut places) = (Vec::new(), HashMap::new());
    for slots in hosts {
        let place = *places.entry(&slots.host).or_insert_with(|| {
            merged.push((slots, 0));
            merged.len() - 1
        });
        merged[place].1 += u64::from(slots.count);
    }
    merged
}

/// Gives each rank's host, and fills in the counts that were left out: all the slots for a lone
/// program, or else one. `taken` slots of `hosts` are passed over. Full lists start again.
pub fn place(programs: &mut [Program], hosts: &[Slots], spread: Spread, taken: usize) -> Result<Vec<String>> {
    let endless = |hosts| std::iter::repeat_with(move || turns(hosts, spread)).flatten();
    let lone = programs.len() == 1;
    let mut shared = endless(hosts).skip(taken);
    let mut placed = Vec::new();
    let mut load = HashMap::<String, u32>::new();
    for program in programs {
        let own = std::mem::take(&mut program.hosts);
        let list = if own.is_empty() { hosts } else { &own };
        let all_slots = || turns(list, spread).take(MAX_RANKS as usize + 1).count() as u32;
        let ranks = *program.ranks.get_or_insert_with(|| if lone { all_slots() } else { 1 }) as usize;
        if ranks == 0 || placed.len() + ranks > MAX_RANKS as usize {
            refuse!("a program needs at least one rank, and a job can have {MAX_RANKS}");
        }
        let chosen: Vec<_> = if own.is_empty() {
            shared.by_ref().take(ranks).collect()
        } else {
            std::iter::repeat_with(|| turns(list, spread)).flatten().take(ranks).collect()
        };
        for Slots { host, limit, .. } in chosen {
            let load = load.entry(host.clone()).or_default();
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
    }
    Ok(placed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::hostfile::parse_list;

    fn placed(list: &str, spread: Spread, ranks: Option<u32>) -> Result<String> {
        let mut programs = [Program { ranks, ..Program::new("x") }];
        Ok(place(&mut programs, &parse_list(list)?, spread, 0)?.concat())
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
