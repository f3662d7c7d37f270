//! Revoked communicators.
//!
//! Each member that hears passes the word on before it acts, so that news of its departure cannot overtake the word.
//! It tells all the others if they are few. Otherwise it tells some, even if it has lately freed the communicator,
//! and again whenever a process departs, in case that one had yet to pass it on.

use super::*;

/// What a revocation has in place of a source and a tag.
fn key_words(members: &Members) -> (u32, u32) {
    (members.key as u32, (members.key >> 32) as u32)
}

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
            // On one host it is cheap to depend on no other member.
            let is_local = |peer| self.peers.locals.binary_search(&peer).is_ok();
            if members.is_large() && members.sides().flat_map(|side| side.addressed.peers()).all(is_local) {
                for side in members.sides() {
                    (0..side.addressed.size()).for_each(|rank| self.tell_revoked(side, rank));
                }
            }
        }
    }

    pub(super) fn on_revoke(&mut self, envelope: &Envelope) {
        // The word may come long after the communicator was freed here, when another has its id.
        let is_meant = |members: &&Arc<Members>| key_words(members) == (envelope.source, envelope.tag);
        let found = self.contexts.resolve(envelope);
        let Some(context) = found.filter(|&id| self.contexts.members(id).iter().all(is_meant)) else {
            let freed = self.contexts.freed.iter().rfind(is_meant).cloned();
            return freed.into_iter().for_each(|members| self.hear_revocation(&members));
        };
        self.learn_of_revocation(context);
    }

    pub(super) fn learn_of_revocation(&mut self, context: u32) {
        if !self.is_revoked(context) {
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

    /// Ends a constructor. A revocation that has come meanwhile could not be passed on before.
    pub fn set_wire_id(&mut self, side: &Members, wire_id: u32) {
        self.contexts.set_wire_id(side.id.context, wire_id);
        side.wire_id.store(wire_id, Ordering::Relaxed);
        side.is_revoked.load(Ordering::Relaxed).then(|| self.pass_revocation_on(side));
    }

    fn hear_revocation(&mut self, members: &Members) {
        let is_news = !members.is_revoked.load(Ordering::Relaxed);
        members.sides().for_each(|side| side.is_revoked.store(true, Ordering::Relaxed));
        if is_news {
            members.sides().for_each(|side| self.pass_revocation_on(side));
        }
    }

    fn revoke_here(&mut self, whole: u32) {
        let members = self.contexts.members(whole).cloned();
        members.iter().for_each(|members| self.hear_revocation(members));
        for context in [whole].into_iter().chain(members.and_then(|it| Some(it.local.as_ref()?.id.context))) {
            if self.contexts.if_open(context).is_some() && self.damage.revoked.insert(context) {
                self.turn_away(context, |_| true);
                self.turn_away(context | COLLECTIVE, |tag| !is_agreement(tag));
            }
        }
        self.damage.changes += 1;
        self.settle_all();
    }

    pub fn repeat_revocations(&mut self) {
        for context in self.damage.revoked.clone() {
            let members = self.contexts.members(context).filter(|it| it.is_large()).cloned();
            members.inspect(|members| self.pass_revocation_on(members));
        }
    }

    /// Of many members it tells those at distances 1, 2, 4 and so on, or the next after each that remains. A process
    /// that has finalized leaves that to the others, since it has said its last word to its peers.
    fn pass_revocation_on(&mut self, members: &Members) {
        let (group, is_nameless) = (&members.addressed, members.wire_id() == ROOT && members.derived == 0);
        if is_nameless || (members.session == WORLD_MODEL && self.damage.own_state > State::Running) {
            return;
        }
        let own = members.sides().find_map(|side| side.addressed.rank_of(self.peers.me)).unwrap_or(0);
        let mut distance = 0;
        while distance < group.size() {
            let rank = (own + distance) % group.size();
            let leaps = members.is_large() && self.departure(group.peer(rank), members.session).is_none();
            self.tell_revoked(members, rank);
            distance = if leaps { (distance + 1).next_power_of_two() } else { distance + 1 };
        }
    }

    fn tell_revoked(&mut self, members: &Members, rank: u32) {
        let peer = members.addressed.peer(rank);
        if peer != self.peers.me && self.departure(peer, members.session).is_none() {
            let (source, tag) = key_words(members);
            let envelope = Envelope { context: members.wire_id(), source, tag, derived: members.derived };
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
