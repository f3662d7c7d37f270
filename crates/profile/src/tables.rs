//! The profile's tables, the same in the terminal and on the page.

use std::cmp::Reverse;

use journal::Sums;

use crate::Run;
use crate::tally::{Communicator, Profile};
use crate::words::{bytes, percent, share, time, visible};

pub struct Table {
    pub title: &'static str,
    pub columns: Vec<&'static str>,
    /// So many of the first columns hold words, and the rest numbers.
    pub wordy: usize,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// With no control characters.
    pub cells: Vec<String>,
    /// The length of its bar, in percent.
    pub bar: Option<f64>,
}

fn row<const N: usize>(cells: [&str; N], bar: Option<f64>) -> Row {
    Row { cells: cells.map(visible).into(), bar }
}

impl Table {
    /// The last column is for one-sided bytes, which most jobs do without.
    fn trimmed(mut self, profile: &Profile) -> Self {
        if profile.accessed() == 0 {
            self.columns.pop();
            self.rows.iter_mut().for_each(|row| _ = row.cells.pop());
        }
        self
    }
}

/// Each row has words for the first columns, and its calls.
fn of_calls<'a, const N: usize>(
    title: &'static str,
    wordy: [&'static str; N],
    rows: impl Iterator<Item = ([String; N], &'a Sums)>,
    profile: &Profile,
) -> Table {
    let (mut rows, all) = (Vec::from_iter(rows), profile.by_call.values().map(|sums| sums.time).sum());
    rows.sort_by_key(|(_, sums)| Reverse(sums.time));
    let line = |(words, it): ([String; N], &Sums)| {
        let [total, mean, longest] = [it.time, it.time / it.count.max(1), it.longest].map(time);
        let [sent, accessed] = [it.bytes_sent, it.bytes_accessed].map(bytes);
        let figures = [it.count.to_string(), total, percent(it.time, all), mean, longest, sent, accessed];
        let cells = words.iter().map(|cell| visible(cell)).chain(figures).collect();
        Row { cells, bar: Some(share(it.time, all)) }
    };
    let columns = [&wordy[..], &["Calls", "Time", "Share", "Mean", "Longest", "Sent", "One-sided"]].concat();
    Table { title, columns, wordy: N, rows: rows.into_iter().map(line).collect() }.trimmed(profile)
}

pub fn by_call(profile: &Profile) -> Table {
    of_calls(
        "Time by call",
        ["Call"],
        profile.by_call.iter().map(|(call, sums)| ([call.clone()], sums)),
        profile,
    )
}

pub fn by_site(profile: &Profile) -> Table {
    let rows = profile.by_site.iter().map(|((site, call), sums)| ([site.clone(), call.clone()], sums));
    of_calls("Time by call site", ["Site", "Call"], rows, profile)
}

pub fn by_comm(profile: &Profile, run: &Run) -> Table {
    let rows = profile.by_comm.values().map(|comm| ([comm.name.clone(), ranks_of(comm, run)], &comm.sums));
    of_calls("Time by communicator", ["Communicator", "Ranks"], rows, profile)
}

/// Such as "0-3" or "0, 4, 8 and 29 more".
fn ranks_of(comm: &Communicator, run: &Run) -> String {
    let name = |rank: usize| &run.ranks[rank].short_name;
    let runs = comm.first_ranks.iter().map(|it| match it.len() {
        1 => name(it.start).clone(),
        _ => format!("{}-{}", name(it.start), name(it.end - 1)),
    });
    let named = Vec::from_iter(runs).join(", ");
    match comm.rank_count - comm.first_ranks.iter().map(|it| it.len()).sum::<usize>() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// If there are more than `in_order`, those that kept others waiting longest come first.
pub fn by_rank(profile: &Profile, run: &Run, in_order: usize) -> Table {
    let mut ranks: Vec<_> = profile.ranks.iter().enumerate().filter(|(_, it)| it.is_known).collect();
    let is_sorted = ranks.len() > in_order;
    ranks.sort_by_key(|(_, it)| Reverse(if is_sorted { it.kept_waiting } else { 0 }));
    let rows = ranks.into_iter().map(|(rank, it)| {
        let [lifetime, in_mpi, waited, kept] = [it.lifetime, it.in_mpi, it.waited, it.kept_waiting].map(time);
        let (name, host, part) =
            (&run.ranks[rank].short_name, run.host_name(rank), percent(it.in_mpi, it.lifetime));
        row(
            [
                name,
                host,
                &lifetime,
                &in_mpi,
                &part,
                &waited,
                &kept,
                &it.messages.to_string(),
                &bytes(it.bytes),
                &bytes(it.accessed),
            ],
            None,
        )
    });
    Table {
        title: if is_sorted { "Time by rank, those most waited for first" } else { "Time by rank" },
        columns: vec![
            "Rank",
            "Host",
            "Ran",
            "In MPI",
            "Share",
            "Waited",
            "Kept waiting",
            "Messages",
            "Sent",
            "One-sided",
        ],
        wordy: 2,
        rows: rows.collect(),
    }
    .trimmed(profile)
}

pub fn waits(profile: &Profile, run: &Run) -> Table {
    let rows = profile.waits.iter().map(|&(Reverse(waited), rank, culprit)| {
        let lifetime = profile.ranks[rank].lifetime;
        let cells: [&str; 4] =
            [&run.ranks[culprit].name, &run.ranks[rank].name, &time(waited), &percent(waited, lifetime)];
        row(cells, Some(share(waited, lifetime)))
    });
    let columns = vec!["Was late", "Had to wait", "Time", "Of its run"];
    Table { title: "Who kept whom waiting", columns, wordy: 2, rows: rows.collect() }
}

pub fn unfinished(profile: &Profile, run: &Run) -> Table {
    let rows = profile.unfinished.iter().map(|it| {
        let awaited = it.awaited.map(|rank| run.ranks[rank].name.as_str());
        let [comm, awaited, site] =
            [it.comm.as_deref(), awaited, it.site.as_deref()].map(|it| it.unwrap_or("-"));
        row([&run.ranks[it.rank].name, &it.call, comm, awaited, site, &time(it.time)], None)
    });
    let columns = vec!["Rank", "Call", "Communicator", "Waiting for", "Site", "Time"];
    Table { title: "Calls that never returned", columns, wordy: 5, rows: rows.collect() }
}
