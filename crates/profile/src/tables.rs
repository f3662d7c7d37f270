//! The profile's tables, the same in the terminal and on the page.

use std::cmp::Reverse;

use crate::Run;
use crate::tally::{Calls, Profile};
use crate::words::{bytes, percent, share, time, visible};

pub struct Table {
    pub title: &'static str,
    pub columns: &'static [&'static str],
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

fn of_calls(
    title: &'static str,
    columns: &'static [&str],
    rows: &[(&str, &Calls)],
    profile: &Profile,
) -> Table {
    let all = profile.calls().iter().map(|(_, calls)| calls.time).sum();
    let line = |&(name, it): &(&str, &Calls)| {
        let (count, mean) = (it.count.to_string(), time(it.time / it.count.max(1)));
        let cells = [
            name,
            &count,
            &time(it.time),
            &percent(it.time, all),
            &mean,
            &time(it.longest),
            &bytes(it.bytes),
        ];
        row(cells, Some(share(it.time, all)))
    };
    Table { title, columns, wordy: 1, rows: rows.iter().map(line).collect() }
}

pub fn by_call(profile: &Profile) -> Table {
    let columns = &["Call", "Calls", "Time", "Share", "Mean", "Longest", "Sent"];
    of_calls("Time by call", columns, &profile.calls(), profile)
}

pub fn by_comm(profile: &Profile) -> Table {
    let columns = &["Communicator", "Calls", "Time", "Share", "Mean", "Longest", "Sent"];
    of_calls("Time by communicator", columns, &profile.comms(), profile)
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
            ],
            None,
        )
    });
    Table {
        title: if is_sorted { "Time by rank, those most waited for first" } else { "Time by rank" },
        columns: &["Rank", "Host", "Ran", "In MPI", "Share", "Waited", "Kept waiting", "Messages", "Sent"],
        wordy: 2,
        rows: rows.collect(),
    }
}

pub fn waits(profile: &Profile, run: &Run) -> Table {
    let rows = profile.waits.iter().map(|&(Reverse(waited), rank, culprit)| {
        let lifetime = profile.ranks[rank].lifetime;
        let cells: [&str; 4] =
            [&run.ranks[culprit].name, &run.ranks[rank].name, &time(waited), &percent(waited, lifetime)];
        row(cells, Some(share(waited, lifetime)))
    });
    let columns = &["Was late", "Had to wait", "Time", "Of its run"];
    Table { title: "Who kept whom waiting", columns, wordy: 2, rows: rows.collect() }
}

pub fn unfinished(profile: &Profile, run: &Run) -> Table {
    let rows = profile.unfinished.iter().map(|it| {
        let (comm, awaited) = (it.comm.as_deref(), it.awaited.map(|rank| run.ranks[rank].name.as_str()));
        row(
            [&run.ranks[it.rank].name, &it.call, comm.unwrap_or("-"), awaited.unwrap_or("-"), &time(it.time)],
            None,
        )
    });
    let columns = &["Rank", "Call", "Communicator", "Waiting for", "Time"];
    Table { title: "Calls that never returned", columns, wordy: 4, rows: rows.collect() }
}
