//! Tells the journal of messages, and of whom each wait was for.
//!
//! Like check mode, it switches the shortcuts off, so that they need not ask whether it is on.

use journal::{Call, Delay, Kind, Message, Process};
use rustc_hash::FxHashMap;

use crate::protocol::Core;
use crate::protocol::contexts::COLLECTIVE;
use crate::protocol::slots::Work;
use crate::protocol::wire::{self, Envelope, Header};
use crate::wait::{Goal, Wait};
use crate::{ANY, Comm, PeerId, ProcessId, RequestId};

/// A shorter delay, in nanoseconds, is not worth a frame.
const WORTH_AN_EXCUSE: u64 = 20_000;

#[derive(Default)]
pub(crate) struct Tracer {
    /// The last request to make headway, and the sender of the last message that found no receive.
    latest: Option<Cause>,
    pub unexpected: Option<PeerId>,
    /// Why each peer was late for its latest collective, with that collective's tag.
    excuses: FxHashMap<PeerId, (u32, Delay)>,
}

/// What ended a wait: a peer, and the tag if it was in a collective.
#[derive(Clone, Copy)]
struct Cause(PeerId, Option<u32>);

impl Comm {
    /// Records a call, until the result is dropped, unless this thread is in one already.
    #[inline(always)]
    #[must_use]
    pub fn traced(&self, call: &str) -> Option<Call> {
        journal::enter(call, || Some(self.members().name()))
    }
}

impl Core {
    pub(crate) fn start_tracing(&mut self) {
        self.tracer = Some(Box::default());
        self.avoid_shortcuts();
    }

    fn process(&self, peer: PeerId) -> Process {
        let ProcessId { job, rank } = self.links.process(peer);
        Process { job, rank }
    }

    fn cause(&self, id: RequestId) -> Option<Cause> {
        let slot = &self.slots[id];
        let tag = (slot.context & COLLECTIVE != 0).then_some(slot.envelope.tag);
        (slot.work != Work::External && slot.peer != ANY).then_some(Cause(slot.peer, tag))
    }

    fn note(&self, kind: Kind, id: RequestId, envelope: Envelope, len: usize) {
        let slot = &self.slots[id];
        journal::note(&Message {
            kind,
            peer: self.process(slot.peer),
            context: (envelope.context, envelope.derived),
            tag: envelope.tag,
            bytes: len as u64,
            collective: slot.context & COLLECTIVE != 0,
            comm: self.contexts.members(slot.context).map(|members| members.name()),
        });
    }

    /// In a collective, most ranks wait for one that only passes on another's delay. So a rank that
    /// has waited says for whom, ahead of its message.
    #[cold]
    pub(crate) fn trace_send(&mut self, id: RequestId) {
        let Some(tracer) = &self.tracer else { return };
        let slot = &self.slots[id];
        let (peer, envelope, session) = (slot.peer, slot.envelope, slot.session);
        self.note(Kind::Sent, id, envelope, slot.buffer.len());
        if envelope.context & COLLECTIVE == 0 || peer == self.job.rank {
            return;
        }
        // A non-blocking collective goes on within the program's wait.
        self.charge_wait(tracer.latest.filter(|cause| cause.1 == Some(envelope.tag)));
        if let Some(Delay { culprit, time: time @ WORTH_AN_EXCUSE.. }) = journal::Wait::excuse()
            && culprit != self.process(peer)
            && self.departure(peer, session).is_none()
        {
            let mut header = Header::with_envelope(wire::Kind::Excuse, &envelope);
            (header.offset, header.source, header.len) = (culprit.job, culprit.rank, time);
            self.tell(peer, header.bytes(), None);
        }
    }

    #[cold]
    pub(crate) fn on_excuse(&mut self, peer: PeerId, header: &Header) {
        let delay = Delay { culprit: Process { job: header.offset, rank: header.source }, time: header.len };
        self.tracer.iter_mut().for_each(|tracer| _ = tracer.excuses.insert(peer, (header.tag, delay)));
    }

    #[cold]
    pub(crate) fn trace_match(&mut self, id: RequestId) {
        let slot = &self.slots[id];
        let envelope = Envelope { tag: slot.status.tag, ..self.contexts.wire_name(slot.context) };
        self.note(Kind::Matched, id, envelope, slot.status.len);
        self.trace_headway(id);
    }

    #[cold]
    pub(crate) fn trace_headway(&mut self, id: RequestId) {
        let cause = self.cause(id);
        self.tracer.iter_mut().for_each(|tracer| tracer.latest = cause.or(tracer.latest));
    }

    /// The peer that a goal names, if it names one.
    fn named_by(&self, goal: &Goal<'_>) -> Option<Cause> {
        match *goal {
            Goal::One { id, .. } => self.cause(id),
            Goal::Probe(posting) if posting.peer != ANY => Some(Cause(posting.peer, None)),
            _ => None,
        }
    }

    /// A wait outside any call, as Rust programs make, becomes a call of its own.
    #[cold]
    #[inline(never)]
    pub(crate) fn trace_wait(&mut self, wait: &Wait<'_>) -> Option<Call> {
        let call = journal::enter(wait.call, || None);
        let awaited = match wait.goal {
            Goal::All(set) => set.ids().find(|&id| !self.slots.is_over(id)).and_then(|id| self.cause(id)),
            ref goal => self.named_by(goal),
        };
        journal::Wait::begin(awaited.map(|cause| self.process(cause.0)));
        self.tracer.iter_mut().for_each(|tracer| (tracer.latest, tracer.unexpected) = (None, None));
        call
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn trace_wait_end(&mut self, goal: &Goal<'_>, _call: Option<Call>) {
        let Some(tracer) = &self.tracer else { return };
        let unexpected = tracer.unexpected.map(|peer| Cause(peer, None));
        self.charge_wait(self.named_by(goal).or(match goal {
            Goal::Probe(_) => unexpected,
            Goal::Woken(_) => tracer.latest.or(unexpected),
            Goal::One { .. } | Goal::All(_) | Goal::Any(_) => tracer.latest,
            Goal::Drained | Goal::Memory(_) => None,
        }));
        journal::Wait::end();
    }

    fn charge_wait(&self, cause: Option<Cause>) {
        if let (Some(Cause(peer, tag)), Some(tracer)) = (cause, &self.tracer) {
            let excuse = tracer.excuses.get(&peer).filter(|excuse| Some(excuse.0) == tag);
            journal::Wait::charge(self.process(peer), excuse.map(|excuse| excuse.1));
        }
    }
}
