//! Tells the journal of messages, and of whom each wait was for.

use journal::{Call, Delay, Kind, Message, Process};
use rustc_hash::FxHashMap;

use crate::goal::{Goal, Wait};
use crate::ids::COLLECTIVE;
use crate::protocol::{self, Event, Header, Observer, Protocol};
use crate::request::{Envelope, NO_TOKEN, Work, ids_of};
use crate::{ANY, PeerId, ProcessId, RequestId};

/// A shorter delay, in nanoseconds, is not worth a frame.
const WORTH_AN_EXCUSE: u64 = 20_000;

#[derive(Default)]
pub struct Tracer {
    /// The last request to make headway, and the sender of the last message that found no receive.
    latest: Option<Cause>,
    unexpected: Option<PeerId>,
    /// Why each peer was late for its latest collective, with that collective's tag.
    excuses: FxHashMap<PeerId, (u32, Delay)>,
}

/// What ended a wait: a peer, and the tag if it was in a collective.
#[derive(Clone, Copy)]
struct Cause(PeerId, Option<u32>);

fn process(protocol: &Protocol, peer: PeerId) -> Process {
    let ProcessId { job, rank } = protocol.peers.process(peer);
    Process { job, rank }
}

fn cause(protocol: &Protocol, id: RequestId) -> Option<Cause> {
    let slot = &protocol.requests[id];
    let tag = (slot.context & COLLECTIVE != 0).then_some(slot.key.tag());
    (slot.work != Work::External && slot.peer != ANY).then_some(Cause(slot.peer, tag))
}

/// The peer that a goal names, if it names one.
fn named_by(protocol: &Protocol, goal: &Goal<'_>) -> Option<Cause> {
    match *goal {
        Goal::One { id, .. } => cause(protocol, id),
        Goal::Probe(posting) if posting.peer != ANY => Some(Cause(posting.peer, None)),
        _ => None,
    }
}

fn note(protocol: &Protocol, kind: Kind, id: RequestId, envelope: Envelope, len: usize) {
    let slot = &protocol.requests[id];
    journal::note(&Message {
        kind,
        peer: process(protocol, slot.peer),
        context: (envelope.context, envelope.derived),
        tag: envelope.tag,
        bytes: len as u64,
        collective: slot.context & COLLECTIVE != 0,
        comm: protocol.contexts.members(slot.context).map(|members| members.for_journal()),
    });
}

impl Observer for Tracer {
    fn see(&mut self, protocol: &mut Protocol, event: Event<'_>) {
        match event {
            Event::Send(id) => self.on_send(protocol, id),
            Event::Match(id, _) => {
                let slot = &protocol.requests[id];
                let envelope = Envelope { tag: slot.status.tag, ..protocol.contexts.wire_name(slot.context) };
                note(protocol, Kind::Matched, id, envelope, slot.status.len);
                self.latest = cause(protocol, id).or(self.latest);
            }
            Event::End(id) => self.latest = cause(protocol, id).or(self.latest),
            Event::Unexpected(peer, ..) => self.unexpected = Some(peer),
            Event::Note(peer, protocol::Kind::Excuse, header, _) => {
                let delay =
                    Delay { culprit: Process { job: header.offset, rank: header.source }, time: header.len };
                self.excuses.insert(peer, (header.tag, delay));
            }
            _ => {}
        }
    }
}

impl Tracer {
    /// In a collective, most ranks wait for one that only passes on another's delay. So a rank that
    /// has waited says for whom, ahead of its message.
    fn on_send(&self, protocol: &mut Protocol, id: RequestId) {
        let slot = &protocol.requests[id];
        let (peer, envelope, session) = (slot.peer, slot.envelope, slot.session);
        note(protocol, Kind::Sent, id, envelope, slot.buffer.len());
        if envelope.context & COLLECTIVE == 0 || peer == protocol.peers.me {
            return;
        }
        // A non-blocking collective goes on within the program's wait.
        self.charge_wait(protocol, self.latest.filter(|cause| cause.1 == Some(envelope.tag)));
        if let Some(Delay { culprit, time: time @ WORTH_AN_EXCUSE.. }) = journal::Wait::excuse()
            && culprit != process(protocol, peer)
            && protocol.departure(peer, session).is_none()
        {
            let mut header = Header::with_envelope(protocol::Kind::Excuse, &envelope, NO_TOKEN);
            (header.offset, header.source, header.len) = (culprit.job, culprit.rank, time);
            protocol.tell(peer, header, &[], None);
        }
    }

    fn charge_wait(&self, protocol: &Protocol, cause: Option<Cause>) {
        if let Some(Cause(peer, tag)) = cause {
            let excuse = self.excuses.get(&peer).filter(|excuse| Some(excuse.0) == tag);
            journal::Wait::charge(process(protocol, peer), excuse.map(|excuse| excuse.1));
        }
    }
}

/// `None` unless there is a tracer. A wait outside any call, as Rust programs make, becomes a call of its own.
#[cold]
pub fn begin_wait(protocol: &mut Protocol, wait: &Wait<'_>) -> Option<Option<Call>> {
    protocol.with_observer(|tracer: &mut Tracer, protocol| {
        let call = journal::enter(wait.call, || None);
        let awaited = match wait.goal {
            Goal::All(set) => {
                ids_of(set).find(|&id| !protocol.requests.is_over(id)).and_then(|id| cause(protocol, id))
            }
            ref goal => named_by(protocol, goal),
        };
        journal::Wait::begin(awaited.map(|cause| process(protocol, cause.0)));
        (tracer.latest, tracer.unexpected) = (None, None);
        call
    })
}

#[cold]
pub fn end_wait(protocol: &mut Protocol, goal: &Goal<'_>, _call: Option<Call>) {
    protocol.with_observer(|tracer: &mut Tracer, protocol| {
        let unexpected = tracer.unexpected.map(|peer| Cause(peer, None));
        let cause = named_by(protocol, goal).or(match goal {
            Goal::Probe(_) => unexpected,
            Goal::Woken => tracer.latest.or(unexpected),
            Goal::One { .. } | Goal::All(_) | Goal::Any(_) => tracer.latest,
            Goal::Polled | Goal::Memory(..) => None,
        });
        tracer.charge_wait(protocol, cause);
        journal::Wait::end();
    });
}
