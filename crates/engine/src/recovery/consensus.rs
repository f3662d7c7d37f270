//! Agreement on one value, whichever ranks die meanwhile.
//!
//! The members take the chair in turn, each once all before it are out. The chair gathers votes
//! unless it already holds a proposal, hands its proposal to everyone, waits until each that remains
//! has said that it holds it, and only then lets them go. So once any rank has returned, all that
//! remain hold its value, and no later chair can propose another.
//!
//! A rank that has returned keeps nothing but the fact: its engine refuses further messages of that
//! agreement, and a refusal counts as being out, just as a death does.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use datatype::Scratch;

use super::tally::Tally;
use crate::ids::COLLECTIVE;
use crate::protocol::{FIRST_AGREEMENT, STEPS, is_agreement, number_of};
use crate::request::flag;
use crate::{Class, Comm, Engine, Error, Group, RequestId, Result, State};

/// Each has a tag of its own. The first two carry a tally, and are synchronous so that they can be refused.
#[derive(Clone, Copy)]
enum Step {
    Vote,
    Proposal,
    Receipt,
    Release,
}

/// One agreement.
pub struct Consensus {
    pub comm: Comm,
    /// Of both groups, in an order that all share. A member is a rank here.
    pub members: Group,
    pub own: u32,
    number: u32,
}

/// A request, with the memory that it uses.
struct Transfer<'a>(&'a Engine, RequestId, Arc<Scratch>);

impl Transfer<'_> {
    async fn finish(self) -> Result<Vec<u8>> {
        let len = self.0.completion(self.1).await.into_result()?.len;
        Ok(self.2.buffer().truncated(len).to_vec())
    }
}

/// An agreement may be dropped before its end. The id of a request that has been taken does no harm.
impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.0.cancel(self.1);
        self.0.detach_with(self.1, self.2.clone());
    }
}

impl Consensus {
    pub fn begin(comm: &Comm) -> Self {
        let mut groups = Vec::from_iter(comm.members().sides().map(|side| side.addressed.clone()));
        groups.sort_by_key(|group| comm.engine().process(group.peer(0)));
        let members = groups.into_iter().reduce(|first, second| first.union(&second)).unwrap_or_default();
        let (own, mut number) = (members.rank_of(comm.engine().me()).expect("this process is a member"), 0);
        for side in comm.members().sides() {
            number = comm.lane().lock().contexts.get(side.id.context).map_or(0, |it| it.agreements.begin());
        }
        Self { comm: comm.clone(), members, own, number }
    }

    /// 1 for the later group of an intercommunicator, and otherwise 0.
    pub fn own_side(&self) -> usize {
        (!self.comm.group().contains(self.members.peer(0))).into()
    }

    /// The communicator that reaches a member, and its rank there.
    fn route(&self, member: u32) -> (&Comm, u32) {
        let mut sides = self.comm.local_side().into_iter().chain([&self.comm]);
        let route = sides.find_map(|it| Some((it, it.addressed().rank_of(self.members.peer(member))?)));
        route.expect("each member is in one of the groups")
    }

    /// `contexts` are this rank's for a shrunken communicator.
    pub async fn decide(&self, flag: u32, contexts: Option<[u32; 2]>) -> Tally {
        let acknowledged = self.comm.members().acknowledged.load(Ordering::Relaxed) as usize;
        let dead: Vec<_> = self.comm.lane().lock().dead_of(self.comm.members()).collect();
        let dead = dead.into_iter().filter_map(|peer| self.members.rank_of(peer));
        let mut vote = Tally { acknowledged: dead.clone().take(acknowledged).collect(), ..Tally::default() };
        vote.cleared[self.own_side()] = !flag;
        vote.dead.extend(dead);
        vote.contexts.extend(contexts.map(|ids| (self.own, ids)));
        let tally = self.reach(vote).await;
        self.adjourn(&tally);
        tally
    }

    async fn reach(&self, vote: Tally) -> Tally {
        let mut held = None;
        for chair in 0..self.own {
            if self.follow(chair, &vote, &mut held).await.is_ok() {
                return held.expect("the proposal came before the release");
            }
        }
        self.preside(vote, held).await
    }

