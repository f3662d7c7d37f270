//! Revoked communicators, and the deaths that a communicator has yet to acknowledge.
//!
//! The rank that revokes tells every member. In case it dies before it has, each member that knows
//! passes the word on whenever a process departs.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::contexts::COLLECTIVE;
use super::slots::{NO_TOKEN, Phase, Work};
use super::wire::{Envelope, Header, Kind};
use super::{Core, Message, PeerId, RequestId};
use crate::comm::Members;
use crate::recovery::is_agreement;
use crate::{ANY, Class, CommId, Error};

#[derive(Default)]
pub struct Damage {
    /// The processes that have died, in the order in which that took effect here.
    pub dead: Vec<PeerId>,
    /// The contexts that are revoked and not yet freed.
    revoked: Vec<u32>,
}

impl Core {
    pub fn is_revoked(&self, context: u32) -> bool {
        self.damage.revoked.contains(&(context & !COLLECTIVE))
    }

    /// The error of an operation that a revocation stops. Agreements go on.
    #[inline]
    pub fn revocation(&self, context: u32, tag: u32) -> Option<Error> {
        if self.damage.revoked.is_empty() { None } else { self.find_revocation(context, tag) }
    }

    #[cold]
    fn find_revocation(&self, context: u32, tag: u32) -> Option<Error> {
        let context = self.contexts.members(context).map_or(context, |members| members.owner().id);
        (self.is_revoked(context) && !is_agreement(tag)).then(|| {
            let text = format!("{} has been revoked", self.contexts.name(context));
            Error::new(Class::Revoked, text).on(CommId::of(context))
        })
    }

    /// Revokes a communicator here and on every other member.
    pub fn revoke(&mut self, members: &Members) {
        if !self.is_revoked(members.id) {
            self.revoke_here(members.id);
            for side in members.sides() {
                (0..side.addressed.size()).for_each(|rank| self.tell_revoked(side, rank));
            }
        }
    }

    pub(super) fn on_revoke(&mut self, envelope: &Envelope) {
        let Some(context) = self.contexts.resolve(envelope).filter(|&id| !self.is_revoked(id)) else {
            return;
        };
        let has_side = |members: &&Arc<Members>| members.sides().any(|side| side.id == context);
        let owners = self.contexts.iter().filter_map(|(_, it)| it.members.as_ref()).filter(has_side);
        let whole = owners.max_by_key(|members| members.sides().count()).map_or(context, |it| it.id);
        self.revoke_here(whole);
        if !self.damage.dead.is_empty() {
            self.repeat_revocations();
        }
    }

    /// For a communicator that has just been made. A revocation that came before reached only one of its sides.
    pub fn complete_revocation(&mut self, members: &Members) {
        if members.sides().any(|side| self.is_revoked(side.id)) {
            self.revoke_here(members.id);
            if !self.damage.dead.is_empty() {
                self.repeat_revocations();
            }
        }
    }

    fn revoke_here(&mut self, whole: u32) {
        let local = self.contexts.members(whole).and_then(|members| Some(members.local.as_ref()?.id));
        for context in [whole].into_iter().chain(local) {
            if self.is_revoked(context) || self.contexts.get(context).is_none_or(|it| it.closed) {
                continue;
            }
            self.damage.revoked.push(context);
            self.links.add_detours(1);
            self.turn_away(context, |_| true);
            self.turn_away(context | COLLECTIVE, |tag| !is_agreement(tag));
        }
        self.departures += 1;
        self.settle_all();
    }

    /// Tells the members at distances 1, 2, 4 and so on among those that remain.
    pub(super) fn repeat_revocations(&mut self) {
        for context in self.damage.revoked.clone() {
            let Some(members) = self.contexts.members(context).cloned() else { continue };
            let (size, own) = (members.addressed.size(), members.addressed.rank_of(self.job.rank));
            let ring = (1..=size).map(|step| (own.unwrap_or(0) + step) % size);
            let remains =
                |&rank: &u32| self.departure(members.addressed.peer(rank), members.session).is_none();
            let chosen: Vec<_> =
                ring.filter(remains).zip(1u32..).filter(|it| it.1.is_power_of_two()).collect();
            chosen.into_iter().for_each(|(rank, _)| self.tell_revoked(&members, rank));
        }
    }

