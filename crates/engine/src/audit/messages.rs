//! Checks on the program's sends and receives, which are those whose buffers know their datatype.

use std::hash::{DefaultHasher, Hasher};

use datatype::{Buffer, Datatype, Primitive};
use os::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use super::CALL;
use crate::protocol::contexts::COLLECTIVE;
use crate::protocol::slots::{Phase, Token, Work, flag};
use crate::protocol::wire::{Header, Kind};
use crate::protocol::{Core, Route};
use crate::{ANY, PeerId, RequestId};

const TYPES_NAMED: usize = 3;

#[derive(Default)]
pub struct Audit {
    pub(super) findings: FxHashSet<String>,
    /// By request id. An entry is stale once the slot has another token.
    records: FxHashMap<RequestId, Record>,
    /// What senders have said of their messages: the signature, and words for it.
    labels: FxHashMap<(PeerId, Token), (u64, String)>,
}

#[derive(Clone, Copy)]
struct Record {
    token: Token,
    call: &'static str,
    digest: u64,
    /// A standard send that only check mode makes wait for its receive.
    could_be_buffered: bool,
}

pub(super) fn digest(buffer: &Buffer) -> u64 {
    let (mut hasher, mut chunk) = (DefaultHasher::new(), [0; 4096]);
    for offset in (0..buffer.len()).step_by(chunk.len()) {
        let chunk = &mut chunk[..(buffer.len() - offset).min(4096)];
        buffer.pack(offset, chunk);
        hasher.write(chunk);
    }
    hasher.finish()
}

/// The signature of the first bytes; `None` for untyped bytes, which match anything.
pub(super) fn signature(datatype: &Datatype, len: usize) -> Option<u64> {
    let untyped = matches!(datatype.primitive(), Some(Primitive::Byte | Primitive::Packed));
    (len > 0 && !untyped).then(|| datatype.signature_of_prefix(len).unwrap_or_default())
}

pub(super) fn name_of(datatype: &Datatype) -> String {
    let mut names = Vec::new();
    datatype.for_each_primitive(1, |primitive, _| {
        names.extend((names.len() <= TYPES_NAMED).then(|| primitive.name()))
    });
    names.get_mut(TYPES_NAMED).into_iter().for_each(|rest| *rest = "...");
    if let [only] = names[..] { only.to_owned() } else { format!("{{{}}}", names.join(", ")) }
}

fn hull(buffer: &Buffer) -> (usize, usize) {
    let widen =
        |(low, high): (usize, usize), run: Span| (low.min(run.address), high.max(run.address + run.len));
    buffer.runs(0, buffer.len()).fold((usize::MAX, 0), widen)
}

fn overlap(buffers: &[&Buffer]) -> bool {
    let mut runs: Vec<Span> = buffers.iter().flat_map(|buffer| buffer.runs(0, buffer.len())).collect();
    runs.sort_unstable_by_key(|run| run.address);
    runs.windows(2).any(|pair| pair[0].address + pair[0].len > pair[1].address)
}

impl Core {
    fn is_programs(&self, context: u32) -> bool {
        self.contexts.members(context).is_some_and(|members| members.derived == 0)
            && !self.is_internal(context)
    }

    fn record_of(&self, id: RequestId) -> Option<Record> {
        let record = self.audit.as_ref()?.records.get(&id).copied();
        record.filter(|record| record.token == self.slots.token(id) && self.slots[id].phase != Phase::Free)
    }

    /// Starts a record, if the request is the program's and has none.
    fn open_record(&mut self, id: RequestId) -> Option<&mut Record> {
        let slot = &self.slots[id];
        let is_plain = slot.context & COLLECTIVE == 0 && self.is_programs(slot.context);
        if !is_plain
            || slot.buffer.datatype().is_none()
            || CALL.get().is_empty()
            || self.record_of(id).is_some()
        {
            return None;
        }
        let record =
            Record { token: self.slots.token(id), call: CALL.get(), digest: 0, could_be_buffered: false };
        Some(self.audit.as_mut()?.records.entry(id).insert_entry(record).into_mut())
    }

    /// Such as "MPI_Isend to rank 1 with tag 3 on MPI_COMM_WORLD".
    fn words_for(&self, id: RequestId) -> String {
        let slot = &self.slots[id];
        let number =
            |what, number| if number == ANY { format!("any {what}") } else { format!("{what} {number}") };
        let (call, way) = (
            self.record_of(id).map_or("", |it| it.call),
            if slot.work == Work::Send { "to" } else { "from" },
        );
        let (rank, tag) = (number("rank", slot.rank), number("tag", slot.envelope.tag));
        format!("{call} {way} {rank} with {tag} on {}", self.contexts.name(slot.context))
    }

    pub(crate) fn could_be_buffered(&self, id: RequestId) -> bool {
        self.record_of(id).is_some_and(|record| record.could_be_buffered)
    }