    /// Fails if the chair is out before it has let this rank go.
    async fn follow(&self, chair: u32, vote: &Tally, held: &mut Option<Tally>) -> Result<()> {
        self.send(chair, Step::Vote, vote.encode()).finish().await?;
        *held = Some(self.receive(chair, Step::Proposal).await?);
        self.send(chair, Step::Receipt, Scratch::bytes(0).into()).finish().await?;
        self.post(chair, Step::Release, 0).finish().await.map(drop)
    }

    async fn preside(&self, vote: Tally, held: Option<Tally>) -> Tally {
        let others = self.own + 1..self.members.size();
        // With a proposal in hand, votes are taken but not waited for: a rank that has returned sends none.
        let (tally, _votes) = match held {
            Some(tally) => (tally, others.clone().map(|member| self.post(member, Step::Vote, 0)).collect()),
            None => (self.gather(vote).await, Vec::new()),
        };
        let (proposal, mut holders) = (tally.encode(), Vec::new());
        let proposals = others.map(|member| (member, self.send(member, Step::Proposal, proposal.clone())));
        for (member, sent) in Vec::from_iter(proposals) {
            if sent.finish().await.is_ok() && self.post(member, Step::Receipt, 0).finish().await.is_ok() {
                holders.push(member);
            }
        }
        let releases = holders.into_iter().map(|it| self.send(it, Step::Release, Scratch::bytes(0).into()));
        for release in Vec::from_iter(releases) {
            let _ = release.finish().await;
        }
        tally
    }

    /// Nobody has returned, or this rank would hold a proposal. So each later rank votes here or departs.
    async fn gather(&self, mut tally: Tally) -> Tally {
        for member in (0..self.members.size()).filter(|&member| member != self.own) {
            let vote = if member > self.own { self.receive(member, Step::Vote).await.ok() } else { None };
            match (vote, self.comm.state_of(self.members.peer(member))) {
                (Some(vote), _) => tally.add(vote),
                (None, State::Failed) => _ = tally.dead.insert(member),
                (None, _) => _ = tally.finalized.insert(member),
            }
        }
        tally
    }

    /// Refuses what else comes for this agreement, and adopts the deaths that others knew of first.
    fn adjourn(&self, tally: &Tally) {
        let mut state = self.comm.lane().lock();
        for context in self.comm.members().sides().map(|side| side.id.context) {
            state.contexts.get(context).map(|it| it.agreements.open.remove(&self.number));
            state.turn_away(context | COLLECTIVE, |tag| is_agreement(tag) && number_of(tag) == self.number);
        }
        for &member in tally.dead.iter().filter(|&&member| member != self.own) {
            state.adopt_state(self.members.peer(member), State::Failed);
        }
    }

    /// The error for a member whose absence is one: a death before a finalization.
    pub fn complaint(&self, tally: &Tally) -> Option<Error> {
        let (&member, class, fate) = match tally.dead.difference(&tally.acknowledged).next() {
            Some(member) => (member, Class::ProcFailed, "has died, and not every rank has acknowledged that"),
            None => {
                let member = tally.finalized.difference(&tally.dead).next()?;
                (member, Class::ProcFinalized, "has finalized without taking part in the agreement")
            }
        };
        let ((_, rank), comm) = (self.route(member), self.comm.members());
        Some(Error::new(class, format!("rank {rank} of {} {fate}", comm.name())).about(rank).on(comm.id))
    }

    fn tag(&self, step: Step) -> u32 {
        FIRST_AGREEMENT + self.number * STEPS + step as u32
    }

    fn send(&self, member: u32, step: Step, bytes: Arc<Scratch>) -> Transfer<'_> {
        let flags = if matches!(step, Step::Vote | Step::Proposal) { flag::SYNCHRONOUS } else { 0 };
        let (side, rank) = self.route(member);
        let sending = side.sending(COLLECTIVE, rank, self.tag(step), flags);
        Transfer(side.engine(), side.lane().start_send(sending, &bytes.buffer(), None), bytes)
    }

    fn post(&self, member: u32, step: Step, room: usize) -> Transfer<'_> {
        let ((side, rank), bytes) = (self.route(member), Scratch::bytes(room));
        let posting = side.posting(COLLECTIVE, rank, self.tag(step));
        Transfer(side.engine(), side.lane().start_receive(&posting, &bytes.buffer(), None), bytes.into())
    }

    async fn receive(&self, member: u32, step: Step) -> Result<Tally> {
        let bytes = self.post(member, step, Tally::most_bytes(self.members.size())).finish().await?;
        postcard::from_bytes(&bytes).map_err(Error::other)
    }
}
