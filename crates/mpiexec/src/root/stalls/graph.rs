//! Who waits for whom.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use bootstrap::control::{Member, Patience, Waiting};

use crate::root::roster::Roster;

pub struct Graph<'a> {
    pub worlds: &'a [Roster],
    pub waits: BTreeMap<Member, &'a Waiting>,
    numbers: HashMap<u64, u32>,
    counts_revokers: bool,
}

impl<'a> Graph<'a> {
    pub fn new(worlds: &'a [Roster], waits: BTreeMap<Member, &'a Waiting>) -> Self {
        let numbers = worlds.iter().map(|world| world.id).zip(0..).collect();
        Self { worlds, waits, numbers, counts_revokers: false }
    }

    /// The graph in which a rank that could revoke another's communicator could wake it.
    pub fn with_revokers(self) -> Self {
        Self { counts_revokers: true, ..self }
    }

    /// Empties a young knot whose revokers have begun to wait too, since a deadlock report may follow.
    pub fn unless_about_to_be_proven(mut self, all_waiting: Self) -> Self {
        let wider = all_waiting.with_revokers().knot();
        if self
            .waits
            .iter()
            .all(|(member, it)| it.patience < Patience::Long && wider.waits.contains_key(member))
        {
            self.waits.clear();
        }
        self
    }

    pub fn members(&self) -> impl Iterator<Item = Member> {
        let ranks = |(world, roster): (u32, &Roster)| {
            (0..roster.ended.len() as u32).map(move |rank| Member { world, rank })
        };
        (0..).zip(self.worlds).flat_map(ranks)
    }

    /// `None` stands for processes of another launcher.
    fn wakers(&self, member: Member) -> impl Iterator<Item = Option<Range<Member>>> {
        let Waiting { wakers, revokers, .. } = self.waits[&member];
        wakers.iter().chain(revokers.iter().filter(|_| self.counts_revokers)).map(|(job, ranks)| {
            let world = *self.numbers.get(job)?;
            Some(Member { world, rank: ranks.start }..Member { world, rank: ranks.end })
        })
    }

    /// Keeps the ranks that only each other could wake, with nothing in flight between them.
    pub fn knot(mut self) -> Self {
        for member in self.receivers_of_frames_in_flight() {
            self.waits.remove(&member);
        }
        let mut free: BTreeSet<_> =
            self.members().filter(|member| !self.waits.contains_key(member)).collect();
        let mut stuck: Vec<_> = self.waits.keys().copied().collect();
        loop {
            let before = stuck.len();
            stuck.retain(|&member| {
                let is_free =
                    |span: Option<Range<Member>>| span.is_none_or(|span| free.range(span).next().is_some());
                !(self.wakers(member).any(is_free) && free.insert(member))
            });
            if stuck.len() == before {
                break;
            }
            // A chain of ranks is freed in one pass, whichever way it runs.
            stuck.reverse();
        }
        self.waits.retain(|member, _| !free.contains(member));
        self
    }

    fn receivers_of_frames_in_flight(&self) -> Vec<Member> {
        let mut balances: HashMap<(Member, Member), u32> = HashMap::new();
        for (&member, waiting) in &self.waits {
            for traffic in &waiting.traffic {
                let other = self.numbers.get(&traffic.job).map(|&world| Member { world, rank: traffic.rank });
                let Some(other) = other.filter(|other| self.waits.contains_key(other)) else { continue };
                *balances.entry((member, other)).or_default() ^= traffic.sent;
                *balances.entry((other, member)).or_default() ^= traffic.received;
            }
        }
        balances.into_iter().filter(|&(_, difference)| difference != 0).map(|((_, to), _)| to).collect()
    }

    /// Whether these are all the ranks that have not finalized or ended.
    pub fn is_everyone(&self) -> bool {
        (0..).zip(self.worlds).all(|(world, roster)| {
            let own = self.waits.range(Member { world, rank: 0 }..Member { world: world + 1, rank: 0 });
            let running = roster.ended.iter().filter(|&&ended| !ended).count();
            own.clone().count()
                >= own.map(|(_, waiting)| waiting.remaining as usize).fold(running, usize::min)
        })
    }

    /// Ranks that each wait for the next, and the last for the first.
    pub fn cycle(&self) -> Option<Vec<Member>> {
        let (mut path, mut places) = (vec![*self.waits.keys().next()?], HashMap::new());
        loop {
            let last = path[path.len() - 1];
            places.insert(last, path.len() - 1);
            let wakers = self.wakers(last).flatten().flat_map(|span| self.waits.range(span).take(2));
            let next = wakers.map(|(&member, _)| member).min_by_key(|&member| member == last)?;
            match places.get(&next) {
                Some(&place) => return Some(path.split_off(place)),
                None => path.push(next),
            }
        }
    }
}
