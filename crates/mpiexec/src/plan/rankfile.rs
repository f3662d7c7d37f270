//! A host for each rank, and perhaps its cores: Open MPI's rankfile and Hydra's rank map.

use std::collections::BTreeMap;
use std::path::Path;

use super::hostfile::{parse_list, read_text};
use super::layout::{Layout, Slots, Spread};
use super::{MAX_RANKS, Program};
use crate::binding::{CpuList, Pins};
use crate::{Error, Result, refuse};

#[derive(Debug, PartialEq)]
pub struct Rankfile {
    hosts: Vec<Slots>,
    /// A rank map has none, and starts again for further ranks.
    cpus: Option<Vec<CpuList>>,
}

impl Rankfile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&read_text(path)?).map_err(|cause| Error(format!("{}: {cause}", path.display())))
    }

    /// Lines such as `rank 0=host slot=1:0-2`, in any order.
    pub fn parse(text: &str) -> Result<Self> {
        let mut ranks = BTreeMap::new();
        for (number, line) in (1..).zip(text.lines()) {
            let entry = parse_line(line).map_err(|cause| Error(format!("line {number}: {cause}")))?;
            if let Some((rank, place)) = entry
                && ranks.insert(rank, place).is_some()
            {
                refuse!("line {number}: rank {rank} has a line already");
            }
        }
        if let Some(missing) = (0..ranks.len().max(1) as u32).find(|rank| !ranks.contains_key(rank)) {
            refuse!("rank {missing} has no line; write `rank {missing}=HOST slot=CORES`");
        }
        let (hosts, cpus) = ranks.into_values().unzip();
        Ok(Self { hosts, cpus: Some(cpus) })
    }

    /// Hosts by their places in the list, where `(FIRST,HOSTS,RANKS)` stands for so many ranks on each of a run.
    pub fn parse_map(text: &str) -> Result<Self> {
        let bad = || Error(format!("{text:.80?} is not a list of hosts' numbers and (FIRST,HOSTS,RANKS)"));
        let numbers = |list: &str| {
            let words = list.split(',').map(str::trim).filter(|word| !word.is_empty() && *word != "vector");
            words.map(|word| word.parse::<u32>().map_err(|_| bad())).collect::<Result<Vec<_>>>()
        };
        let mut places = Vec::new();
        for piece in text.split(')') {
            let (singles, block) = piece.rsplit_once('(').unwrap_or((piece, "0,0,0"));
            places.extend(numbers(singles.trim_start_matches('('))?);
            let [first, hosts, ranks] = numbers(block)?[..] else { return Err(bad()) };
            if u64::from(hosts) * u64::from(ranks.max(1)) + places.len() as u64 > MAX_RANKS.into() {
                refuse!("it places more than {MAX_RANKS} ranks");
            }
            places.extend((first..first.saturating_add(hosts)).flat_map(|host| vec![host; ranks as usize]));
        }
        let hosts: Vec<_> = places.into_iter().map(|place| Slots::new(format!("+n{place}"), 1)).collect();
        if hosts.is_empty() { Err(bad()) } else { Ok(Self { hosts, cpus: None }) }
    }

    /// Gives each program its lines. A lone program with no count takes all.
    pub fn apply(&self, programs: &mut [Program]) -> Result<()> {
        let (mut first, unsaid) = (0, if programs.len() == 1 { self.hosts.len() as u32 } else { 1 });
        for program in programs {
            let own = first..first + *program.ranks.get_or_insert(unsaid) as usize;
            if own.end > MAX_RANKS as usize {
                refuse!("a job can have {MAX_RANKS} ranks");
            }
            if let Some(cpus) = &self.cpus {
                let Some(lists) = cpus.get(own.clone()) else {
                    refuse!(
                        "the rankfile has no line for rank {}; add it, or ask for fewer ranks",
                        cpus.len()
                    );
                };
                program.pinning.pins = Some(Pins::ByRank(lists.to_vec()));
            }
            program.hosts = own.clone().map(|rank| self.hosts[rank % self.hosts.len()].clone()).collect();
            (program.layout, program.ranks_in_a_row) =
                (Some(Layout { spread: Spread::Lines, slots_per_rank: 1 }), None);
            first = own.end;
        }
        Ok(())
    }
}

fn parse_line(line: &str) -> Result<Option<(u32, (Slots, CpuList))>> {
    let line = line.split('#').next().unwrap_or_default().replace('=', " ");
    let words: Vec<_> = line.split_whitespace().collect();
    let is = |word: &str, key: &str| word.trim_end_matches(['s', 'S']).eq_ignore_ascii_case(key);
    let (rank, host, cpus) = match words[..] {
        [] => return Ok(None),
        [key, rank, host] if is(key, "rank") => (rank, host, CpuList::all()),
        [key, rank, host, slot, ref cpus @ ..] if is(key, "rank") && is(slot, "slot") => {
            (rank, host, CpuList::parse(&cpus.join(" "))?)
        }
        _ => refuse!("write `rank NUMBER=HOST slot=CORES`"),
    };
    let (Ok(rank), [host]) = (rank.parse(), &parse_list(host)?[..]) else {
        refuse!("write one rank's number and one host, as `rank 0=HOST`");
    };
    Ok(Some((rank, (Slots::new(&host.host, 1), cpus))))
}
