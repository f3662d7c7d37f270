//! Partitioned communication. Each partition of the sender is one message, on a context of the
//! pair's own, with its number as the tag. The receiver may cut the same bytes differently.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::task::Poll;

use datatype::{Buffer, Elements, Scratch};

use crate::diagnosis::deadlock::Partitions;
use crate::goal::Goal;
use crate::{Class, Comm, Error, Mode, Outcome, RequestId, Result, Status, TAG_LIMIT};

/// The first message gives the sender's number of partitions and the bytes in each. It goes with the first
/// round, or a pair that is freed unused would leave it behind for ever.
const SHAPE_TAG: u32 = TAG_LIMIT;

/// Sends an error to the handler of the program's communicator.
fn blame_owner(channel: &Comm, error: Option<Error>) -> Option<Error> {
    error.map(|error| error.on(channel.members().owner().id))
}

fn check_partition(partition: usize, count: usize) -> Result<()> {
    ensure!(partition < count, Arg, "partition is {}, but the request has {count}", partition as isize);
    Ok(())
}

/// One end of a pair: its data, cut into equal parts, and the rank at the other end.
struct End {
    channel: Comm,
    other: u32,
    data: Elements,
    partitions: usize,
}

/// A persistent send whose parts become ready one by one, on any thread.
pub struct PartitionedSend {
    end: End,
    first_start: Once,
    round: Mutex<Option<Round>>,
}

struct Round {
    channel: Comm,
    request: RequestId,
    sends: Vec<RequestId>,
    is_ready: Arc<[AtomicBool]>,
}

/// Has the round's request completed once the sends that it has started are done.
impl Drop for Round {
    fn drop(&mut self) {
        let (channel, sends) = (self.channel.clone(), std::mem::take(&mut self.sends));
        channel.engine().detector.partitions.lock().unwrap().remove(&self.request);
        self.channel.engine().spawn_for(self.request, async move {
            let error = channel.engine().join_all(sends).await.error;
            Outcome { error: blame_owner(&channel, error), ..Outcome::EMPTY }
        });
    }
}

impl PartitionedSend {
    /// `data` is cut into `partitions` equal parts.
    pub fn new(comm: &Comm, data: Elements, partitions: usize, dest: u32, tag: u32) -> Result<Self> {
        let end = End { channel: comm.channel(true, dest, tag)?, other: dest, data, partitions };
        Ok(Self { end, first_start: Once::new(), round: Mutex::default() })
    }

    /// Starts a round, whose request is done once every partition has been made ready and sent.
    pub fn start(&self) -> RequestId {
        let End { ref channel, other, ref data, partitions } = self.end;
        self.first_start.call_once(|| {
            let (shape, each) = (Scratch::bytes(16), data.size().checked_div(partitions).unwrap_or(0));
            shape.buffer().unpack(0, bytemuck::bytes_of(&[partitions as u64, each as u64]));
            let id =
                channel.lane().start_send(channel.sending(0, other, SHAPE_TAG, 0), &shape.buffer(), None);
            channel.engine().detach_with(id, shape);
        });
        if partitions == 0 {
            return RequestId::SENT;
        }
        let request = channel.lane().external(channel.engine().me(), None);
        let is_ready: Arc<[_]> = (0..partitions).map(|_| AtomicBool::new(false)).collect();
        let awaited = Partitions { to: channel.posting(0, other, 0), is_ready: is_ready.clone() };
        channel.engine().detector.partitions.lock().unwrap().insert(request, awaited);
        let sends = Vec::with_capacity(partitions);
        *self.round.lock().unwrap() = Some(Round { channel: channel.clone(), request, sends, is_ready });
        request
    }

    pub fn ready(&self, partition: usize) -> Result<()> {
        let End { ref channel, other, ref data, partitions } = self.end;
        check_partition(partition, partitions)?;
        let mut current = self.round.lock().unwrap();
        let round = current.as_mut().filter(|round| !round.is_ready[partition].load(Ordering::Relaxed));
        let round = round.ok_or_else(|| {
            error!(Request, "partition {partition} is ready already, or the request has not been started")
        })?;
        let count = data.count() / partitions;
        let part = data.slice(partition * count, count).buffer();
        round.sends.push(channel.isend(&part, other, partition as u32, Mode::Standard)?);
        round.is_ready[partition].store(true, Ordering::Relaxed);
        current.take_if(|round| round.sends.len() == partitions);
        Ok(())
    }
}

/// A persistent receive whose parts can be used as they arrive.
pub struct PartitionedReceive(Arc<Receiving>);

struct Receiving {
    end: End,
    tag: u32,
    shape: OnceLock<[usize; 2]>,
    /// Once this round's receives are posted.
    round: Mutex<Option<Pieces>>,
    request: AtomicU32,
}

/// A receive for each of the sender's partitions, which have `len` bytes.
#[derive(Default)]
struct Pieces {
    receives: Vec<RequestId>,
    harvested: usize,
    len: usize,
    error: Option<Error>,
}

