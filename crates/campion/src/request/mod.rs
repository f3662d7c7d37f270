//! Operations that run while the program does something else.

mod held;
mod partitioned;
mod persistent;
mod running;
mod scope;
mod sets;
mod task;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use datatype::Buffer;
use engine::{Mode, Outcome, RequestId};
pub(crate) use held::{Boxed, Held, Keep};
pub use partitioned::{Arrivals, Partition, PartitionedRecv, PartitionedSend};
pub use persistent::Persistent;
pub use scope::{Scope, Scoped};
use sets::sealed::Finish;
pub use sets::{Pending, test_any, wait_all, wait_any, wait_some};
pub use task::{block_on, start, yield_now};

use crate::comm::narrow;
use crate::process::{self, engine};
use crate::{Comm, RecvBuf, Result, SendBuf, Status};

/// An operation that has started, and will give a `T`. [`wait`](Self::wait) for it, or `.await` it.
///
/// It owns its buffer, and gives that back at the end:
///
/// ```
/// # let world = campion::launch(2)?;
/// let other = 1 - world.rank();
/// let receive = world.irecv(vec![0.0; 1000], other, 0)?;
/// let send = world.isend(vec![1.0; 1000], other, 0)?;
/// let (theirs, _status) = receive.wait()?;
/// assert_eq!(theirs, send.wait()?);
/// # Ok::<(), campion::Error>(())
/// ```
///
/// So a buffer in flight cannot be touched,
///
/// ```compile_fail,E0382
/// # fn f(world: &campion::Comm) {
/// let mut numbers = vec![1, 2, 3];
/// let send = world.isend(numbers, 1, 0);
/// numbers[0] = 9;
/// # }
/// ```
///
/// and borrowing needs a [`scope`](Comm::scope):
///
/// ```compile_fail,E0597
/// # fn f(world: &campion::Comm) {
/// let mut numbers = vec![1, 2, 3];
/// std::mem::forget(world.irecv(&mut numbers, 1, 0));
/// # }
/// ```
///
/// Dropping it never blocks. A receive is cancelled, and a message that it has matched goes to the next receive
/// that matches it, so `select!` and timeouts lose nothing. Anything else runs on.
///
/// Under [`block_on`] no thread is started. Under another executor, such as tokio, the first future that has
/// to wait starts one thread that makes progress for the rest of the run.
#[must_use = "wait for a request; dropping a receive cancels it"]
pub struct Request<T: Send + 'static> {
    id: RequestId,
    /// `None` once the outcome is taken.
    held: Option<Held<T>>,
    /// For a receive, stores the status in the value.
    receipt: Option<fn(&mut T, Status)>,
}

/// # Requests that own their buffers
impl Comm {
    /// Starts a send. The request gives the buffer back.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let other = 1 - world.rank();
    /// let send = world.isend(vec![1u8; 1 << 20], other, 0)?;
    /// assert_eq!(world.recv_vec::<u8>(other, 0)?.0, send.wait()?);
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn isend<B: SendBuf + Send + 'static>(&self, data: B, dest: usize, tag: u32) -> Result<Request<B>> {
        self.isend_in(Mode::Standard, data, dest, tag)
    }

    /// Starts a send that is done only once a receive has matched it.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let send = world.issend(7, 0, 0)?;
    /// assert!(!send.is_done());
    /// world.recv::<i32>(0, 0)?;
    /// send.wait()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn issend<B: SendBuf + Send + 'static>(&self, data: B, dest: usize, tag: u32) -> Result<Request<B>> {
        self.isend_in(Mode::Synchronous, data, dest, tag)
    }

    #[inline(always)]
    fn isend_in<B>(&self, mode: Mode, data: B, dest: usize, tag: u32) -> Result<Request<B>>
    where
        B: SendBuf + Send + 'static,
    {
        let (comm, dest) = (self.live()?, narrow(dest)?);
        // SAFETY: the request keeps the bytes in place until the send has ended.
        unsafe {
            Request::holding(data, Keep::reading::<B>(), None, |data| {
                Ok(comm.isend(&data.readable(), dest, tag, mode)?)
            })
        }
    }

    /// Starts a receive. The request gives the buffer back, with the status.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let receive = world.irecv(0u64, campion::ANY_SOURCE, 0)?;
    /// world.send(7u64, 0, 0)?;
    /// let (number, status) = receive.wait()?;
    /// assert_eq!((number, status.source), (7, 0));
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn irecv<B>(&self, into: B, source: usize, tag: u32) -> Result<Request<(B, Status)>>
    where
        B: RecvBuf + Send + 'static,
    {
        let (comm, source) = (self.live()?, narrow(source)?);
        Request::receiving(into, |into| comm.irecv(into, source, tag))
    }
}

