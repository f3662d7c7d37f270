//! Groups of processes.

use crate::prelude::*;
use crate::session::Session;
use engine::Likeness;
use std::sync::Arc;

pub struct Group {
    pub members: engine::Group,
    /// The session that it comes from. `MPI_GROUP_EMPTY` has none.
    pub session: Option<Arc<Session>>,
}

impl Object for Group {
    const KIND: Kind = Kind::Group;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Group> = Table::new();
        &TABLE
    }

    fn predefined(_name: &str) -> Option<Self> {
        Some(Self { members: engine::Group::EMPTY, session: None })
    }
}

impl std::ops::Deref for Group {
    type Target = engine::Group;

    fn deref(&self) -> &engine::Group {
        &self.members
    }
}

impl Group {
    /// One with no members is `MPI_GROUP_EMPTY`.
    pub fn give(members: engine::Group, session: Option<Arc<Session>>, group: Out) -> Result {
        group.give(if members.size() == 0 {
            ABI.MPI_GROUP_EMPTY
        } else {
            Ref::new(Self { members, session })?.handle()
        })
    }
}

pub fn MPI_Group_free(group: Out) -> Result {
    Ref::<Group>::find(group.get(), "group")?.free(group);
    Ok(())
}

pub fn MPI_Group_size(group: Ref<Group>, size: Out) -> Result {
    size.give(group.size())
}

fn rank_or_undefined(rank: Option<u32>) -> c_int {
    rank.map_or(ABI.MPI_UNDEFINED, |rank| rank as c_int)
}

pub fn MPI_Group_rank(group: Ref<Group>, rank: Out) -> Result {
    rank.give(rank_or_undefined(
        group.session.as_ref().and_then(|session| group.rank_of(session.engine().me())),
    ))
}

fn length(n: c_int) -> Result<usize> {
    usize::try_from(n).map_err(|_| Error::argument(Class::Arg, "n", n.into(), "it cannot be negative"))
}

pub fn MPI_Group_translate_ranks(
    group1: Ref<Group>,
    n: c_int,
    ranks1: Array,
    group2: Ref<Group>,
    ranks2: Array,
) -> Result {
    let translate = |(at, rank): (usize, c_int)| match rank {
        _ if rank == ABI.MPI_PROC_NULL => Ok(rank),
        _ if rank as u32 >= group1.size() => {
            fail!(Rank, "ranks1[{at}] is {rank}, but group1 has {} ranks", group1.size())
        }
        _ => Ok(rank_or_undefined(group2.rank_of(group1.peer(rank as u32)))),
    };
    ranks2
        .write(&ranks1.read(length(n)?)?.into_iter().enumerate().map(translate).collect::<Result<Vec<_>>>()?)
}

pub fn MPI_Group_compare(group1: Ref<Group>, group2: Ref<Group>, result: Out) -> Result {
    result.give(match group1.compare(&group2) {
        Likeness::Identical => ABI.MPI_IDENT,
        Likeness::Similar => ABI.MPI_SIMILAR,
        Likeness::Unequal => ABI.MPI_UNEQUAL,
    })
}

fn combined(members: engine::Group, group1: &Group, group2: &Group, newgroup: Out) -> Result {
    if group1.session.as_ref().zip(group2.session.as_ref()).is_some_and(|(one, other)| one.id() != other.id())
    {
        fail!(Group, "group1 and group2 come from different sessions");
    }
    Group::give(members, group1.session.clone().or_else(|| group2.session.clone()), newgroup)
}

pub fn MPI_Group_union(group1: Ref<Group>, group2: Ref<Group>, newgroup: Out) -> Result {
    combined(group1.union(&group2), &group1, &group2, newgroup)
}

pub fn MPI_Group_intersection(group1: Ref<Group>, group2: Ref<Group>, newgroup: Out) -> Result {
    combined(group1.intersection(&group2), &group1, &group2, newgroup)
}

pub fn MPI_Group_difference(group1: Ref<Group>, group2: Ref<Group>, newgroup: Out) -> Result {
    combined(group1.difference(&group2), &group1, &group2, newgroup)
}

pub fn MPI_Group_incl(group: Ref<Group>, n: c_int, ranks: Array, newgroup: Out) -> Result {
    Group::give(group.include(ranks.read(length(n)?)?)?, group.session.clone(), newgroup)
}

pub fn MPI_Group_excl(group: Ref<Group>, n: c_int, ranks: Array, newgroup: Out) -> Result {
    Group::give(group.exclude(ranks.read(length(n)?)?)?, group.session.clone(), newgroup)
}

/// The ranks of triples of first, last and stride, one at a time, so that a wild one is refused early.
fn expand(n: c_int, ranges: Array) -> Result<impl Iterator<Item = i64>> {
    let mut runs = Vec::new();
    for (at, &[first, last, stride]) in ranges.read::<i64>(3 * length(n)?)?.as_chunks().0.iter().enumerate() {
        if stride == 0 || (last - first).signum() == -stride.signum() {
            fail!(Arg, "ranges[{at}] goes from {first} to {last}, which a stride of {stride} never does");
        }
        runs.push((0..=(last - first) / stride).map(move |step| first + step * stride));
    }
    Ok(runs.into_iter().flatten())
}

pub fn MPI_Group_range_incl(group: Ref<Group>, n: c_int, ranges: Array, newgroup: Out) -> Result {
    Group::give(group.include(expand(n, ranges)?)?, group.session.clone(), newgroup)
}

pub fn MPI_Group_range_excl(group: Ref<Group>, n: c_int, ranges: Array, newgroup: Out) -> Result {
    Group::give(group.exclude(expand(n, ranges)?)?, group.session.clone(), newgroup)
}

pub fn MPI_Group_from_session_pset(session: Ref<Session>, pset_name: String, newgroup: Out) -> Result {
    Group::give(session.process_set(&pset_name)?, Some(session.share()), newgroup)
}
