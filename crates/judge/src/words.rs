//! The words of a deadlock report, and of the answer to `campion status`.

use itertools::Itertools;

use crate::census::Census;
use crate::lines::LINES_SHOWN;
use crate::message::{Charge, Tally};
use crate::ranks::{Process, Ranks};

const ITEMS_SHOWN: usize = 8;

/// What the judge must be told of a job. The first is the one on the command line, and the others are spawned.
pub struct Roll {
    pub job: u64,
    pub size: u32,
    pub ended: Ranks,
}

pub fn verdict(charge: Charge, ranks: &Ranks, tally: &Tally, rolls: &[Roll]) -> String {
    let fate = if ranks.count() == 1 { "can never be woken" } else { "can only be woken by each other" };
    let predicament = format!("{} {fate}", name(ranks, rolls));
    let quiet =
        "possible deadlock: every rank has long been waiting, with nothing in flight; the job goes on, since";
    let head = match charge {
        Charge::Revocable => format!(
            "possible deadlock: {predicament}; the job goes on, since a rank that still runs could revoke the \
             communicator"
        ),
        Charge::Suspected if tally.has_other_threads => format!("{quiet} another thread could still act"),
        Charge::Suspected if tally.has_tests => format!("{quiet} a loop of tests could still give up"),
        _ => format!("deadlock: {predicament}"),
    };
    head + &states(ranks, tally, rolls)
}

pub fn status(waiting: &Ranks, tally: &Tally, rolls: &[Roll]) -> String {
    let (mut others, mut ended) = (Ranks::default(), Ranks::default());
    for roll in rolls {
        others.add(&Ranks::of(roll.job, 0..roll.size).without(waiting));
        ended.add(&roll.ended.without(waiting));
    }
    let groups = [(others.without(&ended), "not waiting in MPI"), (ended, "ended")];
    let lines = groups.iter().filter(|(ranks, _)| !ranks.is_empty());
    let text: String = lines.map(|(ranks, state)| format!("\n  {}: {state}", name(ranks, rolls))).collect();
    text + &states(waiting, tally, rolls) + &processes(&tally.census, rolls)
}

/// A line for every few processes of a host.
fn processes(census: &Census, rolls: &[Roll]) -> String {
    let place = |Process { job, rank }| (rolls.iter().position(|roll| roll.job == job), rank);
    let word = |&(process, pid): &(Process, u32)| {
        format!("rank {}{} is pid {pid}", process.rank, of_world(place(process).0.unwrap_or_default()))
    };
    let mut text = String::new();
    for (host, pids) in census.by_host(place) {
        text.extend(pids.chunks(4).map(|few| format!("\n  on {host}: {}", few.iter().map(word).join(", "))));
    }
    text.extend(
        (census.left_out > 0).then(|| format!("\n  {} more processes are not shown", census.left_out)),
    );
    text
}

/// A line for each state that ranks are in, and the cycle if there is one.
fn states(ranks: &Ranks, tally: &Tally, rolls: &[Roll]) -> String {
    let first = |ranks: &Ranks| {
        rolls.iter().enumerate().find_map(|(world, roll)| Some((world, ranks.within(roll.job).next()?.start)))
    };
    let lines = tally.lines.states().into_iter().filter(|(_, ranks)| first(ranks).is_some());
    let (mut text, mut left) = (String::new(), ranks.clone());
    for (state, ranks) in lines.sorted_by_cached_key(|(_, ranks)| first(ranks)).take(LINES_SHOWN) {
        text += &format!("\n  {}: {state}", name(&ranks, rolls));
        left = left.without(&ranks);
    }
    if first(&left).is_some() {
        text += &format!("\n  {}: further states, which are not shown", name(&left, rolls));
    }
    let start = first(ranks).map(|(world, rank)| Process { job: rolls[world].job, rank });
    if let Some(cycle) = start.and_then(|start| tally.successors.cycle(start)) {
        let world = |job| rolls.iter().position(|roll| roll.job == job).unwrap_or_default();
        let member = |Process { job, rank }| format!("{rank}{}", of_world(world(job)));
        text += &format!("\n  cycle: {}", abridge(cycle, member, " -> "));
    }
    text
}

/// Such as "rank 3" or "ranks 0-2, 5".
fn name(ranks: &Ranks, rolls: &[Roll]) -> String {
    let of_job = |(world, roll): (usize, &Roll)| {
        let count: usize = ranks.within(roll.job).map(|run| run.len()).sum();
        let word = |run: std::ops::Range<u32>| match run.len() {
            1 => run.start.to_string(),
            _ => format!("{}-{}", run.start, run.end - 1),
        };
        let runs = abridge(ranks.within(roll.job), word, ", ");
        (count > 0).then(|| format!("rank{} {runs}{}", if count == 1 { "" } else { "s" }, of_world(world)))
    };
    rolls.iter().enumerate().filter_map(of_job).join(" and ")
}

fn of_world(world: usize) -> String {
    if world == 0 { String::new() } else { format!(" of spawned job {world}") }
}

fn abridge<T>(mut items: impl Iterator<Item = T>, word: impl Fn(T) -> String, separator: &str) -> String {
    let mut words = items.by_ref().take(ITEMS_SHOWN - 2).map(&word).collect_vec();
    let last = items.tail(4).map(&word).collect_vec();
    match last.len() {
        4 => words.extend(["...".to_owned()].into_iter().chain(last.into_iter().skip(2))),
        _ => words.extend(last),
    }
    words.join(separator)
}
