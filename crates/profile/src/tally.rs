//! Adds up the ranks' totals. They are kept apart from the events, so they hold when those are dropped.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bytemuck::Zeroable;
use journal::{Contents, Limit, Record, Sums, Total};

use crate::run::Names;
use crate::spool::Spool;
use crate::{Run, words};

/// A larger job's ranks share the rows and columns of its maps.
const MOST_CELLS: usize = 256;
/// Sites or communicators after so many share a row.
const MOST_ROWS: usize = 16_384;
const OTHERS: &str = "(others)";
/// Of a communicator's ranks, only the first few runs are named.
const MOST_RUNS: usize = 3;
const MOST_PAIRS: usize = 10;

const OMISSIONS: [(Limit, &str); 4] = [
    (Limit::Sites, "a rank called MPI from too many sites, so some calls are counted with none"),
    (
        Limit::Communicators,
        "a rank had too many communicators to keep apart, so some calls are counted with none",
    ),
    (Limit::Calls, "a rank had too many calls under way at once, so some are left out"),
    (Limit::Peers, "a rank had too many peers, so the traffic and waits of some are left out"),
];

/// The calls on one communicator, and the ranks that made them.
pub struct Communicator {
    pub name: String,
    pub sums: Sums,
    pub first_ranks: Vec<Range<usize>>,
    pub rank_count: usize,
    last_rank: Option<usize>,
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
    pub accessed: u64,
}

/// A call that a rank never came back from.
pub struct Unfinished {
    pub rank: usize,
    pub call: String,
    pub site: Option<String>,
    pub comm: Option<String>,
    pub awaited: Option<usize>,
    pub time: u64,
}

#[derive(Default)]
pub struct Profile {
    pub by_call: BTreeMap<String, Sums>,
    /// By site and function.
    pub by_site: BTreeMap<(String, String), Sums>,
    /// By their keys.
    pub by_comm: BTreeMap<Option<u64>, Communicator>,
    pub ranks: Vec<RankTotals>,
    /// The longest waits: their time, who waited, and for whom.
    pub waits: BTreeSet<(Reverse<u64>, usize, usize)>,
    pub unfinished: Vec<Unfinished>,
    /// What the ranks' tables had no room for.
    pub omissions: BTreeSet<&'static str>,
    pub ranks_per_cell: usize,
    /// By the row of the rank and the column of its peer: bytes and messages sent, time waited, and bytes accessed.
    pub cells: BTreeMap<(usize, usize), [u64; 4]>,
}

impl Communicator {
    fn new(name: String) -> Self {
        Self { name, sums: Sums::zeroed(), first_ranks: Vec::new(), rank_count: 0, last_rank: None }
    }

    /// Ranks come in order.
    fn add(&mut self, rank: usize, sums: &Sums) {
        self.sums.add(sums);
        if self.last_rank.replace(rank) == Some(rank) {
            return;
        }
        self.rank_count += 1;
        let has_room = self.first_ranks.len() < MOST_RUNS;
        match self.first_ranks.last_mut() {
            Some(run) if run.end == rank => run.end += 1,
            _ => self.first_ranks.extend(has_room.then_some(rank..rank + 1)),
        }
    }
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
            let (name, site) = (record.name.into(), record.site.into());
            let sums = Sums::of(&Record { value: time, ..record });
            contents.totals.push(Total { sums, name, site });
            if let Some(comm) = contents.comms.get_mut(usize::from(record.comm).wrapping_sub(1)) {
                comm.sums.add(&sums);
            }
            if let Some(peer) = contents.peers.get_mut(usize::from(record.awaited).wrapping_sub(1)) {
                peer.waited += until_end(open.waiting_since);
            }
            self.unfinished.push(Unfinished {
                rank,
                call: names.calls.get(name).unwrap_or_default().to_owned(),
                site: names.sites.get(site).map(str::to_owned),
                comm: names.comms.get(record.comm).map(str::to_owned),
                awaited: run.peer(contents, record.awaited).filter(|_| open.waiting_since != 0),
                time,
            });
        }
    }

    fn add_calls(&mut self, rank: usize, contents: &Contents) {
        let (names, head, own) = (Names::of(contents), &contents.head, &mut self.ranks[rank]);
        (own.is_known, own.lifetime, own.in_mpi) = (true, head.ended.saturating_sub(head.began), head.busy);
        for &Total { ref sums, name, site } in &contents.totals {
            let call = names.calls.get(name).unwrap_or_default().to_owned();
            self.by_call.entry(call.clone()).or_insert_with(Sums::zeroed).add(sums);
            let Some(site) = names.sites.get(site) else { continue };
            let mut key = (site.to_owned(), call);
            if self.by_site.len() >= MOST_ROWS && !self.by_site.contains_key(&key) {
                key.0 = OTHERS.to_owned();
            }
            self.by_site.entry(key).or_insert_with(Sums::zeroed).add(sums);
        }
        for comm in contents.comms.iter().filter(|comm| comm.sums.count > 0) {
            let has_row = self.by_comm.len() < MOST_ROWS || self.by_comm.contains_key(&Some(comm.key));
            let new = || Communicator::new(if has_row { comm.name.text() } else { OTHERS.to_owned() });
            self.by_comm.entry(has_row.then_some(comm.key)).or_insert_with(new).add(rank, &comm.sums);
        }
    }

    fn add_peers(&mut self, run: &Run, rank: usize, contents: &Contents) {
        for peer in &contents.peers {
            let own = &mut self.ranks[rank];
            own.messages += peer.messages;
            own.bytes += peer.bytes;
            own.accessed += peer.accessed;
            own.waited += peer.waited;
            let Some(other) = run.place_of(peer.process()) else { continue };
            let cell =
                self.cells.entry((rank / self.ranks_per_cell, other / self.ranks_per_cell)).or_default();
            *cell = [
                cell[0] + peer.bytes,
                cell[1] + peer.messages,
                cell[2] + peer.waited,
                cell[3] + peer.accessed,
            ];
            if other != rank && peer.waited > 0 {
                self.ranks[other].kept_waiting += peer.waited;
                self.waits.insert((Reverse(peer.waited), rank, other));
                if self.waits.len() > MOST_PAIRS {
                    self.waits.pop_last();
                }
            }
        }
    }

    /// The bytes of all one-sided operations.
    pub fn accessed(&self) -> u64 {
        self.sum(|rank| rank.accessed)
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
