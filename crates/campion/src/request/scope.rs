//! Requests that borrow their buffers.

use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll};

use engine::{Mode, Outcome, RequestId};

use super::running::{Place, Running};
use super::sets::sealed::Finish;
use super::{Pending, poll_outcome, sets};
use crate::comm::narrow;
use crate::data::mended;
use crate::process::{self, without_unwinding};
use crate::{Comm, RecvBuf, Result, SendBuf, Status};

/// Starts requests that borrow their buffers. [`Comm::scope`] makes one.
///
/// A buffer is borrowed until the scope ends, or a receive's wait gives it back:
///
/// ```compile_fail,E0506
/// # fn f(world: &campion::Comm) {
/// let mut numbers = [1, 2, 3];
/// world.scope(|scope| {
///     scope.isend(&numbers, 1, 0)?;
///     numbers[0] = 9;
///     Ok(())
/// });
/// # }
/// ```
///
/// It must outlive the scope:
///
/// ```compile_fail,E0597
/// # fn f(world: &campion::Comm) {
/// world.scope(|scope| {
///     let mut numbers = [0; 3];
///     scope.irecv(&mut numbers, 1, 0)?;
///     Ok(())
/// });
/// # }
/// ```
///
/// ```
/// # let world = campion::init()?;
/// let mut number = 0;
/// world.scope(|scope| {
///     std::mem::forget(scope.irecv(&mut number, 0, 0)?);
///     world.send(7, 0, 0)
/// })?;
/// assert_eq!(number, 7);
/// # Ok::<(), campion::Error>(())
/// ```
pub struct Scope<'scope, 'env: 'scope> {
    comm: &'env engine::Comm,
    running: Running,
    invariant: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// A request of a [`Scope`], which will give a `T`. If it is dropped, the scope waits for it.
///
/// ```
/// # let world = campion::init()?;
/// world.scope(|scope| campion::block_on(scope.isend("text", 0, 0)?))?;
/// # Ok::<(), campion::Error>(())
/// ```
///
/// It cannot leave its scope:
///
/// ```compile_fail,E0521
/// # fn f(world: &campion::Comm) {
/// let (mut number, mut escaped) = (0, None);
/// world.scope(|scope| {
///     escaped = Some(scope.irecv(&mut number, 1, 0)?);
///     Ok(())
/// });
/// # }
/// ```
pub struct Scoped<'scope, T> {
    id: RequestId,
    place: Place,
    /// `None` once the outcome is taken.
    running: Option<&'scope Running>,
    /// It is a reference at most, so it needs no drop. It is not asserted to be unique while it is in flight.
    value: MaybeUninit<T>,
    receipt: fn(&mut T, Status),
}