impl<B: RecvBuf + Send + 'static> Request<(B, Status)> {
    /// The buffer that `start` gets is valid until the request that it gives is done.
    #[inline(always)]
    pub(crate) fn receiving(
        into: B,
        start: impl FnOnce(&Buffer) -> engine::Result<RequestId>,
    ) -> Result<Self> {
        let receipt: fn(&mut (B, Status), Status) = |value, status| value.1 = status;
        let keep = Keep::filling::<B>(|value: &mut (B, Status)| value.0.mend());
        // SAFETY: the request keeps the bytes in place until the receive has ended.
        unsafe {
            Self::holding((into, Status::default()), keep, Some(receipt), |it| Ok(start(&it.0.writable())?))
        }
    }
}

impl<T: Send + 'static> Request<T> {
    /// Starts an operation on the memory of `value`, which then stays valid until the request is done.
    ///
    /// # Safety
    /// With `Keep::Indirect`, the operation uses only memory that stays in place when the value is moved.
    #[inline(always)]
    pub(crate) unsafe fn holding(
        value: T,
        keep: Keep<T>,
        receipt: Option<fn(&mut T, Status)>,
        start: impl FnOnce(&mut T) -> Result<RequestId>,
    ) -> Result<Self> {
        let (held, id) = Held::place(value, keep, |value| process::without_unwinding(|| start(value)));
        Ok(Self { id: id?, held: Some(held), receipt })
    }

    /// Waits for the end.
    ///
    /// ```
    /// assert_eq!(campion::init()?.isend("text", 0, 0)?.wait()?, "text");
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn wait(self) -> Result<T> {
        self.wait_for_end()
    }

    /// Makes progress, and says whether [`wait`](Self::wait) would return at once. Call it now and then in a
    /// long computation.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let barrier = world.ibarrier()?;
    /// while !barrier.is_done() {
    ///     std::thread::yield_now();
    /// }
    /// barrier.wait()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn is_done(&self) -> bool {
        sets::is_done(self.id())
    }

    /// Withdraws a send or a receive, and gives `None`. If that is too late, or the request is of another
    /// kind, it waits and gives the result, so no message is lost.
    ///
    /// ```
    /// assert_eq!(campion::init()?.irecv(0, 0, 0)?.cancel()?, None);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn cancel(self) -> Result<Option<T>> {
        self.withdraw()
    }

    #[inline]
    fn take(&mut self, outcome: Outcome) -> Result<T> {
        let held = self.held.take().expect("a request gives its result once");
        let status = Status::at_end(outcome)?;
        let mut value = held.into_value()?;
        self.receipt.inspect(|receipt| receipt(&mut value, status));
        Ok(value)
    }
}

impl<T: Send + 'static> Pending for Request<T> {
    type Output = T;
}

impl<T: Send + 'static> Finish<T> for Request<T> {
    #[inline]
    fn id(&self) -> RequestId {
        assert!(self.held.is_some(), "a request gives its result once");
        self.id
    }

    #[inline]
    fn finish(mut self, outcome: Outcome) -> Result<T> {
        self.take(outcome)
    }
}

impl<T: Send + 'static> Unpin for Request<T> {}

impl<T: Send + 'static> Future for Request<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        poll_outcome(self.id(), context)?.map(|outcome| self.take(outcome))
    }
}

/// An error leaves the request as it is.
fn poll_outcome(id: RequestId, context: &Context<'_>) -> Result<Poll<Outcome>> {
    let poll = engine().poll_request(id, context);
    if poll.is_pending() {
        process::keep_moving()?;
    }
    Ok(poll)
}

impl<T: Send + 'static> Drop for Request<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(held) = self.held.take() {
            abandon(self.id, self.receipt.is_some(), held);
        }
    }
}

fn abandon(id: RequestId, receives: bool, held: impl Send + 'static) {
    if id != RequestId::SENT {
        engine().detach_with(if receives { engine().give_back(id) } else { id }, held);
    }
}

impl<T: Send + 'static> fmt::Debug for Request<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Request").finish_non_exhaustive()
    }
}
