//! Adds up the ranks' totals. They are kept apart from the events, so they hold when those are dropped.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use journal::{Contents, Limit, Total};

use crate::run::Names;
use crate::spool::Spool;
use crate::{Run, words};

/// A larger job's ranks share the rows and columns of its maps.
const MOST_CELLS: usize = 256;
const MOST_NAMES: usize = 4096;
const MOST_PAIRS: usize = 10;

const OMISSIONS: [(Limit, &str); 3] = [
    (
        Limit::Communicators,
        "a rank had too many communicators to keep apart, so some calls are counted with none",
    ),
    (Limit::Calls, "a rank had too many calls under way at once, so some are left out"),
    (Limit::Peers, "a rank had too many peers, so the traffic and waits of some are left out"),
];

/// The calls of one function, or on one communicator.
#[derive(Default, Clone)]
pub struct Calls {
    pub count: u64,
    pub time: u64,
    pub longest: u64,
    pub bytes: u64,
}

#[derive(Default, Clone)]
pub struct RankTotals {
    pub is_known: bool,
    pub lifetime: u64,
    pub in_mpi: u64,
    pub waited: u64,
    pub kept_waiting: u64,
    pub messages: u64,
    pub bytes: u64,
}

/// A call that a rank never came back from.
pub struct Unfinished {
    pub rank: usize,
    pub call: String,
    pub comm: Option<String>,
    pub awaited: Option<usize>,
    pub time: u64,
}

#[derive(Default)]
pub struct Profile {
    by_call: BTreeMap<String, Calls>,
    by_comm: BTreeMap<String, Calls>,
    pub ranks: Vec<RankTotals>,
    /// The longest waits: their time, who waited, and for whom.
    pub waits: BTreeSet<(Reverse<u64>, usize, usize)>,
    pub unfinished: Vec<Unfinished>,
    /// What the ranks' tables had no room for.
    pub omissions: BTreeSet<&'static str>,
    pub ranks_per_cell: usize,
    /// By the row of the rank and the column of its peer: bytes and messages sent, and time waited.
    pub cells: BTreeMap<(usize, usize), [u64; 3]>,
}

fn add_to(table: &mut BTreeMap<String, Calls>, name: &str, total: &Total) {
    let name = if table.len() < MOST_NAMES || table.contains_key(name) { name } else { "(others)" };
    let row = table.entry(name.to_owned()).or_default();
    row.count += total.count;
    row.time += total.time;
    row.longest = row.longest.max(total.longest);
    row.bytes += total.bytes_sent;
}

fn longest_first(table: &BTreeMap<String, Calls>) -> Vec<(&str, &Calls)> {
    let mut rows: Vec<_> = table.iter().map(|(name, calls)| (name.as_str(), calls)).collect();
    rows.sort_by_key(|(_, calls)| Reverse(calls.time));
    rows
}

impl Profile {
    pub fn of(run: &Run, spool: &Spool) -> Self {
        let ranks = vec![RankTotals::default(); run.ranks.len()];
        let mut profile =
            Self { ranks_per_cell: ranks.len().div_ceil(MOST_CELLS).max(1), ranks, ..Self::default() };
        for (rank, mut contents) in spool.journals() {
            profile.end_open_calls(run, rank, &mut contents);
            profile.add_calls(rank, &contents);
            profile.add_peers(run, rank, &contents);
            let passed = OMISSIONS.iter().filter(|(limit, _)| contents.head.has_passed(*limit));
            profile.omissions.extend(passed.map(|(_, text)| text));
        }
        profile
    }

    /// Counts them as if they had returned when the rank ended.
    fn end_open_calls(&mut self, run: &Run, rank: usize, contents: &mut Contents) {
        let (names, end) = (Names::of(contents), contents.head.ended);
        let until_end = |since: u64| if since == 0 { 0 } else { end.saturating_sub(since) };
        contents.head.busy += until_end(contents.head.busy_since);
        for open in std::mem::take(&mut contents.open_calls) {
            let (record, time) = (open.record, until_end(open.record.time));
            let (name, comm) = (record.name.into(), record.comm.into());
            contents.totals.push(Total {
                count: 1,
                time,
                longest: time,
                bytes_sent: record.bytes,
                name,
                comm,
            });
            if let Some(peer) = contents.peers.get_mut((record.awaited as usize).wrapping_sub(1)) {
                peer.waited += until_end(open.waiting_since);
            }
            self.unfinished.push(Unfinished {
                rank,
                call: names.get(name).unwrap_or_default().to_owned(),
                comm: names.get(comm).map(str::to_owned),
                awaited: run.peer(contents, record.awaited).filter(|_| open.waiting_since != 0),
                time,
            });
        }
    }

    fn add_calls(&mut self, rank: usize, contents: &Contents) {
        let (names, head, own) = (Names::of(contents), &contents.head, &mut self.ranks[rank]);
        (own.is_known, own.lifetime, own.in_mpi) = (true, head.ended.saturating_sub(head.began), head.busy);
        for total in &contents.totals {
            add_to(&mut self.by_call, names.get(total.name).unwrap_or_default(), total);
            names.get(total.comm).into_iter().for_each(|comm| add_to(&mut self.by_comm, comm, total));
        }
    }

    fn add_peers(&mut self, run: &Run, rank: usize, contents: &Contents) {
        for peer in &contents.peers {
            let own = &mut self.ranks[rank];
            own.messages += peer.messages;
            own.bytes += peer.bytes;
            own.waited += peer.waited;
            let Some(other) = run.place_of(peer.process()) else { continue };
            let cell =
                self.cells.entry((rank / self.ranks_per_cell, other / self.ranks_per_cell)).or_default();
            *cell = [cell[0] + peer.bytes, cell[1] + peer.messages, cell[2] + peer.waited];
            if other != rank && peer.waited > 0 {
                self.ranks[other].kept_waiting += peer.waited;
                self.waits.insert((Reverse(peer.waited), rank, other));
                if self.waits.len() > MOST_PAIRS {
                    self.waits.pop_last();
                }
            }
        }
    }

    pub fn calls(&self) -> Vec<(&str, &Calls)> {
        longest_first(&self.by_call)
    }

    pub fn comms(&self) -> Vec<(&str, &Calls)> {
        longest_first(&self.by_comm)
    }

    pub fn sum(&self, of: impl Fn(&RankTotals) -> u64) -> u64 {
        self.ranks.iter().map(of).sum()
    }

    /// That of the rank that ran longest.
    pub fn duration(&self) -> u64 {
        self.ranks.iter().map(|rank| rank.lifetime).max().unwrap_or(0)
    }

    /// A sentence on the rank that kept the others waiting longest.
    pub fn finding(&self, run: &Run) -> Option<String> {
        let (rank, totals) = self.ranks.iter().enumerate().max_by_key(|(_, totals)| totals.kept_waiting)?;
        let share = words::percent(totals.kept_waiting, self.sum(|rank| rank.kept_waiting));
        let (name, time) = (&run.ranks[rank].name, words::time(totals.kept_waiting));
        (totals.kept_waiting > 0)
            .then(|| format!("The others waited longest for {name}: {time}, or {share} of all waiting."))
    }

    pub fn gap(&self) -> Option<String> {
        let (missing, all) = (self.sum(|rank| u64::from(!rank.is_known)), self.ranks.len() as u64);
        (missing > 0).then(|| {
            let all = words::counted(all, "rank");
            format!("no record of {missing} of {all}: they did not start MPI, or their host was lost")
        })
    }
}