impl Comm {
    /// Runs `body`, whose requests may borrow, and then waits for those that it has not waited for.
    ///
    /// If `body` fails or panics, they are cancelled first, and a message that one has matched goes to the next
    /// receive. Nothing is allocated for up to 128 at a time.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let (left, right) = ((world.rank() + 2) % 3, (world.rank() + 1) % 3);
    /// let mut cells = [world.rank(); 10];
    /// let [halo, inner @ ..] = &mut cells;
    /// world.scope(|scope| {
    ///     scope.irecv(halo, left, 0)?;
    ///     scope.isend(&inner[8], right, 0)?;
    ///     Ok(())
    /// })?;
    /// assert_eq!(cells[0], left);
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn scope<'env, T>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>,
    ) -> Result<T> {
        let scope = Scope { comm: self.live()?, running: Running::default(), invariant: PhantomData };
        let value = body(&scope)?;
        scope.running.wait().map(|()| value)
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Starts a send.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let (other, mine) = (1 - world.rank(), vec![0.5; 100_000]);
    /// let (theirs, _) = world.scope(|scope| {
    ///     scope.isend(&mine, other, 0)?;
    ///     world.recv_vec::<f64>(other, 0)
    /// })?;
    /// assert_eq!(theirs, mine);
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn isend<B>(&'scope self, data: &'scope B, dest: usize, tag: u32) -> Result<Scoped<'scope, ()>>
    where
        B: SendBuf + ?Sized,
    {
        process::check_open()?;
        // SAFETY: the bytes are borrowed until the scope has waited.
        let (data, dest) = (unsafe { data.readable() }, narrow(dest)?);
        let id = without_unwinding(|| self.comm.isend(&data, dest, tag, Mode::Standard))?;
        Ok(self.adopt(id, MaybeUninit::new(()), |(), _| ()))
    }

    /// Starts a receive. The request gives the buffer back, with the status.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut room = [0u8; 64];
    /// world.scope(|scope| {
    ///     let receive = scope.irecv(&mut room, 0, 0)?;
    ///     world.send("text", 0, 0)?;
    ///     let (room, status) = receive.wait()?;
    ///     assert_eq!(&room[..status.bytes], b"text");
    ///     Ok(())
    /// })?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn irecv<B: RecvBuf + ?Sized>(
        &'scope self,
        into: &'scope mut B,
        source: usize,
        tag: u32,
    ) -> Result<Scoped<'scope, (&'scope mut B, Status)>> {
        process::check_open()?;
        let into = std::ptr::from_mut(into);
        // SAFETY: the buffer is borrowed until the scope has ended.
        let mut value = unsafe {
            B::HAS_BOOLS.then(|| self.running.mend_at_end(into));
            MaybeUninit::new((&mut *into, Status::default()))
        };
        // SAFETY: the bytes are borrowed until the scope has waited, and given back only once they are filled.
        let (into, source) = (unsafe { value.assume_init_mut().0.writable() }, narrow(source)?);
        let id = without_unwinding(|| self.comm.irecv(&into, source, tag))?;
        Ok(self.adopt(id, value, |value, status| value.1 = mended(status, value.0)))
    }

    #[inline(always)]
    fn adopt<T>(&self, id: RequestId, value: MaybeUninit<T>, receipt: fn(&mut T, Status)) -> Scoped<'_, T> {
        Scoped { id, place: self.running.add(id), running: Some(&self.running), value, receipt }
    }
}

impl<T> Scoped<'_, T> {
    /// As [`Request::wait`](crate::Request::wait).
    ///
    /// ```
    /// campion::init()?.scope(|scope| scope.isend("text", 0, 0)?.wait())?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn wait(self) -> Result<T> {
        self.wait_for_end()
    }

    /// As [`Request::is_done`](crate::Request::is_done).
    ///
    /// ```
    /// assert!(campion::init()?.scope(|scope| Ok(scope.isend("text", 0, 0)?.is_done()))?);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn is_done(&self) -> bool {
        sets::is_done(self.id())
    }

    /// As [`Request::cancel`](crate::Request::cancel).
    ///
    /// ```
    /// let mut number = 0;
    /// assert!(campion::init()?.scope(|scope| Ok(scope.irecv(&mut number, 0, 0)?.cancel()?.is_none()))?);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn cancel(self) -> Result<Option<T>> {
        self.withdraw()
    }

    #[inline]
    fn take(&mut self, outcome: Outcome) -> Result<T> {
        self.running.take().expect("a request gives its result once").remove(self.place);
        // SAFETY: it is initialised, and `running` lets it be read only once.
        let mut value = unsafe { self.value.assume_init_read() };
        (self.receipt)(&mut value, Status::at_end(outcome)?);
        Ok(value)
    }
}

impl<T> Pending for Scoped<'_, T> {
    type Output = T;
}

impl<T> Finish<T> for Scoped<'_, T> {
    #[inline]
    fn id(&self) -> RequestId {
        assert!(self.running.is_some(), "a request gives its result once");
        self.id
    }

    #[inline]
    fn finish(mut self, outcome: Outcome) -> Result<T> {
        self.take(outcome)
    }
}

impl<T> Unpin for Scoped<'_, T> {}

impl<T> Future for Scoped<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        poll_outcome(self.id(), context)?.map(|outcome| self.take(outcome))
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Scoped<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Scoped").finish_non_exhaustive()
    }
}
