//! The origin's side of a window that is reached by requests.

use std::sync::atomic::Ordering::Relaxed;

use datatype::{Buffer, Operator, Scratch};
use engine::{Class, Error, Mode, Outcome, RequestId, Result, TAG_LIMIT};

use crate::attached::unattached;
use crate::batch::Batch;
use crate::bookkeeping::{Outstanding, Transfer};
use crate::request::{self, FIRST_FREE_TAG, INLINE_LIMIT, Kind, REQUEST, Request};
use crate::window::{Part, Window};
use crate::{Access, Target};

/// Past this many requests with no flush, an origin waits for its target, so that memory stays flat.
const UNFLUSHED_LIMIT: usize = 4096;

impl Transfer {
    /// A target that refuses an operation sends an empty reply.
    fn judge(self, rank: u32, outcome: Outcome) -> Option<Error> {
        outcome.error.or_else(|| (self.is_reply && outcome.status.len == 0).then(|| unattached(rank)))
    }
}

/// A question whose answer is on its way.
pub(crate) struct Answer {
    rank: u32,
    receive: RequestId,
    byte: Scratch,
}

impl Window {
    fn new_request(&self, kind: Kind) -> Request {
        Request::new(kind, FIRST_FREE_TAG + self.next_tag.fetch_add(2, Relaxed) % (TAG_LIMIT / 2 + 1))
    }

    /// Does what must come before a request for an access.
    pub(crate) fn prepare(&self, call: &'static str, rank: u32) -> Result<&Part> {
        let part = self.part(rank)?;
        self.check_present(part, rank)?;
        self.take_promised_lock(call, rank)?;
        if part.outstanding.lock().unwrap().unconfirmed >= UNFLUSHED_LIMIT {
            self.complete(call, rank..rank + 1, true)?;
        }
        Ok(part)
    }

    pub(crate) fn send_batch(&self, call: &'static str, rank: u32, batch: &Batch) -> Result<()> {
        let (comm, part, records) = (self.comm(), self.prepare(call, rank)?, &batch.records[..]);
        let head = Request { data: records.len(), ..self.new_request(Kind::Batch) };
        let mut outstanding = part.outstanding.lock().unwrap();
        if !batch.results.is_empty() {
            // SAFETY: the results are lent until the epoch ends, which waits for this receive.
            let results = unsafe { Buffer::from_spans(batch.results.iter().copied()) };
            let id = comm.irecv(&results, rank, head.tag + 1)?;
            outstanding.transfers.push_back(Transfer { id, is_reply: true });
        }
        outstanding.unconfirmed += records.len().div_ceil(INLINE_LIMIT);
        outstanding.needs_confirming |= batch.results.is_empty();
        if head.is_inline() {
            return request::post_bytes(comm, &[&head.encode(), records].concat(), rank, REQUEST);
        }
        request::post_bytes(comm, &head.encode(), rank, REQUEST)?;
        request::post_bytes(comm, records, rank, head.tag)
    }

    #[inline(never)]
    pub(crate) fn send_access(
        &self,
        call: &'static str,
        access: Access<'_>,
        target: &Target<'_>,
        address: usize,
        requested: bool,
    ) -> Result<RequestId> {
        let (comm, rank) = (self.comm(), target.rank);
        let part = self.prepare(call, rank)?;
        let (kind, operator) = match access {
            Access::Put(_) => (Kind::Put, Operator::Replace),
            Access::Get(_) => (Kind::Get, Operator::NoOp),
            Access::Accumulate { operator, result: None, .. } => (Kind::Accumulate, operator),
            Access::Accumulate { operator, .. } => (Kind::GetAccumulate, operator),
            Access::CompareAndSwap { .. } => (Kind::CompareAndSwap, Operator::Replace),
        };
        let (mut description, data) = (Vec::new(), access.data().cloned().unwrap_or_default());
        target.datatype.encode(&mut description);
        if let Access::CompareAndSwap { compare, .. } = access {
            description.extend(compare.to_vec());
        }
        let (count, lens) = (target.count, (description.len(), data.len()));
        let head =
            Request { operator, address, count, description: lens.0, data: lens.1, ..self.new_request(kind) };

        let mut outstanding = part.outstanding.lock().unwrap();
        let reply = access.result().map(|into| comm.irecv(into, rank, head.tag + 1)).transpose()?;
        let mut transfers = Vec::from_iter(reply.map(|id| Transfer { id, is_reply: true }));
        if head.is_inline() {
            request::post_bytes(comm, &[head.encode(), description, data.to_vec()].concat(), rank, REQUEST)?;
        } else {
            request::post_bytes(comm, &head.encode(), rank, REQUEST)?;
            request::post_bytes(comm, &description, rank, head.tag)?;
            transfers
                .push(Transfer { id: comm.isend(&data, rank, head.tag, Mode::Standard)?, is_reply: false });
        }
        outstanding.unconfirmed += 1;
        outstanding.needs_confirming |= access.result().is_none();
        Ok(self.track(&mut outstanding, rank, transfers, requested))
    }