    fn tell_revoked(&mut self, members: &Members, rank: u32) {
        let peer = members.addressed.peer(rank);
        if peer != self.job.rank && self.departure(peer, members.session).is_none() {
            let envelope = Envelope {
                context: members.context_of(rank),
                derived: members.derived,
                ..Envelope::default()
            };
            self.tell(peer, Header::with_envelope(Kind::Revoke, &envelope).bytes(), None);
        }
    }

    pub(super) fn forget_revocation(&mut self, context: u32) {
        if self.is_revoked(context) {
            self.damage.revoked.retain(|&other| other != context);
            self.links.add_detours(-1);
        }
    }

    /// Refuses the waiting messages whose tags are `unwanted`.
    pub fn turn_away(&mut self, context: u32, unwanted: impl Fn(u32) -> bool) {
        let waiting = self.contexts.matcher(context).unexpected.tickets(|message| unwanted(message.tag));
        for ticket in waiting {
            let place = self.contexts.matcher(context).unexpected.find_ticket(ticket);
            if let Some(message) = place.and_then(|place| self.remove_message(context, place)) {
                self.refuse_on(context, &message);
            }
        }
    }

    /// Whether a message can never be received, since a revocation or an agreement has overtaken it.
    #[inline]
    pub(super) fn is_overtaken(&mut self, context: u32, tag: u32) -> bool {
        if is_agreement(tag) {
            self.contexts.get(context).is_some_and(|it| it.agreements.is_over(tag))
        } else {
            self.is_revoked(context)
        }
    }

    /// A refusal says if a revocation is its cause, or the sender would blame a departure. The sender
    /// cannot be told in the usual way, since the communicator may not be made here yet.
    pub(super) fn refuse_on(&mut self, context: u32, message: &Message) {
        if message.send != NO_TOKEN && message.peer != self.job.rank && self.is_revoked(context) {
            self.tell(message.peer, Header::about(Kind::Refused, message.send, NO_TOKEN, 0..1).bytes(), None);
        } else {
            self.refuse(message);
        }
    }

    /// Stops a request on a revoked communicator, and says whether it is one. Bytes that have begun
    /// to move go on, and an offer is first taken back: until then a peer can touch the buffer.
    pub(super) fn settle_revoked(&mut self, id: RequestId) -> bool {
        let slot = &self.slots[id];
        let error = self.revocation(slot.context, slot.envelope.tag).filter(|_| slot.phase != Phase::Moving);
        let Some(error) = error else { return false };
        if slot.work == Work::Send && slot.phase == Phase::Offered {
            self.slots[id].error = Some(error);
            self.cancel_send(id);
        } else if slot.work == Work::Send || self.unpost(id) {
            self.end(id, Some(error));
        }
        !self.slots[id].is_active()
    }

    /// The dead of a communicator, oldest death first.
    pub fn dead_of(&self, members: &Members) -> impl Iterator<Item = PeerId> {
        let is_member = |&peer: &PeerId| members.sides().any(|side| side.addressed.contains(peer));
        self.damage.dead.iter().copied().filter(is_member)
    }

    /// The error of a wildcard that a dead rank could have matched, until its death is acknowledged.
    pub fn unacknowledged(&self, class: Class, peer: PeerId, context: u32) -> Option<Error> {
        let members = self.contexts.members(context).filter(|_| peer == ANY)?;
        let mut news = self.dead_of(members).skip(members.acknowledged.load(Ordering::Relaxed) as usize);
        let rank = news.find_map(|peer| members.addressed.rank_of(peer))?;
        let text = format!(
            "rank {rank} of {} has died, and could have been the source; acknowledge that with \
             MPIX_Comm_ack_failed to wait for the others",
            members.name()
        );
        Some(Error::new(class, text).about(rank).on(CommId::of(context)))
    }

    /// As `unacknowledged`, for a request that stays pending.
    pub fn interruption(&self, id: RequestId, class: Class) -> Option<Error> {
        let slot = (!self.damage.dead.is_empty() && !self.slots.is_over(id)).then(|| &self.slots[id])?;
        let posted = slot.work == Work::Receive && slot.phase == Phase::Waiting;
        posted.then(|| self.unacknowledged(class, slot.peer, slot.context))?
    }
}
