//! The words of a deadlock report. Ranks in the same state share a line.

use std::collections::BTreeMap;

use bootstrap::control::{Member, Prospect};

use super::graph::Graph;

const LINES_SHOWN: usize = 40;
const SPANS_SHOWN: usize = 8;
/// Fewer ranks than this are clearer with their peers' own numbers.
const FEWEST_RELATIVE: usize = 3;

fn predicament(graph: &Graph<'_>) -> String {
    let members: Vec<_> = graph.waits.keys().copied().collect();
    let fate = if members.len() == 1 { "can never be woken" } else { "can only be woken by each other" };
    format!("{} {fate}", ranks(&members))
}

pub fn deadlock(graph: &Graph<'_>) -> String {
    format!("deadlock: {}{}", predicament(graph), states(graph))
}

pub fn revocable(graph: &Graph<'_>) -> String {
    let reason = "the job goes on, since a rank that still runs could revoke the communicator";
    format!("possible deadlock: {}; {reason}{}", predicament(graph), states(graph))
}

pub fn suspicion(graph: &Graph<'_>) -> String {
    let any = |prospect| graph.waits.values().any(|waiting| waiting.prospect == prospect);
    let quiet =
        "possible deadlock: every rank has long been waiting, with nothing in flight; the job goes on, since";
    match (any(Prospect::OtherThreads), any(Prospect::Testing)) {
        (true, _) => format!("{quiet} another thread could still act{}", states(graph)),
        (_, true) => format!("{quiet} a loop of tests could still give up{}", states(graph)),
        _ => deadlock(graph),
    }
}

/// A line for each state that ranks are in, and the cycle if there is one.
pub fn states(graph: &Graph<'_>) -> String {
    let fold = |members: &[Member], relative| {
        let mut states: BTreeMap<String, Vec<Member>> = BTreeMap::new();
        for member in members {
            let waiting = graph.waits[member];
            let notes = waiting.notes.iter().map(|note| format!("\n    {note}"));
            states
                .entry([waiting.describe(relative)].into_iter().chain(notes).collect())
                .or_default()
                .push(*member);
        }
        states.into_iter()
    };
    let all: Vec<_> = graph.waits.keys().copied().collect();
    let (mut lines, mut singles) = (Vec::new(), Vec::new());
    for (state, members) in fold(&all, false) {
        if members.len() == 1 { singles.extend(members) } else { lines.push((state, members)) }
    }
    singles.sort();
    for (state, members) in fold(&singles, true) {
        if members.len() < FEWEST_RELATIVE {
            lines.extend(fold(&members, false))
        } else {
            lines.push((state, members))
        }
    }
    lines.sort_by_key(|(_, members)| members[0]);
    let mut text: String = lines
        .iter()
        .take(LINES_SHOWN)
        .map(|(state, members)| format!("\n  {}: {state}", ranks(members)))
        .collect();
    if lines.len() > LINES_SHOWN {
        text += &format!("\n  and {} more such lines", lines.len() - LINES_SHOWN);
    }
    if let Some(cycle) = graph.cycle() {
        let name = |member: &Member| member.to_string().replacen("rank ", "", 1);
        let names: Vec<_> = cycle.iter().chain(&cycle[..1]).map(name).collect();
        text += &format!("\n  cycle: {}", abridge(names, " -> "));
    }
    text
}

/// Such as "rank 3" or "ranks 0-2, 5". The members ascend.
pub fn ranks(members: &[Member]) -> String {
    let of_world = |members: &[Member]| {
        let span = |run: &[Member]| match run {
            [first, .., last] => format!("{}-{}", first.rank, last.rank),
            _ => run[0].rank.to_string(),
        };
        let spans = members.chunk_by(|left, right| left.rank + 1 == right.rank).map(span).collect();
        let world = if members[0].world == 0 {
            String::new()
        } else {
            format!(" of spawned job {}", members[0].world)
        };
        format!("rank{} {}{world}", if members.len() == 1 { "" } else { "s" }, abridge(spans, ", "))
    };
    members.chunk_by(|left, right| left.world == right.world).map(of_world).collect::<Vec<_>>().join(" and ")
}

fn abridge(mut items: Vec<String>, separator: &str) -> String {
    if items.len() > SPANS_SHOWN + 1 {
        items.splice(SPANS_SHOWN - 2..items.len() - 2, ["...".to_owned()]);
    }
    items.join(separator)
}
