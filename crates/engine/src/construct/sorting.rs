//! The collective that finds each colour's ranks, in the order of their keys, with no rank hearing of all.
//!
//! Each colour has a home, chosen by a hash. Its entries go there along the edges of a hypercube, and those that
//! meet are joined into stretches. The home orders them, and the result goes back the same way. So rows, columns,
//! hosts and reversals take a few words in each message, and any other split no more than its result.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use coll::Channel;
use datatype::Scratch;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::collective::{Collective, Link};
use crate::comm::digest;
use crate::letter::{self, Letter};
use crate::runs::{Run, joined};
use crate::{Comm, Group};

/// Rising ranks, with keys that are evenly spaced too.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Stretch {
    ranks: Run,
    first_key: i64,
    step: i64,
}

impl Stretch {
    fn key(&self, index: u32) -> i64 {
        self.first_key + self.step * i64::from(index)
    }

    /// Gives both back unless they are one stretch.
    fn join(self, next: Self) -> Result<Self, (Self, Self)> {
        let (taken, longer) = self.ranks.continued_by(next.ranks);
        let step = if self.ranks.count == 1 { next.first_key - self.first_key } else { self.step };
        let both = Self { ranks: longer(taken), step, ..self };
        let has_key = |index| both.key(self.ranks.count + index) == next.key(index);
        if taken == next.ranks.count && has_key(0) && has_key(taken - 1) {
            Ok(both)
        } else {
            Err((self, next))
        }
    }

    /// What a member is ordered by.
    fn place(&self, index: u32) -> (i64, u32) {
        (self.key(index), self.ranks.at(index))
    }

    fn bounds(&self) -> [(i64, u32); 2] {
        let (first, last) = (self.place(0), self.place(self.ranks.count - 1));
        [first.min(last), first.max(last)]
    }
}

/// Orders ranks by key, and then by rank.
fn in_order(mut stretches: Vec<Stretch>) -> Vec<Run> {
    stretches.sort_by_key(Stretch::bounds);
    if stretches.iter().flat_map(Stretch::bounds).is_sorted() {
        return joined(stretches.iter().map(|it| if it.step < 0 { it.ranks.reversed() } else { it.ranks }));
    }
    let places = stretches.iter().flat_map(|it| (0..it.ranks.count).map(|index| it.place(index)));
    joined(places.sorted().map(|(_, rank)| Run::range(rank, 1)))
}

/// For each colour, something of each group's.
type ByColour<T> = BTreeMap<u64, [Vec<T>; 2]>;

/// Adds the entries of later ranks.
fn append(entries: &mut ByColour<Stretch>, later: ByColour<Stretch>) {
    for (colour, sides) in later {
        for (ours, theirs) in entries.entry(colour).or_default().iter_mut().zip(sides) {
            *ours = ours.drain(..).chain(theirs).coalesce(Stretch::join).collect();
        }
    }
}

fn answers(known: &ByColour<Run>, asked: &[u64]) -> ByColour<Run> {
    asked.iter().filter_map(|&colour| Some((colour, known.get(&colour)?.clone()))).collect()
}

pub struct Sorting<'a> {
    comm: &'a Comm,
    colour: Option<u64>,
    key: i32,
    /// The ranks of this rank's colour in each group.
    found: OnceLock<[Vec<Run>; 2]>,
}

impl<'a> Sorting<'a> {
    pub fn new(comm: &'a Comm, colour: Option<u64>, key: i32) -> Self {
        Self { comm, colour, key, found: OnceLock::new() }
    }

    /// Once it has run without an error: those of the own and of the other group that have this rank's colour.
    pub fn groups(&self) -> Option<[Group; 2]> {
        let (found, side) = (self.found.get()?, self.comm.own_side());
        Some([self.comm.group().select(&found[side]), self.comm.addressed().select(&found[1 - side])])
    }

    /// The link's number for one of the ranks of both groups, in the order that both know.
    fn peer(&self, member: u32) -> usize {
        let (ours, theirs) = (self.comm.size(), self.comm.addressed().size());
        (if self.comm.own_side() == 0 { member } else { (member + ours) % (ours + theirs) }) as usize
    }

    async fn tell(&self, link: &Link<'_>, member: u32, value: &impl Serialize) {
        self.tell_while(link, member, value, async {}).await;
    }

    async fn tell_while<T>(
        &self,
        link: &Link<'_>,
        member: u32,
        value: &impl Serialize,
        meanwhile: impl Future<Output = T>,
    ) -> T {
        let (Letter { head, rest }, peer) = (Letter::of(value), self.peer(member));
        // An error goes in place of the head, and announces no rest.
        let rest = rest.filter(|_| !link.has_failed());
        let sends = [Some(&head), rest.as_ref()].map(|part| part.map(|it| link.send(peer, &it.buffer())));
        let result = meanwhile.await;
        for send in sends.into_iter().flatten() {
            send.await;
        }
        result
    }

