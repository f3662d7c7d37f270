//! Looking at a message before receiving it.

use std::task::Context;

use crate::diagnosis::deadlock::Detector;
use crate::protocol::{MessageId, Probed, Protocol};
use crate::wildcards::{Attempt, Look};
use crate::{comm::Comm, goal::*, lane::*, matching::Key, prelude::*, progress::Progress, request::*};

impl Comm {
    pub fn probe(&self, source: u32, tag: u32) -> Result<Status> {
        self.check_source(source, tag)?;
        self.look_blocking("MPI_Probe", &self.posting(0, source, tag), Protocol::peek_message)
    }

    pub fn iprobe(&self, source: u32, tag: u32) -> Result<Option<Status>> {
        self.look_once(source, tag, Protocol::peek_message)
    }

    /// Does all of a probe that finds nothing, if there is nothing else to do either.
    #[inline(always)]
    pub fn pass_idle_probe(&self, source: u32, tag: u32) -> bool {
        let (context, key) = (self.id().context, Key::new(source, tag));
        self.check_source(source, tag).is_ok()
            && self.engine().pass_idle_test(
                self.lane(),
                #[inline(always)]
                |state| state.has_none_for(context, key),
            )
    }

    /// Takes a message out of matching, so that it can only be received by its id.
    #[inline]
    pub fn match_message(&self, source: u32, tag: u32) -> Result<Probed> {
        self.match_message_in("MPI_Mprobe", source, tag)
    }

    #[inline]
    pub(crate) fn match_message_in(&self, call: &'static str, source: u32, tag: u32) -> Result<Probed> {
        self.check_source(source, tag)?;
        let posting = self.posting(0, source, tag);
        let pacing = Some(&self.engine().pacing);
        let quick = if self.engine().is_watched() { None } else { self.lane().try_match(&posting, pacing) };
        quick.map_or_else(|| self.look_blocking(call, &posting, Protocol::match_message), Ok)
    }

    pub fn try_match_message(&self, source: u32, tag: u32) -> Result<Option<Probed>> {
        self.look_once(source, tag, Protocol::match_message)
    }

    pub fn mprobe(&self, source: u32, tag: u32) -> Result<Matched> {
        self.match_message(source, tag).map(|probed| self.matched(probed))
    }

    pub fn improbe(&self, source: u32, tag: u32) -> Result<Option<Matched>> {
        Ok(self.try_match_message(source, tag)?.map(|probed| self.matched(probed)))
    }

    /// As `mprobe`, for a future. Nothing is matched until it is ready.
    pub fn poll_mprobe(&self, source: u32, tag: u32, context: &Context<'_>) -> Poll<Result<Matched>> {
        self.check_source(source, tag)?;
        let (posting, mut state) = (self.posting(0, source, tag), self.lane().lock());
        (source == ANY).then(|| state.hear_all_senders(posting.context));
        if let Some(probed) = state.match_message(&posting) {
            return Poll::Ready(Ok(self.matched(probed)));
        }
        state.note_probe(&posting);
        state.requests.watch(context.waker());
        let has_changed = state.damage.changes != 0;
        drop(state);
        let verdict = has_changed.then(|| self.engine().detector.check_probe(self.lane(), &posting));
        let Some(Err(error)) = verdict else { return Poll::Pending };
        Poll::Ready(self.lane().lock().match_message(&posting).map(|it| self.matched(it)).ok_or(error))
    }

    fn matched(&self, Probed { id, status }: Probed) -> Matched {
        Matched { comm: self.clone(), id: Some(id), status }
    }

    #[inline(never)]
    fn look_blocking<T>(&self, call: &'static str, posting: &Posting, look: Look<T>) -> Result<T> {
        let _call = self.traced(call);
        (posting.peer == ANY).then(|| self.lane().lock().hear_all_senders(posting.context));
        let (engine, wait) = (self.engine(), self.wait_for(call, Goal::Probe(*posting)));
        if engine.is_checking() {
            let found = self.look_checked(posting, look, |it| {
                engine.wait_until(&wait, |state| it(state).then_some(()))
            })?;
            return Ok(found.expect("the wait has ended with a message"));
        }
        engine.wait_until(&wait, |state| look(state, posting))
    }

    fn look_once<T>(&self, source: u32, tag: u32, look: Look<T>) -> Result<Option<T>> {
        if self.pass_idle_probe(source, tag) {
            return Ok(None);
        }
        self.check_source(source, tag)?;
        let posting = self.posting(0, source, tag);
        if self.engine().is_checking() {
            let attempt =
                |it: &mut Attempt<'_>| self.test_probe(&posting, |state| it(state).then_some(())).map(drop);
            return self.look_checked(&posting, look, attempt);
        }
        self.test_probe(&posting, |state| look(state, &posting))
    }

