//! The members of one agreement, and the messages between them.
//!
//! A rank that has returned keeps nothing but the fact: its engine refuses further messages of that agreement.

use std::sync::Arc;

use datatype::Scratch;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::tally::Tally;
use crate::ids::COLLECTIVE;
use crate::letter::{self, Letter, Part};
use crate::protocol::{FIRST_AGREEMENT, STEPS, is_agreement, number_of};
use crate::request::flag;
use crate::{Class, Comm, Engine, Error, Group, RequestId, Result, State};

/// Each has a tag of its own.
#[derive(Clone, Copy)]
pub enum Step {
    Vote,
    /// A proposal, or the release.
    Ruling,
    Receipt,
    /// The rest of a long vote or proposal.
    Rest,
}

pub struct Assembly {
    pub comm: Comm,
    /// Of both groups, in an order that all share. A member is a rank here.
    pub members: Group,
    pub own: u32,
    pub number: u32,
}

/// A request, with the memory that it uses.
pub struct Transfer<'a>(&'a Engine, RequestId, Arc<Scratch>);

impl Transfer<'_> {
    /// Fails if the other member is out: it has departed, or refuses the message.
    pub async fn finish(self) -> Result<Vec<u8>> {
        self.0.completion(self.1).await.into_result().map(|_| self.2.buffer().to_vec())
    }
}

/// An agreement may be dropped before its end. The id of a request that has been taken does no harm.
impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.0.cancel(self.1);
        self.0.detach_with(self.1, self.2.clone());
    }
}

impl Assembly {
    /// Takes a place in the order of agreements.
    pub fn convene(comm: &Comm) -> Self {
        let [first, second] = comm.both_groups();
        let members = if comm.local_side().is_some() { first.followed_by(second) } else { first.clone() };
        let (own, mut number) = (comm.rank() + comm.own_side() as u32 * first.size(), 0);
        for side in comm.members().sides() {
            number = comm.lane().lock().contexts.get(side.id.context).map_or(0, |it| it.agreements.begin());
        }
        Self { comm: comm.clone(), members, own, number }
    }

    /// The communicator that reaches a member, and its rank there.
    fn route(&self, member: u32) -> (&Comm, u32) {
        let mut sides = self.comm.local_side().into_iter().chain([&self.comm]);
        let route = sides.find_map(|it| Some((it, it.addressed().rank_of(self.members.peer(member))?)));
        route.expect("each member is in one of the groups")
    }

    pub fn has_died(&self, member: u32) -> bool {
        self.comm.state_of(self.members.peer(member)) == State::Failed
    }

    /// Refuses what else comes for this agreement, and adopts the deaths that others knew of first.
    pub fn adjourn(&self, tally: &Tally) {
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

    pub fn send(&self, member: u32, step: Step, bytes: Scratch, flags: u16) -> Transfer<'_> {
        let (side, rank) = self.route(member);
        let sending = side.sending(COLLECTIVE, rank, self.tag(step), flags);
        Transfer(side.engine(), side.lane().start_send(sending, &bytes.buffer(), None), bytes.into())
    }

    pub fn post(&self, member: u32, step: Step, room: Scratch) -> Transfer<'_> {
        let (side, rank) = self.route(member);
        let posting = side.posting(COLLECTIVE, rank, self.tag(step));
        Transfer(side.engine(), side.lane().start_receive(&posting, &room.buffer(), None), room.into())
    }

    /// Sends a value's head so that it can be refused. Its rest must be kept until the member has answered.
    pub fn write(
        &self,
        member: u32,
        step: Step,
        value: &impl Serialize,
    ) -> (Transfer<'_>, Option<Transfer<'_>>) {
        let Letter { head, rest } = Letter::of(value);
        (
            self.send(member, step, head, flag::SYNCHRONOUS),
            rest.map(|rest| self.send(member, Step::Rest, rest, 0)),
        )
    }

    pub async fn read<T: DeserializeOwned>(&self, member: u32, step: Step) -> Result<T> {
        letter::read(|part, room| {
            self.post(member, if part == Part::Head { step } else { Step::Rest }, room).finish()
        })
        .await
    }
}
