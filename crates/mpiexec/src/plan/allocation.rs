//! The hosts that a batch system has given to this job.

use std::env::var;
use std::path::Path;

use super::hostfile::{self, checked_name};
use super::layout::Slots;
use super::{MAX_RANKS, parse_count};
use crate::reach::Reach;
use crate::{Error, Result, refuse};

pub struct Allocation {
    pub system: &'static str,
    pub hosts: Vec<Slots>,
    /// The system's own way to start a process on them.
    pub reach: Option<Reach>,
}

impl Allocation {
    pub fn find() -> Result<Option<Self>> {
        let var = |name| var(name).ok().filter(|value| !value.is_empty());
        if let Some(nodes) = var("SLURM_JOB_NODELIST") {
            let counts = var("SLURM_TASKS_PER_NODE").or(var("SLURM_JOB_CPUS_PER_NODE"));
            return Self::of_slurm(&nodes, counts.as_deref()).map(Some);
        }
        type Parse = fn(&str) -> Result<Vec<Slots>>;
        let (slot_lines, lsf, grid_engine): (Parse, Parse, Parse) = (
            |file| hostfile::read(Path::new(file)),
            parse_lsf,
            |file| parse_grid_engine(&hostfile::read_text(Path::new(file))?),
        );
        let sources = [
            ("PBS", "PBS_NODEFILE", slot_lines, None),
            ("LSF", "LSB_MCPU_HOSTS", lsf, Some(Reach::blaunch as fn() -> Reach)),
            ("LSF", "LSB_DJOB_HOSTFILE", slot_lines, Some(Reach::blaunch)),
            ("Grid Engine", "PE_HOSTFILE", grid_engine, Some(Reach::qrsh)),
        ];
        for (system, name, parse, reach) in sources {
            let Some(value) = var(name) else { continue };
            let entries = parse(&value).map_err(|cause| Error(format!("{name}: {cause}")))?;
            let host = |run: &[Slots]| {
                Slots::new(&run[0].host, run.iter().map(|line| line.count).fold(0, u32::saturating_add))
            };
            let hosts = entries.chunk_by(|a, b| a.host == b.host).map(host).collect();
            return Ok(Some(Self { system, hosts, reach: reach.map(|reach| reach()) }));
        }
        Ok(None)
    }

    pub fn of_slurm(nodes: &str, counts: Option<&str>) -> Result<Self> {
        let names = expand_names(nodes).map_err(|cause| Error(format!("SLURM_JOB_NODELIST: {cause}")))?;
        let counts = counts.map_or_else(|| Ok(vec![1; names.len()]), expand_counts);
        let counts = counts.map_err(|cause| Error(format!("SLURM_TASKS_PER_NODE: {cause}")))?;
        let hosts = names.into_iter().zip(counts).map(|(name, count)| Slots::new(name, count)).collect();
        Ok(Self { system: "Slurm", hosts, reach: Some(Reach::Srun) })
    }
}

/// `hostA 2 hostB 4`.
pub fn parse_lsf(list: &str) -> Result<Vec<Slots>> {
    some_hosts(
        list.split_whitespace().collect::<Vec<_>>().chunks(2).map(name_and_count).collect::<Result<_>>()?,
    )
}

/// A line for each queue instance: its host and slots, and then the queue and a binding.
pub fn parse_grid_engine(text: &str) -> Result<Vec<Slots>> {
    let lines = (1..).zip(text.lines()).filter_map(|(number, line)| {
        let words: Vec<_> = line.split('#').next()?.split_whitespace().take(2).collect();
        (!words.is_empty())
            .then(|| name_and_count(&words).map_err(|cause| Error(format!("line {number}: {cause}"))))
    });
    some_hosts(lines.collect::<Result<_>>()?)
}

fn name_and_count(words: &[&str]) -> Result<Slots> {
    let &[name, count] = words else { refuse!("a count of slots must follow {:.80?}", words[0]) };
    Ok(Slots::new(checked_name(name)?.to_ascii_lowercase(), parse_count(count)?))
}

