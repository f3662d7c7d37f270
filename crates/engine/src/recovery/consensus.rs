//! Agreement on one value over a tree, whichever ranks die meanwhile.
//!
//! A member's *guardian* is its nearest ancestor that is not out, or else the lowest member that is not, which is
//! the *chair*. Votes are added up on their way to the chair. Its proposal goes down, receipts come up once a
//! whole subtree holds it, and only then does the release go down. So once any rank has returned, all that remain
//! hold its value; and since a chair that holds a proposal hands out that one, no later chair can choose another.

use std::ops::Range;
use std::sync::atomic::Ordering;

use datatype::Scratch;

use super::assembly::{Assembly, Step, Transfer};
use super::tally::Tally;
use crate::Result;
use crate::letter::Letter;

const FAN_OUT: u32 = 4;

/// A member whose guardian this rank is.
struct Ward<'a> {
    member: u32,
    /// The vote of one that is adopted with a proposal in hand is taken, but not waited for: a rank that has
    /// returned sends none.
    _vote: Option<Transfer<'a>>,
}

/// One rank's part in an agreement.
struct Consensus<'a> {
    assembly: &'a Assembly,
    /// Of this rank's subtree.
    votes: Tally,
    wards: Vec<Ward<'a>>,
    held: Option<Tally>,
}

/// Gives the bitwise OR of the members' `bits`, and who is absent.
pub async fn decide(assembly: &Assembly, bits: [u64; 4]) -> Tally {
    let Assembly { comm, members, own, .. } = assembly;
    let acknowledged = comm.members().acknowledged.load(Ordering::Relaxed) as usize;
    let dead: Vec<_> = comm.lane().lock().dead_of(comm.members()).collect();
    let dead = dead.into_iter().filter_map(|peer| members.rank_of(peer));
    let (acknowledged, dead) = (dead.clone().take(acknowledged).collect(), dead.collect());
    let votes = Tally { bits, dead, acknowledged, ..Tally::default() };
    let mut consensus = Consensus { assembly, votes, wards: Vec::new(), held: None };
    consensus.gather(consensus.children(*own..own + 1)).await;
    if !consensus.await_release().await {
        consensus.preside().await;
    }
    consensus.release().await;
    let tally = consensus.held.take().expect("a proposal comes before the release");
    assembly.adjourn(&tally);
    tally
}

impl<'a> Consensus<'a> {
    /// Those that come after this rank.
    fn children(&self, parents: Range<u32>) -> Range<u32> {
        let first_child = |parent: u32| parent.saturating_mul(FAN_OUT).saturating_add(1);
        let Assembly { own, members, .. } = self.assembly;
        first_child(parents.start).max(own + 1)..first_child(parents.end).min(members.size())
    }

    /// Nobody has returned, so each of these members votes here or departs. Then its children answer for themselves.
    async fn gather(&mut self, members: Range<u32>) {
        let mut awaited = Vec::from_iter(members.rev());
        while let Some(member) = awaited.pop() {
            if let Ok(vote) = self.assembly.read(member, Step::Vote).await {
                self.votes.add(vote);
                self.wards.push(Ward { member, _vote: None });
            } else {
                self.note_absence(member);
                awaited.extend(self.children(member..member + 1));
            }
        }
    }

    fn note_absence(&mut self, member: u32) {
        if self.assembly.has_died(member) { &mut self.votes.dead } else { &mut self.votes.finalized }
            .insert(member);
    }

    /// For a member that is out. One that has voted gets out alive only by returning.
    fn has_returned(&self, member: u32) -> bool {
        self.held.as_ref().is_some_and(|tally| !tally.is_absent(member)) && !self.assembly.has_died(member)
    }

    /// Says no if all members before this one are out, and none is known to have returned.
    async fn await_release(&mut self) -> bool {
        let (own, parent) = (self.assembly.own, |member: &u32| Some(member.checked_sub(1)? / FAN_OUT));
        for guardian in std::iter::successors(parent(&own), parent).chain(0..own) {
            if self.follow(guardian).await.is_ok() || self.has_returned(guardian) {
                return true;
            }
        }
        false
    }

    /// Fails if the guardian is out before it has let this rank go. One that takes the vote owes a ruling.
    async fn follow(&mut self, guardian: u32) -> Result<()> {
        let assembly = self.assembly;
        let (vote, _rest) = assembly.write(guardian, Step::Vote, &self.votes);
        vote.finish().await?;
        while let Some(proposal) = assembly.read(guardian, Step::Ruling).await? {
            self.held = Some(proposal);
            self.propose().await;
            assembly.send(guardian, Step::Receipt, Scratch::bytes(0), 0).finish().await?;
        }
        Ok(())
    }

    async fn preside(&mut self) {
        let predecessors = 0..self.assembly.own;
        let orphans = self.children(predecessors.clone());
        if self.held.is_some() {
            self.wards.extend(self.adopt(orphans));
        } else {
            predecessors.for_each(|member| self.note_absence(member));
            self.gather(orphans).await;
            self.held = Some(self.votes.clone());
        }
        self.propose().await;
    }

    fn adopt(&self, orphans: Range<u32>) -> Vec<Ward<'a>> {
        let take_vote = |member| Some(self.assembly.post(member, Step::Vote, Scratch::bytes(0)));
        orphans.map(|member| Ward { member, _vote: take_vote(member) }).collect()
    }

    /// Returns once all that remain below this rank hold the proposal.
    async fn propose(&mut self) {
        let (assembly, mut untold) = (self.assembly, std::mem::take(&mut self.wards));
        while !untold.is_empty() {
            let told =
                untold.drain(..).map(|ward| (assembly.write(ward.member, Step::Ruling, &self.held), ward));
            for ((proposal, _rest), ward) in Vec::from_iter(told) {
                let receipt = || assembly.post(ward.member, Step::Receipt, Scratch::bytes(0));
                if proposal.finish().await.is_ok() && receipt().finish().await.is_ok() {
                    self.wards.push(ward);
                } else if !self.has_returned(ward.member) {
                    untold.extend(self.adopt(self.children(ward.member..ward.member + 1)));
                }
            }
        }
    }

    /// Those below a ward that dies now will be refused, and so know as much.
    async fn release(&self) {
        let release = |ward: &Ward<'_>| {
            self.assembly.send(ward.member, Step::Ruling, Letter::of(&None::<Tally>).head, 0)
        };
        for release in Vec::from_iter(self.wards.iter().map(release)) {
            let _ = release.finish().await;
        }
    }
}
