//! Finds the receives and probes from any source that another sender could have matched.
//!
//! That is so if the other's message fits, and was not sent as a result of anything that this rank did once the
//! receive was complete. Only what the standard promises counts as a cause: a send that waits only in check mode
//! does not, nor does the comparison before a collective.

use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use callers::Place;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::clock::Clock;
use super::findings::Findings;
use super::kinds::Mistake;
use super::messages::is_programs;
use crate::ids::COLLECTIVE;
use crate::matching::Key;
use crate::protocol::{COMPARISON_TAGS, Event, Header, Kind, Observer, Protocol, numbered};
use crate::request::{NO_TOKEN, Posting, Token, Work, flag};
use crate::{ANY, PeerId, RequestId};

/// With more matched requests than this that the program has yet to complete, the oldest counts as completed.
const MOST_PENDING: usize = 64;
/// Past so many tags, the wildcards so far are forgotten.
const MOST_TAGS: usize = 4096;
const SENDERS_NAMED: usize = 8;

thread_local!(static WILDCARDS_PLACE: Cell<Place> = Cell::default());

/// For a thread that is about to start a receive or probe from any source, and holds no lock.
pub fn note_wildcards_place() {
    WILDCARDS_PLACE.set(Place::here());
}

/// A receive or a probe, with what it has found.
#[derive(Clone, Copy)]
struct Match {
    /// Its place in the order in which this rank started them.
    number: u64,
    place: Place,
    context: u32,
    wanted: Key,
    found: Sent,
}

#[derive(Clone, Copy)]
struct Sent {
    peer: PeerId,
    key: Key,
    arrival: u64,
}

struct Wildcard {
    of: Match,
    /// This rank's time when the match could first have an effect on others.
    time: Option<u64>,
    /// Messages do not overtake, so only the next one from each sender could have taken its place.
    passed: FxHashSet<u32>,
}

/// What takes effect once the program has completed a request.
struct Pending {
    id: Option<RequestId>,
    learns: (PeerId, u64),
    wildcard: Option<Match>,
}

pub struct Races {
    findings: Arc<Findings>,
    clock: Clock,
    started: u64,
    posted: FxHashMap<RequestId, (u64, Place)>,
    pending: VecDeque<Pending>,
    /// By context and wanted tag: the latest one, after the latest that took another sender.
    latest: FxHashMap<(u32, u32), Vec<Wildcard>>,
    /// The sends whose completion tells their senders of the match: this rank's, and those that come here.
    own_synchronous: FxHashSet<RequestId>,
    synchronous: FxHashSet<(PeerId, Token)>,
    /// By context and place, all senders that have raced, and the places of which theft has been reported.
    racers: FxHashMap<u32, FxHashMap<Place, BTreeSet<u32>>>,
    thieves: FxHashSet<Place>,
}

fn is_plain(protocol: &Protocol, context: u32) -> bool {
    context & COLLECTIVE == 0 && is_programs(protocol, context)
}

fn is_comparison(protocol: &Protocol, context: u32, tag: u32) -> bool {
    context & COLLECTIVE != 0 && COMPARISON_TAGS.contains(&tag) && is_programs(protocol, context)
}

impl Observer for Races {
    fn see(&mut self, protocol: &mut Protocol, event: Event<'_>) {
        match event {
            Event::Send(id) => self.on_send(protocol, id),
            Event::Post(id) if is_plain(protocol, protocol.requests[id].context) => {
                let start = self.start();
                self.posted.insert(id, start);
            }
            Event::Match(id, send) => self.on_match(protocol, id, send),
            Event::Unexpected(peer, context, message, _) if !self.latest.is_empty() => {
                let key = Key::new(message.source, message.tag);
                self.note_rivals(protocol, context, Sent { peer, key, arrival: protocol.arrivals });
            }
            Event::End(id) if protocol.requests[id].work == Work::Receive => self.on_end(protocol, id),
            Event::End(id) if self.own_synchronous.remove(&id) => {
                let learns = (protocol.requests[id].peer, protocol.arrivals + 1);
                self.keep(protocol, Pending { id: Some(id), learns, wildcard: None });
            }
            Event::Note(peer, Kind::Clock, header, body) => match header.send {
                NO_TOKEN => self.clock.hear(protocol, peer, body),
                send => _ = self.synchronous.insert((peer, send)),
            },
            Event::Close(context) => self.on_close(protocol, context),
            _ => {}
        }
    }
}

/// Following causes.
impl Races {
    /// It must see a send before the checker makes that synchronous.
    pub fn new(findings: Arc<Findings>) -> Self {
        let (clock, started, posted, pending, latest) = Default::default();
        let (own_synchronous, synchronous, racers, thieves) = Default::default();
        Self {
            findings,
            clock,
            started,
            posted,
            pending,
            latest,
            own_synchronous,
            synchronous,
            racers,
            thieves,
        }
    }