    async fn hear<T: DeserializeOwned + Default>(&self, link: &Link<'_>, member: u32) -> T {
        let receive = |_, into: Scratch| async move {
            link.recv(self.peer(member), &into.buffer()).await;
            Ok(into.buffer().to_vec())
        };
        letter::read(receive).await.inspect_err(|error| link.fail(error.clone())).unwrap_or_default()
    }

    /// Takes entries to their homes and brings their results back, for one `corner` of a cube of so many.
    async fn cross_cube(
        &self,
        link: &Link<'_>,
        (corner, corners): (u32, u32),
        member_at: impl Fn(u32) -> u32,
        mut entries: ByColour<Stretch>,
    ) -> ByColour<Run> {
        let mut asked = Vec::new();
        for edge in (0..corners.ilog2()).map(|dimension| 1 << dimension) {
            let leaving: ByColour<Stretch>;
            (entries, leaving) =
                entries.into_iter().partition(|(colour, _)| (digest(colour) as u32 ^ corner) & edge == 0);
            let (member, asks) = (member_at(corner ^ edge), !leaving.is_empty() && !link.has_failed());
            let mut come: ByColour<Stretch> =
                self.tell_while(link, member, &leaving, self.hear(link, member)).await;
            asked.push((member, asks, Vec::from_iter(come.keys().copied())));
            (corner & edge != 0).then(|| std::mem::swap(&mut entries, &mut come));
            append(&mut entries, come);
        }
        let mut known =
            ByColour::from_iter(entries.into_iter().map(|(colour, it)| (colour, it.map(in_order))));
        for (member, asks, colours) in asked.into_iter().rev() {
            let learn = async { if asks { self.hear(link, member).await } else { ByColour::new() } };
            known.append(&mut match colours.is_empty() {
                true => learn.await,
                false => self.tell_while(link, member, &answers(&known, &colours), learn).await,
            });
        }
        known
    }
}

impl Collective for Sorting<'_> {
    async fn run(&self, link: &Link<'_>) {
        let (side, rank, theirs) = (self.comm.own_side(), self.comm.rank(), link.remote_size() as u32);
        let (me, size) = (rank + side as u32 * theirs, self.comm.size() + theirs);
        let mut own: [Vec<Stretch>; 2] = Default::default();
        own[side].push(Stretch { ranks: Run::range(rank, 1), first_key: self.key.into(), step: 0 });
        let mut entries = ByColour::from_iter(self.colour.map(|colour| (colour, own)));
        // So many pairs of the first ranks share a corner, for which the first of each speaks.
        let corners = 1 << size.ilog2();
        let pairs = size - corners;
        let member_at = |corner: u32| corner + corner.min(pairs);
        let mut known = if me >= 2 * pairs {
            self.cross_cube(link, (me - pairs, corners), member_at, entries).await
        } else if me % 2 == 1 {
            self.tell(link, me - 1, &entries).await;
            self.hear(link, me - 1).await
        } else {
            let next: ByColour<Stretch> = self.hear(link, me + 1).await;
            let asked = Vec::from_iter(next.keys().copied());
            append(&mut entries, next);
            let known = self.cross_cube(link, (me / 2, corners), member_at, entries).await;
            self.tell(link, me + 1, &answers(&known, &asked)).await;
            known
        };
        self.colour.and_then(|colour| known.remove(&colour)).map(|found| self.found.set(found));
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn stretches_are_ordered_as_their_members_would_be(
            pieces in vec((1..4u32, prop_oneof![-9..9i32, any::<i32>()], -2..3i32, 1..9i32), 1..6)
        ) {
            let (mut members, mut rank) = (Vec::new(), 0);
            for (stride, key, step, count) in pieces {
                members.extend((0..count).map(|index| (key.wrapping_add(index * step), (rank += stride, rank).1)));
            }
            let single = |&(key, rank): &(i32, u32)| Stretch { ranks: Run::range(rank, 1), first_key: key.into(), step: 0 };
            let halves = members.chunks(4).flat_map(|chunk| chunk.iter().map(single).coalesce(Stretch::join));
            let runs = in_order(halves.coalesce(Stretch::join).collect());
            assert_eq!(runs, joined(members.iter().sorted().map(|&(_, rank)| Run::range(rank, 1))));
            assert!(runs.into_iter().flat_map(Run::iter).eq(members.iter().sorted().map(|it| it.1)));
        }
    }
}
