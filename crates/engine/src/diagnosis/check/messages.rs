//! Checks on the program's sends and receives, which are those whose buffers know their datatype.

use std::cell::Cell;
use std::sync::Arc;

use datatype::{Buffer, Elements};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::buffers::{name_of, signature};
use super::findings::Findings;
use super::kinds::Mistake;
use crate::ids::COLLECTIVE;
use crate::protocol::{Event, Header, Kind, Observer, Protocol, numbered};
use crate::request::{Slot, Token, Work, flag};
use crate::{PeerId, Place, RequestId, Status};

thread_local!(static CALL: Cell<&'static str> = const { Cell::new("") });
thread_local!(static POSTED: Cell<Place> = Cell::default());

/// Names the call that this thread is in, for the operations that it starts.
pub fn enter(call: &'static str) {
    CALL.set(call);
    // No other call can leave a request behind.
    let leaves_request = call.starts_with("MPI_I") || call.starts_with("MPI_Start");
    POSTED.set(if leaves_request { Place::here() } else { Place::default() });
}

/// The buffer of a point-to-point `call`, in the form that check mode examines.
#[cold]
pub fn message(call: &'static str, elements: &Elements) -> Buffer {
    enter(call);
    elements.typed_buffer()
}

pub struct Checker {
    findings: Arc<Findings>,
    /// Those of requests that have been taken are swept out now and then.
    records: FxHashMap<RequestId, Record>,
    /// What senders have said of their messages.
    labels: FxHashMap<(PeerId, Token), Label>,
    /// A seed keeps messages waiting whose receives are posted.
    parks_receives: bool,
}

struct Label {
    signature: Option<u64>,
    /// Such as "MPI_INT by MPI_Send".
    words: Words,
}

type Words = SmallVec<[u8; 64]>;

fn is_ready_send(words: &[u8]) -> bool {
    words.ends_with(b"MPI_Rsend") || words.ends_with(b"MPI_Irsend")
}

#[derive(Clone, Copy, Default)]
struct Record {
    call: &'static str,
    posted: Place,
    /// A standard send that only check mode makes wait for its receive.
    could_be_buffered: bool,
}

pub fn could_be_buffered(protocol: &mut Protocol, id: RequestId) -> bool {
    let record = protocol.with_observer(|checker: &mut Checker, _| checker.records.get(&id).copied());
    record.flatten().is_some_and(|record| record.could_be_buffered)
}

/// For the rest of a list whose first item has been named.
pub fn and_more(others: usize) -> String {
    if others == 0 { String::new() } else { format!(", and {others} more,") }
}

pub fn is_programs(protocol: &Protocol, context: u32) -> bool {
    protocol.contexts.members(context).is_some_and(|members| members.derived == 0)
        && !protocol.contexts.is_internal(context)
}

impl Observer for Checker {
    fn see(&mut self, protocol: &mut Protocol, event: Event<'_>) {
        match event {
            Event::Send(id) => _ = self.on_send(protocol, id),
            Event::Post(id) => _ = self.open_record(protocol, id),
            Event::Match(id, send) => {
                self.open_record(protocol, id);
                let found = self.on_match(protocol, id, send);
                self.find_about(protocol, id, Mistake::MessageType, found);
            }
            Event::Refusal(id) => {
                let found = self.on_refusal(protocol, id);
                self.find_about(protocol, id, Mistake::MessageLost, found);
            }
            Event::Close(context) if is_programs(protocol, context) => {
                let found = never_received(protocol, context);
                self.find(protocol, Mistake::MessageLost, found);
            }
            Event::Note(peer, Kind::Label, header, words) => {
                let signature = (header.len == 1).then_some(header.receive);
                self.labels.insert((peer, header.send), Label { signature, words: words.into() });
            }
            Event::Unexpected(peer, context, Status { source, tag, .. }, send) if !self.parks_receives => {
                let found = self.labels.get(&(peer, send)).filter(|it| is_ready_send(&it.words)).map(|_| {
                    let comm = protocol.contexts.name(context);
                    format!(
                        "the ready send of rank {source} with tag {tag} on {comm} came before its receive"
                    )
                });
                self.find(protocol, Mistake::ReadySend, found);
            }
            _ => {}
        }
    }
}

impl Checker {
    pub fn new(findings: Arc<Findings>) -> Self {
        let (records, labels) = Default::default();
        Self { findings, records, labels, parks_receives: settings::CHECK_SEED.number() != 0 }
    }

    fn find(&self, protocol: &mut Protocol, mistake: Mistake, found: Option<String>) {
        found.into_iter().for_each(|text| self.findings.defer(protocol, mistake, text));
    }

    /// Any call or thread may notice what is wrong with a request, so it is placed where it was posted.
    fn find_about(&self, protocol: &mut Protocol, id: RequestId, mistake: Mistake, found: Option<String>) {
        let Some(text) = found else { return };
        let (findings, posted) = (self.findings.clone(), self.records[&id].posted);
        protocol.requests.defer(move || match posted.to_string() {
            place if place.is_empty() => findings.report(mistake, text),
            place => findings.report_at(posted, mistake, format!("{text} (posted{place})")),
        });
    }

    /// Starts a record, if the request is the program's and has none.
    fn open_record(&mut self, protocol: &Protocol, id: RequestId) -> Option<&mut Record> {
        let slot = &protocol.requests[id];
        let is_plain = slot.context & COLLECTIVE == 0 && is_programs(protocol, slot.context);
        let is_typed = slot.buffer.datatype().is_some() && !CALL.get().is_empty();
        (is_plain && is_typed && !self.records.contains_key(&id))
            .then(|| self.record(protocol, id, CALL.get(), POSTED.get()))
    }

    fn record(
        &mut self,
        protocol: &Protocol,
        id: RequestId,
        call: &'static str,
        posted: Place,
    ) -> &mut Record {
        if self.records.len() > 2 * protocol.requests.capacity() {
            self.records.retain(|&id, _| protocol.requests.get(id).is_some());
        }
        self.records.entry(id).or_insert(Record { call, posted, ..Record::default() })
    }

    /// Such as "MPI_Isend to rank 1 with tag 3 on MPI_COMM_WORLD".
    fn words_for(&self, protocol: &Protocol, id: RequestId) -> String {
        let (slot, call) = (&protocol.requests[id], self.records.get(&id).map_or("", |it| it.call));
        let (rank, tag) = (numbered("rank", slot.key.source()), numbered("tag", slot.key.tag()));
        let comm = protocol.contexts.name(slot.context);
        match slot.work {
            Work::Send => format!("{call} to {rank} with {tag} on {comm}"),
            Work::Receive => format!("{call} from {rank} with {tag} on {comm}"),
            Work::External => call.to_owned(),
        }
    }

    fn on_send(&mut self, protocol: &mut Protocol, id: RequestId) -> Option<()> {
        let record = self.open_record(protocol, id)?;
        let slot = &mut protocol.requests[id];
        record.could_be_buffered = !slot.has(flag::SYNCHRONOUS);
        slot.flags |= flag::SYNCHRONOUS;
        let (datatype, peer, token, session) = (slot.buffer.datatype()?, slot.peer, slot.token, slot.session);
        let signature = signature(datatype, slot.buffer.len());
        (signature.is_some() || is_ready_send(CALL.get().as_bytes())).then_some(())?;
        let mut words = Words::new();
        [&name_of(datatype), " by ", CALL.get()].iter().for_each(|it| words.extend_from_slice(it.as_bytes()));
        if peer == protocol.peers.me {
            self.labels.insert((peer, token), Label { signature, words });
        } else if protocol.still_receives(peer, session) {
            let is_typed = signature.is_some().into();
            let header = Header::about(Kind::Label, token, signature.unwrap_or_default(), 0..is_typed);
            protocol.tell(peer, header, &words, None);
        }
        Some(())
    }

    fn on_match(&mut self, protocol: &Protocol, id: RequestId, send: Token) -> Option<String> {
        let slot = &protocol.requests[id];
        let (label, Status { source, tag, len, .. }) = (self.labels.remove(&(slot.peer, send))?, slot.status);
        let (datatype, call) =
            (slot.buffer.datatype().filter(|_| slot.error.is_none())?, self.records.get(&id)?.call);
        (signature(datatype, len)? != label.signature?).then_some(())?;
        let (comm, taken) = (protocol.contexts.name(slot.context), name_of(datatype));
        let words = String::from_utf8_lossy(&label.words);
        Some(format!("rank {source} sent {words} with tag {tag} on {comm}, but {call} takes {taken}"))
    }

    /// A standard send then ends well, as it would without check mode.
    fn on_refusal(&self, protocol: &mut Protocol, id: RequestId) -> Option<String> {
        let slot = &mut protocol.requests[id];
        (self.records.get(&id)?.could_be_buffered && !slot.has(flag::RETRACTING)).then_some(())?;
        slot.flags &= !flag::SYNCHRONOUS;
        let reason = "that rank has finalized, or freed the communicator, without receiving it";
        Some(format!("{} is lost: {reason}", self.words_for(protocol, id)))
    }

    /// Notes the request of a non-blocking collective.
    pub fn note_collective(protocol: &mut Protocol, id: RequestId, kind: &'static str, posted: Place) {
        protocol.with_observer(|checker: &mut Self, protocol| _ = checker.record(protocol, id, kind, posted));
    }

    /// For a session that `call` is about to close.
    pub fn find_uncompleted(protocol: &mut Protocol, call: &str, session: u32) {
        protocol.with_observer(|checker: &mut Self, protocol| {
            let is_left = |it: &Slot| it.session == session && !it.has(flag::DETACHED | flag::COPIED);
            for id in protocol.requests.ids(|it| is_left(it) && checker.records.contains_key(&it.id())) {
                let request = checker.words_for(protocol, id);
                let text = format!("the request of {request} was never completed before {call}");
                checker.find_about(protocol, id, Mistake::RequestLeak, Some(text));
            }
        });
    }
}

fn never_received(protocol: &mut Protocol, context: u32) -> Option<String> {
    let waiting = &mut protocol.contexts.queues(context).unexpected;
    let Status { source, tag, len, .. } = waiting.get(*waiting.places().first()?)?.status();
    let (more, comm) = (and_more(waiting.len() - 1), protocol.contexts.name(context));
    Some(format!(
        "a message of {len} bytes from rank {source} with tag {tag} on {comm}{more} was never received"
    ))
}
