//! Partitioned communication. Each partition of the sender is one message, on a context of the
//! pair's own, with its number as the tag. The receiver may cut the same bytes differently.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use datatype::{Buffer, Elements, Scratch};

use crate::deadlock::Partitions;
use crate::goal::Goal;
use crate::{Class, Comm, Error, Mode, Outcome, RequestId, Result, Status, TAG_LIMIT};

/// The first message gives the sender's number of partitions and the bytes in each. It goes with the first
/// round, or a pair that is freed unused would leave it behind for ever.
const SHAPE_TAG: u32 = TAG_LIMIT;

/// Sends an error to the handler of the program's communicator.
fn blame_owner(channel: &Comm, error: Option<Error>) -> Option<Error> {
    error.map(|error| error.on(channel.members().owner().id))
}

fn check_partition(partition: usize, partitions: usize) -> Result<()> {
    let text = || format!("partition is {}, but the request has {partitions}", partition as isize);
    if partition < partitions { Ok(()) } else { Err(Error::new(Class::Arg, text())) }
}

/// A persistent send whose parts become ready one by one, on any thread.
pub struct PartitionedSend {
    channel: Comm,
    dest: u32,
    data: Elements,
    partitions: usize,
    has_started: AtomicBool,
    round: Mutex<Option<Round>>,
}

struct Round {
    request: RequestId,
    sends: Vec<RequestId>,
    is_ready: Arc<[AtomicBool]>,
}

impl PartitionedSend {
    /// `data` is cut into `partitions` equal parts.
    pub fn new(comm: &Comm, data: Elements, partitions: usize, dest: u32, tag: u32) -> Result<Self> {
        comm.check_destination(dest, tag)?;
        let channel = comm.channel(true, dest, tag)?;
        Ok(Self { channel, dest, data, partitions, has_started: false.into(), round: Mutex::new(None) })
    }

    /// Starts a round, whose request is done once every partition has been made ready and sent.
    pub fn start(&self) -> RequestId {
        let (engine, partitions) = (self.channel.engine(), self.partitions);
        if !self.has_started.swap(true, Ordering::Relaxed) {
            let (shape, each) = (Scratch::bytes(16), self.data.size().checked_div(partitions).unwrap_or(0));
            shape.buffer().unpack(0, bytemuck::bytes_of(&[partitions as u64, each as u64]));
            let sending = self.channel.sending(0, self.dest, SHAPE_TAG);
            engine.detach_with(self.channel.lane().start_send(&sending, &shape.buffer(), 0, None), shape);
        }
        if partitions == 0 {
            return RequestId::SENT;
        }
        let request = self.channel.lane().external(engine.me(), None);
        let is_ready: Arc<[_]> = (0..partitions).map(|_| AtomicBool::new(false)).collect();
        let awaited = Partitions { to: self.channel.posting(0, self.dest, 0), is_ready: is_ready.clone() };
        engine.detector.partitions.lock().unwrap().insert(request, awaited);
        *self.round.lock().unwrap() =
            Some(Round { request, sends: Vec::with_capacity(partitions), is_ready });
        request
    }

    pub fn ready(&self, partition: usize) -> Result<()> {
        check_partition(partition, self.partitions)?;
        let mut current = self.round.lock().unwrap();
        let is_due = |round: &&mut Round| !round.is_ready[partition].load(Ordering::Relaxed);
        let Some(round) = current.as_mut().filter(is_due) else {
            let text = format!("partition {partition} is ready already, or the request has not been started");
            return Err(Error::new(Class::Request, text));
        };
        let count = self.data.count() / self.partitions;
        let part = self.data.slice(partition * count, count).buffer();
        round.sends.push(self.channel.isend(&part, self.dest, partition as u32, Mode::Standard)?);
        round.is_ready[partition].store(true, Ordering::Relaxed);
        if let Some(round) = current.take_if(|round| round.sends.len() == self.partitions) {
            self.finish(round);
        }
        Ok(())
    }

    /// Has a round's request completed once the sends that it has started are done.
    fn finish(&self, Round { request, sends, .. }: Round) {
        let (engine, channel) = (self.channel.engine(), self.channel.clone());
        engine.detector.partitions.lock().unwrap().remove(&request);
        engine.spawn_for(request, async move {
            let error = channel.engine().join_all(sends).await.error;
            Outcome { error: blame_owner(&channel, error), ..Outcome::EMPTY }
        });
    }
}

impl Drop for PartitionedSend {
    fn drop(&mut self) {
        if let Some(round) = self.round.get_mut().unwrap().take() {
            self.finish(round);
        }
    }
}

/// A persistent receive whose parts can be used as they arrive.
pub struct PartitionedReceive(Arc<Mutex<Receiving>>);

struct Receiving {
    channel: Comm,
    source: u32,
    tag: u32,
    into: Elements,
    partitions: usize,
    shape: Scratch,
    awaited_shape: Option<RequestId>,
    /// The bytes in each of the sender's partitions, once this round's receives are posted.
    piece_len: Option<usize>,
    /// A receive for each of those, with room if it ends inside one of this side's elements.
    pieces: Vec<Option<(RequestId, Option<Scratch>)>>,
    error: Option<Error>,
}

