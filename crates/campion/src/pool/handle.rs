//! The calls that any thread may make on an agent.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use pool::{NewTask, Next, Push};

use super::Outcome;
use super::error::error;
use crate::{Comm, Result};

/// An agent's calls but for `take`, for use from any thread. A [`Pool`](super::Pool) has them all too.
///
/// ```
/// # let world = campion::init()?;
/// let mut pool = campion::pool::Pool::new(&world)?;
/// let handle = pool.handle();
/// handle.hold(true);
/// std::thread::scope(|scope| {
///     scope.spawn(|| {
///         handle.push(1, "work").unwrap();
///         handle.hold(false);
///     });
///     while let Some(task) = pool.take()? {
///         task.finish([])?;
///     }
///     Ok::<(), campion::Error>(())
/// })?;
/// assert_eq!(pool.summary().unwrap().done, 1);
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Clone)]
pub struct Handle<'comm> {
    pub(super) raw: Arc<pool::Pool>,
    /// An agent leaves before its rank finalizes.
    pub(super) comm: PhantomData<&'comm Comm>,
}

pub(super) fn new_task(id: u64, priority: i32, payload: impl Into<Vec<u8>>, after: &[u64]) -> NewTask {
    NewTask { id, priority, payload: payload.into().into(), after: after.to_vec() }
}

impl Handle<'_> {
    /// Adds a task of priority 0. It is in the pool, with its copies, when this returns.
    ///
    /// The id is yours to choose, and names the task in the [`Summary`](super::Summary). With no room for the payload this
    /// waits, and fails with [`Error::Full`](crate::Error::Full) if waiting cannot help.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// pool.push(7, vec![0; 500_000])?;
    /// # pool.take()?.unwrap().finish([])?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn push(&self, id: u64, payload: impl Into<Vec<u8>>) -> Result<()> {
        self.push_with_priority(id, 0, payload)
    }

    /// As [`push`](Self::push). A task of higher priority is taken first.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// pool.push_with_priority(1, 10, "pressing")?;
    /// pool.push(2, "ordinary")?;
    /// assert_eq!(pool.take()?.unwrap().id(), 1);
    /// # while let Some(task) = pool.take()? { task.finish([])? }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn push_with_priority(&self, id: u64, priority: i32, payload: impl Into<Vec<u8>>) -> Result<()> {
        self.raw.push(new_task(id, priority, payload, &[]), Push::Confirmed).map_err(error)
    }

    /// Makes agents of the ranks that this side has spawned, or met at a port. They call [`join`](super::Options::join).
    ///
    /// `both` is what [`Comm::spawn`], [`Comm::accept`] or [`Comm::connect`] gave. Every member of this side
    /// calls it; the pool's other agents take no part.
    ///
    /// ```
    /// use campion::{Spawn, pool::Options};
    ///
    /// let world = campion::launch(1)?;
    /// let mut pool = match world.family() {
    ///     Some(both) => Options::new().join(both)?,
    ///     None => {
    ///         let mut pool = Options::new().joinable(true).create(&world)?;
    ///         pool.push(1, "work")?;
    ///         pool.admit(&world.spawn(0, &[Spawn::new(std::env::current_exe().unwrap(), 1)])?)?;
    ///         pool
    ///     }
    /// };
    /// while let Some(task) = pool.take()? {
    ///     task.finish([])?;
    /// }
    /// assert_eq!(pool.summary().unwrap().done, 1);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn admit(&self, both: &Comm) -> Result<()> {
        self.raw.admit(both.bridge()?).map_err(error)
    }

    /// As [`push`](Self::push), for a task that runs once those with the ids in `after` are done, and gets
    /// their results as its [`inputs`](super::Task::inputs). If one of them fails, so does this.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// pool.push_after(2, &[1], "second")?;
    /// pool.push(1, "first")?;
    /// pool.take()?.unwrap().finish("its result")?;
    /// let task = pool.take()?.unwrap();
    /// assert!(task.inputs().eq([(1, &b"its result"[..])]));
    /// # task.finish([])?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn push_after(&self, id: u64, after: &[u64], payload: impl Into<Vec<u8>>) -> Result<()> {
        self.raw.push(new_task(id, 0, payload, after), Push::Confirmed).map_err(error)
    }

    /// Takes out every task of this id that has not begun, and says whether there was one.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// pool.push(1, "not needed")?;
    /// assert!(pool.cancel(1)? && pool.take()?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn cancel(&self, id: u64) -> Result<bool> {
        self.raw.cancel(id).map_err(error)
    }

    /// Waits for the next task to end, on an agent with the option [`results`](super::Options::results). The
    /// agent is idle meanwhile, as in `take`, and gets `None` once the pool has ended.
    ///
    /// ```
    /// use campion::pool::{Fate, Options};
    ///
    /// let world = campion::launch(2)?;
    /// let mut pool = Options::new().results(world.rank() == 0).create(&world)?;
    /// if world.rank() == 0 {
    ///     pool.push(1, "word")?;
    ///     while let Some(outcome) = pool.next_result()? {
    ///         assert!(matches!(outcome.fate, Fate::Done(result) if *result == b"WORD"));
    ///     }
    /// }
    /// while let Some(task) = pool.take()? {
    ///     let result = task.payload().to_ascii_uppercase();
    ///     task.finish(result)?;
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn next_result(&self) -> Result<Option<Outcome>> {
        self.next_within(None)
    }

    /// As [`next_result`](Self::next_result), but it gives `None` at once if no outcome has come.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let pool = campion::pool::Options::new().results(true).create(&world)?;
    /// assert!(pool.try_next_result()?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn try_next_result(&self) -> Result<Option<Outcome>> {
        self.next_within(Some(Duration::ZERO))
    }

    fn next_within(&self, limit: Option<Duration>) -> Result<Option<Outcome>> {
        Ok(if let Next::Outcome(it) = self.raw.next_outcome(limit).map_err(error)? { Some(it) } else { None })
    }

    /// Keeps the pool open, or lets it end again, while one thread waits in it and another may push.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// pool.hold(true);
    /// pool.hold(false);
    /// assert!(pool.take()?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn hold(&self, holds: bool) {
        self.raw.hold(holds);
    }

    /// Drops the tasks that have not begun, and all that are pushed from now on. The others may still finish.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// pool.push(1, "too late")?;
    /// pool.stop();
    /// assert!(pool.take()?.is_none() && pool.summary().unwrap().stopped);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn stop(&self) {
        self.raw.stop();
    }

    /// Whether this agent has heard that the pool is stopped.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// assert!(!campion::pool::Pool::new(&world)?.is_stopped());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn is_stopped(&self) -> bool {
        self.raw.is_stopped()
    }

    /// How many tasks the [journal](super::Options::journal) has as done in earlier runs.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// assert_eq!(campion::pool::Pool::new(&world)?.resumed(), 0);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn resumed(&self) -> u64 {
        self.raw.resumed()
    }
}

impl fmt::Debug for Handle<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Handle").finish_non_exhaustive()
    }
}