    #[inline(always)]
    fn test_probe<T>(
        &self,
        posting: &Posting,
        mut look: impl FnMut(&mut Protocol) -> Option<T>,
    ) -> Result<Option<T>> {
        let (engine, mut has_changed) = (self.engine(), false);
        let found = engine.test_for(1 << self.lane().index, &Goal::Probe(*posting), |state| {
            has_changed = state.damage.changes != 0;
            look(state).map(Ok).or_else(|| Detector::dead_source(state, posting).map(Err))
        });
        let futile = || has_changed.then(|| engine.detector.futile_probe(self.lane(), posting))?.map(Err);
        found.or_else(futile).transpose()
    }
}

/// Messages that a probe has matched. Each call gives `None` if the id names none.
impl Progress {
    pub(crate) fn lane_of_message(&self, id: MessageId) -> &Lane {
        self.lanes.get(id.0 as usize % LANES)
    }

    pub fn comm_of_matched(&self, id: MessageId) -> Option<CommId> {
        let state = self.lane_of_message(id).lock();
        state.matched.get(&id).map(|(posting, _)| state.comm_id(posting.context))
    }

    /// Copies the message's first packed bytes, at most [`crate::HEAD_LIMIT`], and gives a status that counts them.
    pub fn peek_matched(&self, id: MessageId, out: &mut [u8]) -> Option<Status> {
        self.look_at_matched(id, out).map(|(_, status, len)| Status { len, ..status })
    }

    /// The same, with the communicator and the whole message's status before the count. It waits only for the
    /// bytes of a message that was given back while it was still on its way.
    pub(crate) fn look_at_matched(&self, id: MessageId, out: &mut [u8]) -> Option<(CommId, Status, usize)> {
        let lanes = 1 << self.lane_of_message(id).index;
        let read = |state: &mut LaneState| {
            let Some((posting, message)) = state.matched.get(&id) else { return Some(None) };
            state
                .read_head(message, out)
                .map(|len| Some((state.comm_id(posting.context), message.status(), len)))
        };
        self.wait_until(&Wait { call: "a look at a message's head", lanes, goal: Goal::Polled }, read).ok()?
    }

    #[inline]
    pub fn receive_matched(&self, id: MessageId, buffer: &Buffer) -> Option<Outcome> {
        let lane = self.lane_of_message(id);
        let plain = lane.lock_to_start().receive_matched(id, buffer);
        let in_request =
            || Some(self.wait_owned("MPI_Mrecv", lane.start_matched(id, buffer, flag::BLOCKING)?));
        plain.map(|status| Ok(status).into()).or_else(in_request)
    }

    /// The buffer's memory must stay valid until the request is done.
    pub fn start_matched(&self, id: MessageId, buffer: &Buffer) -> Option<RequestId> {
        self.lane_of_message(id).start_matched(id, buffer, 0)
    }

    pub(crate) fn discard_matched(&self, id: MessageId) {
        let mut state = self.lane_of_message(id).lock();
        state.matched.remove(&id).inspect(|(_, it)| state.refuse(it, false));
    }

    pub(crate) fn put_back_matched(&self, id: MessageId) {
        let mut state = self.lane_of_message(id).lock();
        state.matched.remove(&id).into_iter().for_each(|(posting, it)| state.put_back(posting.context, it));
    }
}

/// Owns a message that a probe has matched. Dropping it puts the message back.
pub struct Matched {
    comm: Comm,
    /// `None` once the message is taken, since the id may then come to name another.
    pub(crate) id: Option<MessageId>,
    status: Status,
}

impl Matched {
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    pub fn status(&self) -> Status {
        self.status
    }

    /// As [`Progress::peek_matched`], and says how many bytes it has read.
    pub fn read_head(&self, out: &mut [u8]) -> usize {
        self.id.and_then(|id| self.comm.engine().peek_matched(id, out)).map_or(0, |status| status.len)
    }

    pub fn recv(mut self, buffer: &Buffer) -> Outcome {
        let (_call, engine) = (self.comm.traced("MPI_Mrecv"), self.comm.engine());
        self.id.take().and_then(|id| engine.receive_matched(id, buffer)).expect("a message is received once")
    }

    /// Starts the receive. The buffer's memory must stay valid until the request is done.
    pub fn irecv(mut self, buffer: &Buffer) -> RequestId {
        let engine = self.comm.engine();
        self.id.take().and_then(|id| engine.start_matched(id, buffer)).expect("a message is received once")
    }

    /// Uses the message up without receiving it.
    pub fn discard(mut self) {
        self.id.take().inspect(|&id| self.comm.engine().discard_matched(id));
    }
}

impl Drop for Matched {
    fn drop(&mut self) {
        self.id.inspect(|&id| self.comm.engine().put_back_matched(id));
    }
}