    fn start(&mut self) -> (u64, Place) {
        self.started += 1;
        (self.started, WILDCARDS_PLACE.get())
    }

    fn on_send(&mut self, protocol: &mut Protocol, id: RequestId) {
        let (Posting { peer, key, context, session, flags, .. }, send) =
            (protocol.requests[id].posting, protocol.requests[id].token);
        // Nothing is learnt from a comparison, so a peer that gets nothing else would keep its clocks for ever.
        if !protocol.still_receives(peer, session) || is_comparison(protocol, context, key.tag()) {
            return;
        }
        if flags & flag::SYNCHRONOUS != 0 && is_plain(protocol, context) && peer != protocol.peers.me {
            self.own_synchronous.insert(id);
            protocol.tell(peer, Header::about(Kind::Clock, send, NO_TOKEN, 0..0), &[], None);
        }
        self.tell(protocol, peer);
    }

    fn tell(&mut self, protocol: &mut Protocol, peer: PeerId) {
        for _ in 0..self.pending.len() {
            match self.pending.pop_front() {
                Some(it) if it.id.is_some_and(|id| protocol.requests.get(id).is_some()) => {
                    self.pending.push_back(it);
                }
                completed => completed.into_iter().for_each(|it| self.take_effect(protocol, &it)),
            }
        }
        self.clock.tell(protocol, peer);
    }

    fn keep(&mut self, protocol: &Protocol, pending: Pending) {
        if pending.wildcard.is_some() || self.clock.has_news_from(pending.learns.0) {
            self.pending.push_back(pending);
            let oldest = (self.pending.len() > MOST_PENDING).then(|| self.pending.pop_front());
            oldest.flatten().inspect(|it| self.take_effect(protocol, it));
        }
    }

    fn take_effect(&mut self, protocol: &Protocol, pending: &Pending) {
        self.clock.learn(pending.learns.0, pending.learns.1);
        let Some(Match { number, context, wanted, .. }) = pending.wildcard else { return };
        let mut all = self.latest.get_mut(&(context, wanted.tag())).into_iter().flatten();
        if let Some(wildcard) = all.find(|it| it.of.number == number) {
            wildcard.time = Some(self.clock.tick(protocol));
        }
    }

    fn on_match(&mut self, protocol: &mut Protocol, id: RequestId, send: Token) {
        let slot = &protocol.requests[id];
        let (Posting { peer, context, .. }, status) = (slot.posting, slot.status);
        if is_comparison(protocol, context, status.tag) {
            return;
        }
        let found = Sent { peer, key: Key::new(status.source, status.tag), arrival: slot.arrival };
        let wanted = Key::new(if slot.has(flag::WILDCARD) { ANY } else { status.source }, slot.key.tag());
        let wildcard = is_plain(protocol, context).then(|| {
            let (number, place) = self.posted.remove(&id).unwrap_or_else(|| self.start());
            self.judge(protocol, Match { number, place, context, wanted, found })
        });
        let is_heard_of = self.synchronous.remove(&(peer, send));
        let id = Some(id).filter(|_| !is_heard_of);
        self.keep(protocol, Pending { id, learns: (peer, found.arrival), wildcard: wildcard.flatten() });
        is_heard_of.then(|| self.tell(protocol, peer));
    }

    /// For a probe, which has `wanted` a message and is about to find the first that `posting` takes.
    pub fn note_probe(protocol: &mut Protocol, posting: &Posting, wanted: Key) {
        let (context, waiting) = (posting.context, &mut protocol.contexts.queues(posting.context).unexpected);
        let Some(message) = waiting.find(posting.key).and_then(|at| waiting.get(at)) else { return };
        let found = Sent { peer: message.peer, key: message.key, arrival: message.arrival };
        protocol.with_observer(|races: &mut Self, protocol| {
            let (number, place) = races.start();
            let wildcard = races.judge(protocol, Match { number, place, context, wanted, found });
            races.keep(protocol, Pending { id: None, learns: (found.peer, found.arrival), wildcard });
        });
    }
}

/// Finding races.
impl Races {
    /// The earlier wildcards that could have taken a message in place of their own.
    fn rivals(&self, context: u32, sent: Sent) -> Vec<Match> {
        let all =
            [sent.key.tag(), ANY].into_iter().filter_map(|tag| self.latest.get(&(context, tag))).flatten();
        let is_open = |it: &&Wildcard| {
            !it.passed.contains(&sent.key.source())
                && it.time.is_none_or(|time| !self.clock.follows(sent.peer, sent.arrival, time))
        };
        all.filter(is_open).map(|it| it.of).collect()
    }

    fn note_rivals(&mut self, protocol: &mut Protocol, context: u32, sent: Sent) {
        self.rivals(context, sent)
            .iter()
            .for_each(|rival| self.note_race(protocol, rival, sent.key.source()));
    }