    /// Leaves an operation's transfers for a flush to wait for, and gives its request.
    pub(crate) fn track(
        &self,
        outstanding: &mut Outstanding,
        rank: u32,
        transfers: Vec<Transfer>,
        requested: bool,
    ) -> RequestId {
        let (comm, engine) = (self.comm(), self.comm().engine());
        if !requested || transfers.is_empty() {
            outstanding.transfers.extend(transfers);
            return RequestId::SENT;
        }
        // Both the user and a flush may wait for it.
        let (users, owner, window) = (comm.external_for_task(), engine.clone(), comm.id());
        let id = comm.start_task(async move {
            let mut error = None;
            for transfer in transfers {
                error = error.or(transfer.judge(rank, owner.completion(transfer.id).await));
            }
            let outcome = Outcome { error: error.map(|error| error.on(window)), ..Outcome::EMPTY };
            owner.complete(users, outcome.clone());
            outcome
        });
        outstanding.transfers.push_back(Transfer { id, is_reply: false });
        users
    }

    /// Sends a request that the target answers once it has served all those before.
    pub(crate) fn ask(&self, rank: u32, kind: Kind) -> Result<Answer> {
        let (request, byte) = (self.new_request(kind), Scratch::bytes(1));
        let receive = self.comm().irecv(&byte.buffer(), rank, request.tag + 1)?;
        request::post_bytes(self.comm(), &request.encode(), rank, REQUEST)?;
        Ok(Answer { rank, receive, byte })
    }

    pub(crate) fn hear(&self, call: &'static str, Answer { rank, receive, byte }: Answer) -> Result<()> {
        self.conclude(rank, self.comm().engine().wait_owned(call, receive).error)?;
        if byte.buffer().to_vec() == [1] { Ok(()) } else { Err(unattached(rank)) }
    }

    pub(crate) fn conclude(&self, rank: u32, error: Option<Error>) -> Result<()> {
        match error {
            Some(error) if matches!(error.class(), Class::ProcFinalized | Class::ProcFailed) => {
                Err(self.home.gone(rank))
            }
            error => error.map_or(Ok(()), Err),
        }
    }

    /// Waits until the origin's buffers are free and, with `remotely`, the targets have done all.
    pub(crate) fn complete(
        &self,
        call: &'static str,
        ranks: std::ops::Range<u32>,
        remotely: bool,
    ) -> Result<()> {
        let engine = self.comm().engine();
        // The locks are kept, so that another thread's flush cannot return before this one.
        let mut busy = Vec::new();
        for rank in ranks {
            let mut outstanding = self.parts[rank as usize].outstanding.lock().unwrap();
            if outstanding.unconfirmed > 0 {
                let confirms = remotely && std::mem::take(&mut outstanding.needs_confirming);
                busy.push((rank, confirms.then(|| self.ask(rank, Kind::Flush)).transpose()?, outstanding));
            }
        }
        let mut result = Ok(());
        for (rank, answer, mut outstanding) in busy {
            for transfer in outstanding.transfers.drain(..) {
                let error = transfer.judge(rank, engine.wait_owned(call, transfer.id));
                result = result.and(self.conclude(rank, error));
            }
            result = result.and(answer.map_or(Ok(()), |answer| self.hear(call, answer)));
            outstanding.unconfirmed *= usize::from(outstanding.needs_confirming);
        }
        result
    }

    /// Sends a request that has no answer.
    pub(crate) fn tell(&self, rank: u32, kind: Kind) -> Result<()> {
        request::post_bytes(self.comm(), &self.new_request(kind).encode(), rank, REQUEST)
    }

    pub(crate) fn tell_own_server(&self, kind: Kind) {
        if self.server.lock().unwrap().is_some() {
            let _ = self.tell(self.comm().rank(), kind);
        }
    }

    pub(crate) fn stop_server(&self, call: &'static str) {
        self.tell_own_server(Kind::Stop);
        let server = self.server.lock().unwrap().take();
        server.map(|server| self.comm().engine().wait_owned(call, server));
    }
}
