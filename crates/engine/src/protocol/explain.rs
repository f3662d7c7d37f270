//! The errors that the protocol gives to requests, in words.

use super::*;

/// Near misses are sought among so many waiting messages, of so many communicators besides the receive's own.
const SEARCHED: usize = 1000;

/// Such as "tag 7", or "any tag".
pub fn numbered(what: &str, number: u32) -> String {
    if number == ANY { format!("any {what}") } else { format!("{what} {number}") }
}

impl Protocol {
    /// For a receive whose buffer is too short for its message of `sent` bytes, or is longer and has gaps.
    #[cold]
    pub(super) fn misfit(&self, id: RequestId, sent: usize) -> Option<Error> {
        let slot = &self.requests[id];
        let (Status { source, tag, len, .. }, is_plain) = (slot.status, slot.context & COLLECTIVE == 0);
        let tag = if is_plain { format!(" with tag {tag}") } else { String::new() };
        let error = if len < sent {
            let room = format!("the receive's count and datatype hold only {len}");
            error!(Truncate, "message truncated: rank {source} sent {sent} bytes{tag}, but {room}")
        } else {
            (is_plain && slot.buffer.datatype()?.elements_in(len).is_none()).then_some(())?;
            let fault = "end inside an element of the receive's datatype; make the two types agree";
            error!(Type, "the {len} bytes that rank {source} sent{tag} {fault}")
        };
        Some(error.about(source).on(self.comm_id(slot.context)))
    }

    /// The error of a request whose peer has departed.
    pub fn impossible(&self, id: RequestId) -> Error {
        let slot = &self.requests[id];
        let send = if slot.has(flag::SYNCHRONOUS) { "synchronous send" } else { "send" };
        self.departure_error(if slot.work == Work::Send { send } else { "receive" }, slot)
    }

    pub fn departure_error(&self, what: &str, posting: &Posting) -> Error {
        let &Posting { peer, key, context, .. } = posting;
        let (comm, rank) = (self.contexts.name(context), key.source());
        let operation = match self.contexts.partitioned_tag(context) {
            _ if context & COLLECTIVE != 0 => "collective operation".to_owned(),
            Some(tag) => format!("partitioned {what} with tag {tag}"),
            None => format!("{what} with {}", numbered("tag", key.tag())),
        };
        let state = self.peers.state(peer);
        let is_sender = |&dead| self.contexts.members(context).is_some_and(|it| it.addressed.contains(dead));
        let is_death =
            if peer == ANY { self.damage.dead.iter().any(is_sender) } else { state == State::Failed };
        let fate = match self.peers.known(peer).and_then(|peer| peer.lost.as_ref()) {
            _ if peer == ANY && is_death => "has finalized or died",
            Some(reason) if is_death => &format!("has died or cannot be reached ({reason})"),
            None if is_death => "has died",
            _ if peer != ANY && state == State::Running => "has finalized or freed the communicator",
            _ => "has finalized",
        };
        let is_renumbered = peer != rank && peer < self.peers.job_size;
        let who = match peer {
            ANY => format!("every other rank of {comm}"),
            _ if is_renumbered => format!("rank {rank} of {comm} (world rank {peer})"),
            _ => format!("rank {rank} of {comm}"),
        };
        let class = if is_death { Class::ProcFailed } else { Class::ProcFinalized };
        let miss = (!is_death && !what.ends_with("send")).then(|| self.near_miss(posting)).flatten();
        let miss = miss.map(|miss| format!("; {miss}")).unwrap_or_default();
        let error = Error::new(class, format!("{who} {fate}, so the {operation} can never complete{miss}"));
        if peer == ANY { error } else { error.about(rank) }.on(self.comm_id(context))
    }

    /// Whether the program knows a context's messages only as steps of one of its calls.
    pub fn is_hidden(&self, context: u32) -> bool {
        context & COLLECTIVE != 0 || self.contexts.is_internal(context)
    }

    /// A waiting message that differs from the wanted one in just its tag, source or communicator.
    pub fn near_miss(&self, wanted: &Posting) -> Option<String> {
        // The tags of a partitioned transfer's messages are not the program's. They may come before its context
        // has members.
        let is_whole = |id| self.contexts.members(id).is_some_and(|it| it.partitioned.get().is_none());
        let is_plain = |id| !self.is_hidden(id) && is_whole(id);
        is_plain(wanted.context).then_some(())?;
        let own = self.contexts.peek(wanted.context).map(|context| (wanted.context, context));
        let others =
            self.contexts.iter().take(SEARCHED).filter(|&(id, _)| id != wanted.context && is_plain(id));
        let waiting = own.into_iter().chain(others).flat_map(|(id, context)| {
            context.queues[0].unexpected.iter().map(move |(_, message)| (id, message))
        });
        let misses = waiting.take(SEARCHED).filter_map(|(id, message)| {
            let has_tag = [ANY, message.key.tag()].contains(&wanted.key.tag());
            let fits = [has_tag, [ANY, message.peer].contains(&wanted.peer), id == wanted.context];
            (fits.iter().filter(|&&fits| !fits).count() == 1).then_some((fits, id, message.key))
        });
        let text = match misses.min_by_key(|&(fits, ..)| fits)? {
            ([false, ..], _, key) => {
                format!("a message from that source is waiting, but has tag {}", key.tag())
            }
            ([_, false, _], _, key) => {
                format!("a message with that tag is waiting, but from rank {}", key.source())
            }
            (_, id, _) => format!("such a message is waiting, but on {}", self.contexts.name(id)),
        };
        Some(format!("near miss: {text}"))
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
        let comm = members.name();
        let remedy = "acknowledge that with MPIX_Comm_ack_failed to wait for the others";
        let text = format!("rank {rank} of {comm} has died, and could have been the source; {remedy}");
        Some(Error::new(class, text).about(rank).on(members.id))
    }

    /// As `unacknowledged`, for a request that stays pending.
    pub fn interruption(&self, id: RequestId, class: Class) -> Option<Error> {
        let slot = self.damage.dead.first().and(self.requests.pending(id)).filter(|slot| slot.is_posted())?;
        self.unacknowledged(class, slot.peer, slot.context)
    }
}