impl Receiving {
    /// Posts this round's receives as soon as the sender's shape is known.
    fn post(&mut self, context: Option<&Context<'_>>) -> Poll<usize> {
        if let Some(len) = self.piece_len {
            return Poll::Ready(len);
        }
        if let Some(id) = self.awaited_shape {
            self.error = ready!(self.outcome(id, context)).error;
            self.awaited_shape = None;
        }
        let mut shape = [0u64; 2];
        if self.error.is_none() {
            self.shape.buffer().pack(0, bytemuck::bytes_of_mut(&mut shape));
        }
        let (pieces, len, size) = (shape[0] as usize, shape[1] as usize, self.into.datatype().size());
        // The standard wants equal sizes, but programs written for MPICH get away with room to spare.
        let room = self.into.size();
        if self.error.is_none()
            && (pieces * len > room || (pieces * len < room && self.channel.engine().is_checking()))
        {
            let text = format!("the partitioned send has {} bytes, and its receive {room}", pieces * len);
            let class = if pieces * len > room { Class::Truncate } else { Class::Count };
            self.error = Some(Error::new(class, text));
        }
        let post = |piece: usize| {
            let scratch =
                (self.error.is_some() || !len.is_multiple_of(size.max(1))).then(|| Scratch::bytes(len));
            let count = len.checked_div(size).unwrap_or(0);
            let buffer: Buffer = scratch
                .as_ref()
                .map_or_else(|| self.into.slice(piece * count, count).buffer(), Scratch::buffer);
            self.channel.irecv(&buffer, self.source, piece as u32).ok().map(|id| (id, scratch))
        };
        self.pieces = (0..pieces).map(post).collect();
        Poll::Ready(*self.piece_len.insert(len))
    }

    fn outcome(&self, id: RequestId, context: Option<&Context<'_>>) -> Poll<Outcome> {
        match context {
            Some(context) => self.channel.engine().poll_request(id, context),
            None => self.channel.engine().take(id).map_or(Poll::Pending, Poll::Ready),
        }
    }

    fn harvest(&mut self, piece: usize, len: usize, context: Option<&Context<'_>>) -> Poll<()> {
        if let Some(Some((id, _))) = self.pieces.get(piece) {
            let failure = ready!(self.outcome(*id, context)).error;
            self.error = self.error.take().or(failure);
            if let (Some((_, Some(scratch))), None) = (self.pieces[piece].take(), &self.error) {
                self.into.buffer().unpack(piece * len, &scratch.buffer().to_vec());
            }
        }
        Poll::Ready(())
    }
}

impl PartitionedReceive {
    pub fn new(comm: &Comm, into: Elements, partitions: usize, source: u32, tag: u32) -> Result<Self> {
        // Wildcards are not allowed here.
        comm.check_destination(source, tag)?;
        let (channel, shape) = (comm.channel(false, source, tag)?, Scratch::bytes(16));
        let awaited_shape = Some(channel.irecv(&shape.buffer(), source, SHAPE_TAG)?);
        let (piece_len, pieces, error) = (None, Vec::new(), None);
        let receiving = Receiving {
            channel,
            source,
            tag,
            into,
            partitions,
            shape,
            awaited_shape,
            piece_len,
            pieces,
            error,
        };
        Ok(Self(Arc::new(Mutex::new(receiving))))
    }

    pub fn start(&self) -> RequestId {
        let (shared, mut next) = (self.0.clone(), 0);
        let mut this = self.0.lock().unwrap();
        this.piece_len = None;
        let channel = this.channel.clone();
        drop(this);
        channel.start_task(poll_fn(move |context| {
            let mut this = shared.lock().unwrap();
            let len = ready!(this.post(Some(context)));
            while next < this.pieces.len() {
                ready!(this.harvest(next, len, Some(context)));
                next += 1;
            }
            let len = this.into.size().min(this.pieces.len() * len);
            let status = Status { source: this.source, tag: this.tag, len, cancelled: false };
            Poll::Ready(Outcome { status, error: blame_owner(&this.channel, this.error.clone()) })
        }))
    }

    /// Whether a partition of the round that is active has arrived. If not yet, it makes progress.
    pub fn arrived(&self, partition: usize) -> Result<bool> {
        if self.has_arrived(partition)? {
            return Ok(true);
        }
        let channel = self.0.lock().unwrap().channel.clone();
        channel.engine().test_for(1 << channel.lane().index, &Goal::Polled, |_| None::<()>);
        self.has_arrived(partition)
    }

    fn has_arrived(&self, partition: usize) -> Result<bool> {
        let mut this = self.0.lock().unwrap();
        check_partition(partition, this.partitions)?;
        let Poll::Ready(len) = this.post(None) else { return Ok(false) };
        let (ours, theirs) = (this.partitions, this.pieces.len());
        // The lengths of a partition and of a piece. Empty ones lie in proportion.
        let (each, piece) = if len == 0 { (theirs, ours) } else { (this.into.size() / ours, len) };
        let mut pieces = partition * each / piece..((partition + 1) * each).div_ceil(piece).min(theirs);
        let arrived = pieces.all(|piece| this.harvest(piece, len, None).is_ready());
        blame_owner(&this.channel, this.error.clone()).map_or(Ok(arrived), Err)
    }
}

impl Drop for Receiving {
    fn drop(&mut self) {
        if let Some(id) = self.awaited_shape {
            self.channel.engine().cancel(id);
            self.channel.engine().detach_with(id, std::mem::replace(&mut self.shape, Scratch::bytes(0)));
        }
    }
}
