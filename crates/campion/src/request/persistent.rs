//! Operations that are set up once and started many times.

use std::fmt;
use std::ops::{Deref, DerefMut};

use engine::collective::{Allreduce, Barrier, Bcast, Collective, Operands};
use engine::{Mode, RequestId};

use super::{Boxed, Keep};
use crate::comm::narrow;
use crate::data::elements_of;
use crate::reducer::operation;
use crate::{Comm, Data, RecvBuf, Request, Result, SendBuf, Status, process};

type Start<B> = Box<dyn Fn(&mut B) -> engine::Result<RequestId> + Send + Sync>;

/// An operation with its buffer, between two runs. It dereferences to the buffer.
///
/// [`start`](Self::start) turns it into a request, which gives it back.
///
/// ```
/// # let world = campion::launch(2)?;
/// let other = 1 - world.rank();
/// let (mut send, mut receive) = (world.send_init(0, other, 0)?, world.recv_init(0, other, 0)?);
/// for step in 0..3 {
///     *send = step;
///     let (sending, receiving) = (send.start()?, receive.start()?);
///     (send, receive) = (sending.wait()?, receiving.wait()?);
///     assert_eq!(*receive, step);
/// }
/// # Ok::<(), campion::Error>(())
/// ```
pub struct Persistent<B: ?Sized> {
    start: Start<B>,
    buffer: Boxed<B>,
    receives: bool,
    /// For a buffer with a `bool` that each run fills.
    mend: Option<fn(&mut Self)>,
    status: Option<Status>,
}

/// # Persistent requests
/// All members make their persistent collectives in one order, but may start them in any.
impl Comm {
    /// Sets up a send.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send_init(7, 0, 0)?.start()?.wait()?;
    /// assert_eq!(world.recv::<i32>(0, 0)?.0, 7);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn send_init<B: SendBuf + Send + 'static>(
        &self,
        data: B,
        dest: usize,
        tag: u32,
    ) -> Result<Persistent<B>> {
        let (comm, dest) = (self.live()?.clone(), narrow(dest)?);
        comm.check_destination(dest, tag)?;
        // SAFETY: the request keeps the buffer until the send has ended.
        let start = move |data: &mut B| comm.isend(&unsafe { B::readable(data) }, dest, tag, Mode::Standard);
        Ok(Persistent::new(Boxed::new(Box::new(data)), Box::new(start)))
    }

    /// Sets up a receive.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send(7, 0, 0)?;
    /// assert_eq!(*world.recv_init(0, 0, 0)?.start()?.wait()?, 7);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn recv_init<B: RecvBuf + Send + 'static>(
        &self,
        into: B,
        source: usize,
        tag: u32,
    ) -> Result<Persistent<B>> {
        let (comm, source) = (self.live()?.clone(), narrow(source)?);
        comm.check_source(source, tag)?;
        // SAFETY: the request keeps the buffer until the receive has ended.
        let start = move |into: &mut B| comm.irecv(&unsafe { B::writable(into) }, source, tag);
        Ok(Persistent { receives: true, ..Persistent::new(Boxed::new(Box::new(into)), Box::new(start)) }
            .filled())
    }

    /// Sets up a barrier.
    ///
    /// ```
    /// campion::launch(2)?.barrier_init()?.start()?.wait()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn barrier_init(&self) -> Result<Persistent<()>> {
        Ok(Persistent::collective(self.live()?, Barrier, Boxed::new(Box::new(()))))
    }

    /// Sets up a broadcast of the root's items.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(*world.broadcast_init(vec![world.rank()], 1)?.start()?.wait()?, [1]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn broadcast_init<T: Data>(&self, items: Vec<T>, root: usize) -> Result<Persistent<[T]>> {
        let (comm, items) = (self.live()?, Boxed::new(items.into_boxed_slice()));
        // SAFETY: the items stay in place, and each request keeps them until its run has ended.
        let data = unsafe { elements_of(items.as_ptr()) }.buffer();
        Ok(Persistent::collective(comm, Bcast { data, root: comm.root(root as i64)? }, items).filled())
    }

    /// Sets up an [`allreduce_slice`](Self::allreduce_slice).
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mut sum = world.allreduce_init(vec![1], campion::op::sum)?;
    /// for _ in 0..3 {
    ///     sum = sum.start()?.wait()?;
    /// }
    /// assert_eq!(*sum, [8]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn allreduce_init<T: Data>(
        &self,
        items: Vec<T>,
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<Persistent<[T]>> {
        let items = Boxed::new(items.into_boxed_slice());
        // SAFETY: the items stay in place, and each request keeps them until its run has ended.
        let output = unsafe { elements_of(items.as_ptr()) };
        let operands = Operands { input: output.clone(), output, op: operation(op) };
        Ok(Persistent::collective(self.live()?, Allreduce(operands), items).filled())
    }
}

impl<B: Send + ?Sized + 'static> Persistent<B> {
    fn new(buffer: Boxed<B>, start: Start<B>) -> Self {
        Self { start, buffer, receives: false, mend: None, status: None }
    }

    fn filled(self) -> Self
    where
        B: RecvBuf,
    {
        let mend: fn(&mut Self) = |this| B::mend(&mut this.buffer);
        Self { mend: B::HAS_BOOLS.then_some(mend), ..self }
    }

    fn collective(comm: &engine::Comm, operation: impl Collective + 'static, buffer: Boxed<B>) -> Self {
        let operation = comm.persistent(operation);
        Self::new(buffer, Box::new(move |_| Ok(operation.start())))
    }

    /// Starts a run.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let running = world.barrier_init()?.start()?;
    /// running.wait()?.start()?.wait()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn start(self) -> Result<Request<Self>> {
        process::check_open()?;
        let receipt: fn(&mut Self, Status) = |this, status| this.status = Some(status);
        let receipt = self.receives.then_some(receipt);
        let keep = self.mend.map_or(Keep::Indirect, Keep::Mended);
        // SAFETY: the buffer is on the heap.
        unsafe { Request::holding(self, keep, receipt, |this| Ok((this.start)(&mut this.buffer)?)) }
    }

    /// The status of the last run, if this is a receive that has run.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send(7, 0, 5)?;
    /// let receive = world.recv_init(0, 0, campion::ANY_TAG)?.start()?.wait()?;
    /// assert_eq!(receive.status().unwrap().tag, 5);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn status(&self) -> Option<Status> {
        self.status
    }
}

impl<B: ?Sized> Deref for Persistent<B> {
    type Target = B;

    fn deref(&self) -> &B {
        &self.buffer
    }
}

impl<B: ?Sized> DerefMut for Persistent<B> {
    fn deref_mut(&mut self) -> &mut B {
        &mut self.buffer
    }
}

impl<B: fmt::Debug + ?Sized> fmt::Debug for Persistent<B> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Persistent").field(&&**self).finish()
    }
}
