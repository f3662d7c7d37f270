//! Looking at a message before receiving it.

use std::task::{Context, Poll};

use datatype::Buffer;

use crate::comm::Comm;
use crate::diagnosis::deadlock::Detector;
use crate::error::Result;
use crate::goal::Goal;
use crate::protocol::{Message, Posting, Protocol};
use crate::request::{RequestId, flag};
use crate::status::{ANY, Outcome, Status};

/// A message that is matched, and so can only be received through this. Dropping it puts it back.
pub struct Matched {
    comm: Comm,
    posting: Posting,
    message: Option<Message>,
}

type Look<T> = fn(&mut Protocol, &Posting) -> Option<T>;

impl Comm {
    pub fn probe(&self, source: u32, tag: u32) -> Result<Status> {
        self.look_blocking("MPI_Probe", source, tag, Protocol::peek_message)
    }

    pub fn iprobe(&self, source: u32, tag: u32) -> Result<Option<Status>> {
        self.look_once(source, tag, Protocol::peek_message)
    }

    pub fn mprobe(&self, source: u32, tag: u32) -> Result<Matched> {
        self.look_blocking("MPI_Mprobe", source, tag, Protocol::take_message)
            .map(|message| self.matched(message))
    }

    pub fn improbe(&self, source: u32, tag: u32) -> Result<Option<Matched>> {
        Ok(self.look_once(source, tag, Protocol::take_message)?.map(|message| self.matched(message)))
    }

    /// As `mprobe`, for a future. Nothing is matched until it is ready.
    pub fn poll_mprobe(&self, source: u32, tag: u32, context: &Context<'_>) -> Poll<Result<Matched>> {
        self.look_or_watch(source, tag, context, Protocol::take_message)
            .map_ok(|message| self.matched(message))
    }

    fn matched(&self, message: Message) -> Matched {
        Matched {
            comm: self.clone(),
            posting: self.posting(0, message.key.source(), message.key.tag()),
            message: Some(message),
        }
    }

    fn look_blocking<T>(&self, call: &'static str, source: u32, tag: u32, look: Look<T>) -> Result<T> {
        let _call = self.traced(call);
        self.check_source(source, tag)?;
        let posting = self.posting(0, source, tag);
        (source == ANY).then(|| self.lane().lock().hear_all_senders(posting.context));
        self.engine().wait_until(&self.wait_for(call, Goal::Probe(posting)), |state| look(state, &posting))
    }

    fn look_once<T>(&self, source: u32, tag: u32, look: Look<T>) -> Result<Option<T>> {
        self.check_source(source, tag)?;
        let (engine, posting, mut has_changed) = (self.engine(), self.posting(0, source, tag), false);
        let found = engine.test_for(1 << self.lane().index, &Goal::Probe(posting), |state| {
            has_changed = state.damage.changes != 0;
            look(state, &posting).map(Ok).or_else(|| Detector::dead_source(state, &posting).map(Err))
        });
        found
            .or_else(|| has_changed.then(|| engine.detector.futile_probe(self.lane(), &posting))?.map(Err))
            .transpose()
    }

    fn look_or_watch<T>(
        &self,
        source: u32,
        tag: u32,
        context: &Context<'_>,
        look: Look<T>,
    ) -> Poll<Result<T>> {
        self.check_source(source, tag)?;
        let (posting, mut state) = (self.posting(0, source, tag), self.lane().lock());
        (source == ANY).then(|| state.hear_all_senders(posting.context));
        if let Some(found) = look(&mut state, &posting) {
            return Poll::Ready(Ok(found));
        }
        state.note_probe(&posting);
        state.requests.watch(context.waker());
        let has_changed = state.damage.changes != 0;
        drop(state);
        match has_changed.then(|| self.engine().detector.check_probe(self.lane(), &posting)) {
            Some(Err(error)) => Poll::Ready(look(&mut self.lane().lock(), &posting).ok_or(error)),
            _ => Poll::Pending,
        }
    }
}

impl Matched {
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    pub fn status(&self) -> Status {
        self.message.as_ref().map_or(Status::EMPTY, Message::status)
    }

    /// Copies the message's first packed bytes, at most [`crate::HEAD_LIMIT`], and says how many. It waits
    /// only for those of a message that was given back while it was still on its way.
    pub fn read_head(&self, out: &mut [u8]) -> usize {
        let Some(message) = &self.message else { return 0 };
        let wait = self.comm.wait_for("a look at a message's head", Goal::Polled);
        self.comm.engine().wait_until(&wait, |state| state.read_head(message, out)).unwrap_or(0)
    }

    pub fn recv(mut self, buffer: &Buffer) -> Outcome {
        let _call = self.comm.traced("MPI_Mrecv");
        let id = self.start(buffer, flag::BLOCKING);
        self.comm.engine().wait_owned("MPI_Mrecv", id)
    }

    /// Starts the receive. The buffer's memory must stay valid until the request is done.
    pub fn irecv(mut self, buffer: &Buffer) -> RequestId {
        self.start(buffer, 0)
    }

    /// Uses the message up without receiving it.
    pub fn discard(mut self) {
        self.message.take().inspect(|message| self.comm.lane().lock().refuse(message, false));
    }

    fn start(&mut self, buffer: &Buffer, flags: u16) -> RequestId {
        let message = self.message.take().expect("a message is received once");
        self.comm.lane().start_matched_receive(&self.posting, message, buffer, flags)
    }
}

impl Drop for Matched {
    fn drop(&mut self) {
        if let Some(message) = self.message.take() {
            self.comm.lane().lock().put_back(self.posting.context, message);
        }
    }
}