    #[cold]
    pub(crate) fn audit_send(&mut self, id: RequestId) {
        let slot = &self.slots[id];
        let (peer, token, buffer, was_standard) =
            (slot.peer, self.slots.token(id), slot.buffer.clone(), !slot.has(flag::SYNCHRONOUS));
        let Some(record) = self.open_record(id) else { return };
        (record.digest, record.could_be_buffered) = (digest(&buffer), was_standard);
        self.slots[id].flags |= flag::SYNCHRONOUS;
        let Some((datatype, signature)) =
            buffer.datatype().and_then(|it| Some((it, signature(it, buffer.len())?)))
        else {
            return;
        };
        let words = format!("{} by {}", name_of(datatype), CALL.get());
        if self.links.peer(peer).route == Route::Own {
            self.on_label(peer, token, signature, words.as_bytes());
        } else if self.still_receives(peer, self.slots[id].session) {
            self.tell(
                peer,
                &[Header::about(Kind::Label, token, signature, 0..0).bytes(), words.as_bytes()].concat(),
                None,
            );
        }
    }

    pub(crate) fn on_label(&mut self, peer: PeerId, send: Token, signature: u64, words: &[u8]) {
        if let Some(audit) = &mut self.audit {
            audit.labels.insert((peer, send), (signature, String::from_utf8_lossy(words).into_owned()));
        }
    }

    #[cold]
    pub(crate) fn audit_receive(&mut self, id: RequestId) {
        if self.open_record(id).is_none() {
            return;
        }
        let buffer = &self.slots[id].buffer;
        if overlap(&[buffer]) {
            return self.find(format!("the datatype of {} overlaps itself", self.words_for(id)));
        }
        let (low, high) = hull(buffer);
        let collides = |&other: &RequestId| {
            let slot = &self.slots[other];
            let is_live = other != id && slot.work == Work::Receive && self.record_of(other).is_some();
            is_live
                && matches!(hull(&slot.buffer), (start, end) if start < high && low < end)
                && overlap(&[buffer, &slot.buffer])
        };
        if let Some(other) = self.slots.ids().find(collides) {
            let (new, old) = (self.words_for(id), self.words_for(other));
            self.find(format!("the buffer of {new} overlaps that of {old}, which is not completed"));
        }
    }

    /// For a receive that has been matched with the peer's `send`.
    #[cold]
    pub(crate) fn audit_match(&mut self, id: RequestId, send: Token) {
        self.audit_receive(id);
        let slot = &self.slots[id];
        let Some((sent, words)) = self.audit.as_mut().and_then(|it| it.labels.remove(&(slot.peer, send)))
        else {
            return;
        };
        let (Some(datatype), Some(record), None) = (slot.buffer.datatype(), self.record_of(id), &slot.error)
        else {
            return;
        };
        if signature(datatype, slot.status.len).is_some_and(|taken| taken != sent) {
            let (source, tag, comm) = (slot.status.source, slot.status.tag, self.contexts.name(slot.context));
            let (call, taken) = (record.call, name_of(datatype));
            self.find(format!(
                "rank {source} sent {words} with tag {tag} on {comm}, but {call} takes {taken}"
            ));
        }
    }

    /// For a send that is about to end.
    #[cold]
    pub(crate) fn audit_end(&mut self, id: RequestId) {
        let slot = &self.slots[id];
        if slot.work == Work::Send
            && self.record_of(id).is_some_and(|record| record.digest != digest(&slot.buffer))
        {
            self.find(format!(
                "the buffer of {} was changed before the send was completed",
                self.words_for(id)
            ));
        }
    }

    /// A standard send then ends well, as it would without check mode.
    #[cold]
    pub(crate) fn audit_refusal(&mut self, id: RequestId) {
        if self.could_be_buffered(id) && !self.slots[id].has(flag::RETRACTING) {
            self.slots[id].flags &= !flag::SYNCHRONOUS;
            let send = self.words_for(id);
            self.find(format!(
                "{send} is lost: that rank has finalized, or freed the communicator, without receiving it"
            ));
        }
    }

    /// For a context that is about to close.
    #[cold]
    pub(crate) fn audit_messages(&mut self, context: u32) {
        if !self.is_programs(context) {
            return;
        }
        let (comm, waiting) = (self.contexts.name(context), &self.contexts.matcher(context).unexpected);
        let others =
            if waiting.len() > 1 { format!(", and {} more,", waiting.len() - 1) } else { String::new() };
        let first = waiting.iter().next().map(|(.., message)| message.status());
        if let Some(crate::Status { source, tag, len, .. }) = first {
            self.find(format!("a message of {len} bytes from rank {source} with tag {tag} on {comm}{others} was never received"));
        }
    }

    pub(super) fn audit_task(&mut self, id: RequestId, call: &'static str, session: u32) {
        let record = Record { token: self.slots.token(id), call, digest: 0, could_be_buffered: false };
        self.slots[id].session = session;
        self.audit.iter_mut().for_each(|audit| audit.records.extend([(id, record)]));
    }

    /// For a session that is about to close.
    #[cold]
    pub(crate) fn audit_requests(&mut self, call: &str, session: u32) {
        // Messages that have come but were never looked for are left over too.
        self.poll();
        for id in self.slots.ids() {
            let slot = &self.slots[id];
            if let Some(record) =
                self.record_of(id).filter(|_| slot.session == session && !slot.has(flag::DETACHED))
            {
                let request = if slot.work == Work::External {
                    format!("a non-blocking {}", record.call)
                } else {
                    self.words_for(id)
                };
                self.find(format!("the request of {request} was never completed before {call}"));
            }
        }
    }
}