    /// Gives the match back if it is a wildcard's.
    fn judge(&mut self, protocol: &mut Protocol, new: Match) -> Option<Match> {
        let Match { number, context, wanted, found, .. } = new;
        let source = found.key.source();
        if !self.latest.is_empty() {
            for rival in self.rivals(context, found).iter().filter(|rival| rival.number < number) {
                self.note_race(protocol, rival, source);
                if !wanted.accepts(rival.found.key) {
                    self.note_theft(protocol, rival, "could have taken", source, wanted);
                }
            }
            for tag in [found.key.tag(), ANY] {
                let earlier = self.latest.get_mut(&(context, tag)).into_iter().flatten();
                earlier.filter(|it| it.of.number < number).for_each(|it| _ = it.passed.insert(source));
            }
        }
        (wanted.source() == ANY).then_some(())?;
        // If the program then hangs, no receive will come to show the race.
        let waiting =
            protocol.contexts.queues(context).unexpected.iter().take(MOST_PENDING).map(|it| it.1.key);
        let other = waiting.filter(|&key| wanted.accepts(key)).map(Key::source).find(|&it| it != source);
        other.inspect(|&other| self.note_race(protocol, &new, other));
        (self.latest.len() >= MOST_TAGS).then(|| self.latest.clear());
        let latest = self.latest.entry((context, wanted.tag())).or_default();
        latest.retain(|it| it.of.found.key.source() != source);
        latest.drain(..latest.len().saturating_sub(1));
        latest.push(Wildcard { of: new, time: None, passed: FxHashSet::from_iter([source]) });
        Some(new)
    }

    /// The words for the place take long to find, so that is done outside the lock.
    fn report(&self, protocol: &mut Protocol, place: Place, mistake: Mistake, rest: String) {
        let findings = self.findings.clone();
        let text = move || format!("the receive or probe from any rank{place} {rest}");
        protocol.requests.defer(move || findings.report_at(place, mistake, text()));
    }

    fn note_race(&mut self, protocol: &mut Protocol, wildcard: &Match, other: u32) {
        let Match { place, context, wanted, found, .. } = *wildcard;
        let racers = self.racers.entry(context).or_default().entry(place).or_default();
        let is_first = racers.is_empty();
        racers.extend([found.key.source(), other]);
        if is_first {
            let (tag, comm) = (numbered("tag", wanted.tag()), protocol.contexts.name(context));
            let senders = format!("rank {}, but could have matched rank {other}", found.key.source());
            self.report(
                protocol,
                place,
                Mistake::WildcardRace,
                format!("with {tag} on {comm} matched {senders}"),
            );
        }
    }

    fn note_theft(&mut self, protocol: &mut Protocol, thief: &Match, takes: &str, sender: u32, needs: Key) {
        if self.thieves.insert(thief.place) {
            let (from, tag) = (numbered("rank", needs.source()), numbered("tag", needs.tag()));
            let (comm, later) = (protocol.contexts.name(thief.context), format!("from {from} with {tag}"));
            let rest =
                format!("on {comm} {takes} the message of rank {sender} that a later receive {later} needs");
            self.report(protocol, thief.place, Mistake::WildcardTheft, rest);
        }
    }

    /// A receive whose sender has left may fail before the message comes that would have shown the race.
    fn on_end(&mut self, protocol: &mut Protocol, id: RequestId) {
        let (slot, Some((number, _))) = (&protocol.requests[id], self.posted.remove(&id)) else { return };
        let (Posting { context, key, .. }, is_cancelled) = (slot.posting, slot.status.cancelled);
        let of_context = self.latest.iter().filter(|it| it.0.0 == context).flat_map(|it| it.1);
        let is_thief = |it: &Match| it.number < number && key.source() == it.found.key.source();
        let mut thieves = of_context.map(|it| it.of).filter(|it| is_thief(it) && key.accepts(it.found.key));
        if let Some(thief) = (!is_cancelled).then(|| thieves.next()).flatten() {
            self.note_theft(protocol, &thief, "has taken", key.source(), key);
        }
    }

    /// The first note of a place has named only two senders.
    fn on_close(&mut self, protocol: &mut Protocol, context: u32) {
        for (place, racers) in self.racers.remove(&context).into_iter().flatten().filter(|it| it.1.len() > 2)
        {
            let more =
                (racers.len() > SENDERS_NAMED).then(|| format!(" and {} more", racers.len() - SENDERS_NAMED));
            let (comm, ranks) =
                (protocol.contexts.name(context), racers.iter().take(SENDERS_NAMED).join(", "));
            let rest = format!("on {comm} has races among ranks {ranks}{}", more.unwrap_or_default());
            self.report(protocol, place, Mistake::WildcardRace, rest);
        }
    }
}