impl Pieces {
    /// A receive whose outcome has been taken leaves one that is always done in its place.
    fn harvest(&mut self, piece: usize, take: impl FnOnce(RequestId) -> Poll<Outcome>) -> Poll<()> {
        take(self.receives[piece]).map(|outcome| {
            self.harvested += usize::from(self.receives[piece] != RequestId::SENT);
            (self.receives[piece], self.error) = (RequestId::SENT, self.error.take().or(outcome.error));
        })
    }
}

impl Receiving {
    async fn post(&self) -> Result<Pieces> {
        let End { ref channel, other, ref data, .. } = self.end;
        if self.shape.get().is_none() {
            let (scratch, mut shape) = (Scratch::bytes(16), [0u64; 2]);
            let receive = channel.irecv(&scratch.buffer(), other, SHAPE_TAG)?;
            let len = channel.engine().completion(receive).await.into_result()?.len;
            scratch.buffer().pack(0, &mut bytemuck::bytes_of_mut(&mut shape)[..len]);
            self.shape.get_or_init(|| shape.map(|it| it as usize));
        }
        let [pieces, len] = *self.shape.wait();
        // The standard wants equal sizes, but programs written for MPICH get away with room to spare.
        let (sent, room) = (pieces * len, data.size());
        let class = if sent > room { Class::Truncate } else { Class::Count };
        let error = (sent > room || (sent < room && channel.engine().is_checking())).then(|| {
            Error::new(class, format!("the partitioned send has {sent} bytes, and its receive {room}"))
        });
        let part = |at| error.is_none().then(|| data.buffer().part(at * len..(at + 1) * len));
        let post = |at| channel.irecv(&part(at).unwrap_or_else(Buffer::empty), other, at as u32);
        Ok(Pieces { receives: (0..pieces).map(post).collect::<Result<_>>()?, harvested: 0, len, error })
    }

    async fn run(self: Arc<Self>) -> Outcome {
        let End { ref channel, other, ref data, .. } = self.end;
        let pieces =
            self.post().await.unwrap_or_else(|error| Pieces { error: Some(error), ..Pieces::default() });
        let (count, len) = (pieces.receives.len(), data.size().min(pieces.receives.len() * pieces.len));
        *self.round.lock().unwrap() = Some(pieces);
        for piece in 0..count {
            poll_fn(|context| {
                let take = |id| channel.engine().poll_request(id, context);
                self.round.lock().unwrap().get_or_insert_default().harvest(piece, take)
            })
            .await;
        }
        let error = self.round.lock().unwrap().get_or_insert_default().error.clone();
        let status = Status { source: other, tag: self.tag, len, cancelled: false };
        Outcome { status, error: blame_owner(channel, error) }
    }
}

impl PartitionedReceive {
    pub fn new(comm: &Comm, data: Elements, partitions: usize, source: u32, tag: u32) -> Result<Self> {
        let end = End { channel: comm.channel(false, source, tag)?, other: source, data, partitions };
        Ok(Self(Arc::new(Receiving {
            end,
            tag,
            shape: OnceLock::new(),
            round: Mutex::default(),
            request: 0.into(),
        })))
    }

    pub fn start(&self) -> RequestId {
        *self.0.round.lock().unwrap() = None;
        let request = self.0.end.channel.start_task(self.0.clone().run());
        self.0.request.store(request.0, Ordering::Relaxed);
        request
    }

    /// Whether a partition of the round that is active has arrived. If not yet, it makes progress.
    pub fn arrived(&self, partition: usize) -> Result<bool> {
        let End { ref channel, partitions, .. } = self.0.end;
        check_partition(partition, partitions)?;
        if !self.has_arrived(partition)? {
            channel.engine().test_for(1 << channel.lane().index, &Goal::Polled, |_| None::<()>);
        }
        let has_arrived = self.has_arrived(partition)?;
        // Programs expect the next test to succeed once all have arrived, though another thread may run the round.
        if self.0.round.lock().unwrap().as_ref().is_some_and(|it| it.harvested == it.receives.len()) {
            let request = RequestId(self.0.request.load(Ordering::Relaxed));
            channel.engine().await_all("MPI_Parrived", &&[request][..]);
        }
        Ok(has_arrived)
    }

    fn has_arrived(&self, partition: usize) -> Result<bool> {
        let End { ref channel, ref data, partitions: ours, .. } = self.0.end;
        let Some(round) = &mut *self.0.round.lock().unwrap() else { return Ok(false) };
        let theirs = round.receives.len();
        // The lengths of a partition and of a piece. Empty ones lie in proportion.
        let (each, piece) = if round.len == 0 { (theirs, ours) } else { (data.size() / ours, round.len) };
        let mut pieces = partition * each / piece..((partition + 1) * each).div_ceil(piece).min(theirs);
        let take = |id| channel.engine().take(id).map_or(Poll::Pending, Poll::Ready);
        let arrived = pieces.all(|piece| round.harvest(piece, take).is_ready());
        blame_owner(channel, round.error.clone()).map_or(Ok(arrived), Err)
    }
}