fn some_hosts(hosts: Vec<Slots>) -> Result<Vec<Slots>> {
    if hosts.is_empty() {
        refuse!("it names no host");
    }
    Ok(hosts)
}

/// Whether this process belongs to a job of Slurm, PBS, LSF, Grid Engine, Flux, OAR or HTCondor.
pub fn is_under_scheduler() -> bool {
    let marks = "SLURM_JOB_ID SLURM_JOB_NODELIST PBS_JOBID PBS_NODEFILE LSB_JOBID SGE_JOB_SPOOL_DIR FLUX_JOB_ID \
                 OAR_JOB_ID _CONDOR_JOB_AD";
    marks.split(' ').any(|name| var(name).is_ok_and(|value| !value.is_empty()))
}

/// Expands `rack[1-2]n[01-03,07],login`.
fn expand_names(list: &str) -> Result<Vec<String>> {
    let mut inside = false;
    let patterns = list.split(|letter| {
        inside = letter == '[' || (inside && letter != ']');
        letter == ',' && !inside
    });
    let mut all = Vec::new();
    for pattern in patterns {
        let (mut names, mut rest) = (vec![String::new()], pattern);
        while let Some((before, after)) = rest.split_once('[') {
            let Some((ranges, after)) = after.split_once(']') else { refuse!("{pattern:?} lacks a `]`") };
            let numbers =
                expand_ranges(ranges, (MAX_RANKS as usize).saturating_sub(all.len()) / names.len())?;
            // A bad name is refused before it is made a million times.
            let suffix = after.split('[').next().unwrap_or_default();
            checked_name(&format!("{}{before}{}{suffix}x", names[0], numbers[0]))?;
            let extend = |name| numbers.iter().map(move |number| format!("{name}{before}{number}"));
            (names, rest) = (names.iter().flat_map(extend).collect(), after);
        }
        for name in names {
            all.push(checked_name(&(name + rest))?.to_owned());
        }
    }
    Ok(all)
}

/// Expands `01-03,07`, keeping the zeros, to at most `room` numbers.
fn expand_ranges(ranges: &str, room: usize) -> Result<Vec<String>> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (from, to) = match (first.parse::<u32>(), last.parse::<u32>()) {
            (Ok(from), Ok(to)) if from <= to && first.len() <= 16 => (from, to),
            _ => refuse!("{range:?} is not a range of numbers"),
        };
        if numbers.len() + (to - from) as usize >= room {
            refuse!("it names more than {MAX_RANKS} hosts");
        }
        numbers.extend((from..=to).map(|number| format!("{number:0width$}", width = first.len())));
    }
    Ok(numbers)
}

/// Expands `2(x3),1`.
fn expand_counts(list: &str) -> Result<Vec<u32>> {
    let mut counts = Vec::new();
    for item in list.split(',') {
        let (count, times) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        counts.extend(std::iter::repeat_n(parse_count(count)?, parse_count(times)? as usize));
        if counts.len() > MAX_RANKS as usize {
            refuse!("it counts more than {MAX_RANKS} hosts");
        }
    }
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurm_lists_expand() {
        let found = Allocation::of_slurm("r[1-2]n[09-10],Login,c[3,7]-ib", Some("2(x4),1,8(x2)")).unwrap();
        let hosts: Vec<_> =
            found.hosts.iter().map(|slots| format!("{}:{}", slots.host, slots.count)).collect();
        assert_eq!(hosts.join(" "), "r1n09:2 r1n10:2 r2n09:2 r2n10:2 Login:1 c3-ib:8 c7-ib:8");
        for bad in ["n[1-", "n[3-1]", "n[0-4000000000]", "n[1-2000]m[1-2000]", "n[1-9]a]", ""] {
            assert!(Allocation::of_slurm(bad, None).is_err(), "{bad}");
        }
    }
}
