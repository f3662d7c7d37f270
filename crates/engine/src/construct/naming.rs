//! Finding the one id by which all members' messages name a new context, in one reduction.
//!
//! Each rank reserves a context, and as a rule all get the same id. In case they do not, each also claims a few
//! names that all work out alike from a seed, and the first that is free everywhere is taken. Nothing is tried
//! again and no rank waits for another's turn, so any number of constructions can be under way at once.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use coll::{Operands, inter};
use datatype::{Operator, Primitive, Scratch};
use serde::{Deserialize, Serialize};

use crate::collective::{Collective, Link};
use crate::comm::{Reserved, digest};
use crate::lane::Lane;
use crate::protocol::name_from;
use crate::{Comm, Error, Result};

/// There are 2^29 names. If a rank has as many contexts as it can, all of these are taken once in 2^56 times.
const CANDIDATES: usize = u8::BITS as usize;

/// A value that each rank gives or leaves out: the bits that some rank has set, and those that some rank has not.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable, Serialize, Deserialize)]
pub struct Opinion([u32; 2]);

impl Opinion {
    pub fn of(value: u32) -> Self {
        Self([value, !value])
    }

    pub fn is_shared(self) -> bool {
        self.0[0] & self.0[1] == 0
    }
}

/// What one rank says, or the bitwise OR of what all say. A rank that is left out says nothing.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable, Serialize, Deserialize)]
pub struct Ballot {
    /// For up to two contexts: the id, and a bit for each name that is taken.
    ids: [Opinion; 2],
    taken: [u8; 2],
    /// For each group that is merged, whether it wants to come last.
    pub high: [u8; 2],
    /// For an agreement, which has no other way to tell, that a rank has no context to spare.
    pub is_full: u32,
    pub lane: Opinion,
}

impl Ballot {
    pub fn with(self, other: Self) -> Self {
        let [ours, theirs]: [[u64; 4]; 2] = bytemuck::cast([self, other]);
        bytemuck::cast(std::array::from_fn::<_, 4, _>(|word| ours[word] | theirs[word]))
    }
}

/// The names that lead to one context, until one or none of them is chosen.
struct Claim {
    lane: Arc<Lane>,
    id: u32,
    names: [Option<u32>; CANDIDATES],
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut state = self.lane.lock();
        self.names.into_iter().flatten().for_each(|name| state.contexts.release_name(name));
    }
}

/// One rank's claims for a communicator that is being made.
pub struct Bid([Option<Claim>; 2]);

impl Bid {
    /// All ranks give the same `seed`, and no other construction has it.
    pub fn new(seed: u64, contexts: [Option<&Reserved>; 2]) -> Self {
        Self(std::array::from_fn(|slot| {
            let (Reserved { lane, id }, seed) = (contexts[slot]?, digest((seed, slot)));
            let mut state = lane.lock();
            let claim =
                |turn| Some(name_from(seed, turn)).filter(|&name| state.contexts.claim_name(name, *id));
            Some(Claim { lane: lane.clone(), id: *id, names: std::array::from_fn(claim) })
        }))
    }

    pub fn ballot(&self) -> Ballot {
        let taken =
            |claim: &Claim| (0..CANDIDATES).map(|turn| u8::from(claim.names[turn].is_none()) << turn).sum();
        Ballot {
            ids: self
                .0
                .each_ref()
                .map(|claim| claim.as_ref().map_or(Opinion::default(), |it| Opinion::of(it.id))),
            taken: self.0.each_ref().map(|claim| claim.as_ref().map_or(0, taken)),
            ..Ballot::default()
        }
    }

    /// Lets a communicator that was made of these contexts send, by what all ranks have said.
    pub fn settle(mut self, total: &Ballot, comm: &Comm) -> Result<()> {
        let crowded = |slot: usize| !total.ids[slot].is_shared() && total.taken[slot] == u8::MAX;
        ensure!(
            total.is_full == 0 && !crowded(0) && !crowded(1),
            Other,
            "a rank has no room for a communicator"
        );
        for (slot, claim) in self.0.iter_mut().enumerate().filter_map(|(slot, it)| Some((slot, it.as_mut()?)))
        {
            let own = (claim.lane.index as u8, claim.id);
            if let Some(side) = comm.members().sides().find(|side| (side.id.lane, side.id.context) == own) {
                let first_free = || claim.names[total.taken[slot].trailing_ones() as usize].take();
                let name = (!total.ids[slot].is_shared()).then(first_free).flatten();
                claim.lane.lock().set_wire_id(side, name.unwrap_or(claim.id));
            }
        }
        Ok(())
    }
}

/// The collective that combines the ballots of all ranks, of both groups if there are two.
pub struct Count {
    /// This group's, and the other's.
    totals: [Scratch; 2],
    failure: Option<Error>,
}

impl Count {
    /// A rank that has failed still takes part, so that all hear of that.
    pub fn new(ballot: Result<Ballot>) -> Self {
        let totals = [ballot.clone().unwrap_or_default(), Ballot::default()].map(|ballot| {
            let words = Scratch::new(size_of::<Ballot>() / size_of::<i64>(), &Primitive::Int64.into());
            words.buffer().unpack(0, bytemuck::bytes_of(&ballot));
            words
        });
        Self { totals, failure: ballot.err() }
    }

    /// Once it has run without an error.
    pub fn total(&self) -> Ballot {
        let read = |words: &Scratch| bytemuck::pod_read_unaligned::<Ballot>(&words.buffer().to_vec());
        read(&self.totals[0]).with(read(&self.totals[1]))
    }
}

impl Collective for Count {
    async fn run(&self, link: &Link<'_>) {
        self.failure.iter().for_each(|error| link.fail(error.clone()));
        let ([ours, theirs], op) = (&self.totals, Operator::Bor.into());
        coll::allreduce(
            link,
            &Operands { input: ours.elements().clone(), output: ours.elements().clone(), op },
        )
        .await;
        if link.is_inter() {
            inter::swap(link, &ours.buffer(), &theirs.buffer()).await;
            coll::bcast(link, &theirs.buffer(), 0).await;
        }
    }
}

impl Comm {
    pub(super) fn count(&self, call: &'static str, ballot: Result<Ballot>) -> Result<Ballot> {
        let count = Count::new(ballot);
        self.run(call, &count).map(|()| count.total())
    }
}
