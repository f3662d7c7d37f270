//! Looking at a message before receiving it.

use std::task::{Context, Poll};

use datatype::Buffer;

use crate::protocol::slots::flag;
use crate::protocol::{Core, Message, Posting};
use crate::wait::{Goal, Wait};
use crate::{Comm, Outcome, RequestId, Result, Status};

/// A message that is matched, and so can only be received through this. Dropping it puts it back.
pub struct Matched {
    comm: Comm,
    posting: Posting,
    message: Option<Message>,
}

type Look<T> = fn(&mut Core, &Posting) -> Option<T>;

impl Comm {
    pub fn probe(&self, source: u32, tag: u32) -> Result<Status> {
        self.look_blocking("MPI_Probe", source, tag, Core::peek_message)
    }

    pub fn iprobe(&self, source: u32, tag: u32) -> Result<Option<Status>> {
        self.look_once(source, tag, Core::peek_message)
    }

    /// As `probe`, for a future.
    pub fn poll_probe(&self, source: u32, tag: u32, context: &Context<'_>) -> Poll<Result<Status>> {
        self.look_or_watch(source, tag, context, Core::peek_message)
    }

    pub fn mprobe(&self, source: u32, tag: u32) -> Result<Matched> {
        self.look_blocking("MPI_Mprobe", source, tag, Core::hand_out_message)
            .map(|message| self.matched(message))
    }

    pub fn improbe(&self, source: u32, tag: u32) -> Result<Option<Matched>> {
        Ok(self.look_once(source, tag, Core::hand_out_message)?.map(|message| self.matched(message)))
    }

    /// As `mprobe`, for a future. Nothing is matched until it is ready.
    pub fn poll_mprobe(&self, source: u32, tag: u32, context: &Context<'_>) -> Poll<Result<Matched>> {
        self.look_or_watch(source, tag, context, Core::hand_out_message)
            .map_ok(|message| self.matched(message))
    }

    fn matched(&self, message: Message) -> Matched {
        Matched {
            comm: self.clone(),
            posting: self.posting(0, message.source, message.tag),
            message: Some(message),
        }
    }

    fn look_blocking<T>(&self, call: &'static str, source: u32, tag: u32, look: Look<T>) -> Result<T> {
        let _call = self.traced(call);
        self.check_source(source, tag)?;
        let posting = self.posting(0, source, tag);
        self.engine().wait_until(&Wait { call, goal: Goal::Probe(posting) }, |core| look(core, &posting))
    }

    fn look_once<T>(&self, source: u32, tag: u32, look: Look<T>) -> Result<Option<T>> {
        self.check_source(source, tag)?;
        let (engine, posting) = (self.engine(), self.posting(0, source, tag));
        let found = engine.test_for(|core| {
            let failure = |core: &mut Core| {
                core.dead_source(&posting).or_else(|| engine.review_test(core, &Goal::Probe(posting)))
            };
            look(core, &posting).map(Ok).or_else(|| failure(core).map(Err))
        });
        found.transpose()
    }

    fn look_or_watch<T>(
        &self,
        source: u32,
        tag: u32,
        context: &Context<'_>,
        look: Look<T>,
    ) -> Poll<Result<T>> {
        self.check_source(source, tag)?;
        let (engine, posting) = (self.engine(), self.posting(0, source, tag));
        let mut core = engine.lock();
        if let Some(found) = look(&mut core, &posting) {
            return Poll::Ready(Ok(found));
        }
        engine.check_probe(&core, &posting)?;
        core.note_probe(&posting);
        core.slots.watch(context.waker());
        Poll::Pending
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
        let wait = Wait { call: "a look at a message's head", goal: Goal::Drained };
        let read = |core: &mut Core| message.has_head().then(|| core.read_head(message, out));
        self.comm.engine().wait_until(&wait, read).unwrap_or(0)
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
        self.message.take().inspect(|message| self.comm.engine().lock().refuse(message));
    }

    fn start(&mut self, buffer: &Buffer, flags: u8) -> RequestId {
        let message = self.message.take().expect("a message is received once");
        self.comm.engine().lock().start_matched_receive(&self.posting, message, buffer, flags)
    }
}

impl Drop for Matched {
    fn drop(&mut self) {
        if let Some(message) = self.message.take() {
            self.comm.engine().lock().put_back(self.posting.context, message);
        }
    }
}
