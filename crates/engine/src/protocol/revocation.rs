//! Revoked communicators.
//!
//! The rank that revokes tells every member. In case it dies before it has, each member that knows
//! passes the word on whenever a process departs.

use super::*;

impl Protocol {
    pub fn is_revoked(&self, context: u32) -> bool {
        !self.damage.revoked.is_empty() && self.damage.revoked.contains(&(context & !COLLECTIVE))
    }

    /// The error of an operation that a revocation stops. Agreements go on.
    #[inline]
    pub fn revocation(&self, posting: &Posting) -> Option<Error> {
        if self.damage.revoked.is_empty() {
            None
        } else {
            self.find_revocation(posting.context, posting.key.tag())
        }
    }

    #[cold]
    fn find_revocation(&self, context: u32, tag: u32) -> Option<Error> {
        let context = self.contexts.members(context).map_or(context, |members| members.owner().id.context);
        let error = || error!(Revoked, "{} has been revoked", self.contexts.name(context));
        (self.is_revoked(context) && !is_agreement(tag)).then(|| error().on(self.comm_id(context)))
    }

    /// Revokes a communicator here and on every other member.
    pub fn revoke(&mut self, members: &Members) {
        if !self.is_revoked(members.id.context) {
            self.revoke_here(members.id.context);
            for side in members.sides() {
                (0..side.addressed.size()).for_each(|rank| self.tell_revoked(side, rank));
            }
        }
    }

    pub(super) fn on_revoke(&mut self, envelope: &Envelope) {
        if let Some(context) = self.contexts.resolve(envelope).filter(|&id| !self.is_revoked(id)) {
            // It may be the own side of an intercommunicator, which its partitioned transfers share.
            let all = self.contexts.iter().filter_map(|(_, it)| it.members.as_ref());
            let whole =
                all.filter(|it| it.local.as_ref().is_some_and(|side| side.id.context == context)).last();
            self.revoke_here(whole.map_or(context, |it| it.owner().id.context));
        }
    }

    /// Gives a context to a communicator that has just been made. A revocation that came before reached only
    /// one of its sides.
    pub fn attach(&mut self, members: &Arc<Members>) {
        self.contexts.get(members.id.context).into_iter().for_each(|it| it.members = Some(members.clone()));
        if members.derived == 0 && members.sides().any(|side| self.is_revoked(side.id.context)) {
            self.revoke_here(members.id.context);
        }
    }

    fn revoke_here(&mut self, whole: u32) {
        let members = self.contexts.members(whole).cloned();
        let sides = members.iter().flat_map(|it| it.sides());
        sides.for_each(|side| side.is_revoked.store(true, Ordering::Relaxed));
        for context in [whole].into_iter().chain(members.and_then(|it| Some(it.local.as_ref()?.id.context))) {
            if self.contexts.if_open(context).is_some() && self.damage.revoked.insert(context) {
                self.turn_away(context, |_| true);
                self.turn_away(context | COLLECTIVE, |tag| !is_agreement(tag));
            }
        }
        self.damage.changes += 1;
        self.settle_all();
        if !self.damage.dead.is_empty() {
            self.repeat_revocations();
        }
    }

    /// Tells the members at distances 1, 2, 4 and so on among those that remain.
    pub fn repeat_revocations(&mut self) {
        for context in self.damage.revoked.clone() {
            let Some(members) = self.contexts.members(context).cloned() else { continue };
            let (group, own) = (&members.addressed, members.addressed.rank_of(self.peers.me).unwrap_or(0));
            let ring = (own + 1..group.size()).chain(0..=own).take(group.size() as usize);
            let remaining = ring.filter(|&rank| self.departure(group.peer(rank), members.session).is_none());
            let chosen: Vec<_> = remaining.zip(1u32..).filter(|it| it.1.is_power_of_two()).collect();
            chosen.into_iter().for_each(|(rank, _)| self.tell_revoked(&members, rank));
        }
    }

    fn tell_revoked(&mut self, members: &Members, rank: u32) {
        let peer = members.addressed.peer(rank);
        if peer != self.peers.me && self.departure(peer, members.session).is_none() {
            let (context, derived) = (members.context_of(rank), members.derived);
            let envelope = Envelope { context, derived, ..Envelope::default() };
            self.tell(peer, Header::with_envelope(Kind::Revoke, &envelope, NO_TOKEN), &[], None);
        }
    }

    /// Stops a request on a revoked communicator, and says whether it has ended. Bytes that have begun
    /// to move go on, and an envelope is first taken back: until then a peer can touch the buffer.
    #[inline]
    pub(super) fn settle_revoked(&mut self, id: RequestId) -> bool {
        let slot = &self.requests[id];
        let error = self.revocation(slot).filter(|_| slot.phase != Phase::Moving);
        let Some(error) = error else { return false };
        if slot.phase == Phase::Unmatched {
            self.requests[id].error = Some(error);
            self.cancel_send(id);
        } else if slot.work == Work::Send || self.unpost(id) {
            self.end(id, Some(error));
        }
        !self.requests[id].is_active()
    }
}
