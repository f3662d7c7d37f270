//! A pool of tasks that the ranks, its *agents*, take and add to until none is left.
//!
//! The pool deals only in ids and holders. A payload stays with the agent that pushed it until it moves
//! straight to its taker, and a service thread does that while tasks compute. Under `mpiexec --survive` the
//! pool outlives its agents' deaths. `docs/pool.md` has the guarantees and limits.
//!
//! ```
//! use campion::pool::Pool;
//!
//! let world = campion::launch(3)?;
//! let mut pool = Pool::new(&world)?;
//! if world.rank() == 0 {
//!     pool.push(1, "the root")?;
//! }
//! while let Some(mut task) = pool.take()? {
//!     if task.id() < 8 {
//!         task.push(2 * task.id(), "left")?;
//!         task.push(2 * task.id() + 1, "right")?;
//!     }
//!     task.finish([])?;
//! }
//! assert_eq!(pool.summary().unwrap().done, 15);
//! # Ok::<(), campion::Error>(())
//! ```

mod error;
mod options;
mod task;

use std::fmt;
use std::marker::PhantomData;

pub use ::pool::{Progress, Summary, Traffic};
pub use options::Options;
pub use task::Task;

use crate::{Comm, Result};
use error::error;

/// One agent of a pool. Dropping it [leaves](Self::leave) the pool.
///
/// ```
/// # let world = campion::launch(2)?;
/// let mut pool = campion::pool::Pool::new(&world)?;
/// assert!(pool.take()?.is_none(), "nobody has pushed a task");
/// # Ok::<(), campion::Error>(())
/// ```
pub struct Pool<'comm> {
    raw: pool::Pool,
    /// An agent leaves before its rank finalizes.
    comm: PhantomData<&'comm Comm>,
}

impl<'comm> Pool<'comm> {
    /// Adds a task of priority 0. It is in the pool, with its copies, when this returns.
    ///
    /// The id is yours to choose, and names the task in the [`Summary`]. With no room for the payload this
    /// waits, and fails with [`Error::Full`] if waiting cannot help.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// pool.push(7, vec![0; 500_000])?;
    /// # pool.take()?.unwrap().finish([])?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn push(&mut self, id: u64, payload: impl Into<Vec<u8>>) -> Result<()> {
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
    pub fn push_with_priority(&mut self, id: u64, priority: i32, payload: impl Into<Vec<u8>>) -> Result<()> {
        self.raw.push(id, priority, payload.into()).map_err(error)
    }

    /// Waits for a task. It gives `None` once every agent waits here and no task is left.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// pool.push(world.rank() as u64, "work")?;
    /// while let Some(task) = pool.take()? {
    ///     task.finish([])?;
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn take(&mut self) -> Result<Option<Task<'_>>> {
        Ok(self.raw.take().map_err(error)?.map(|raw| Task { raw, pool: &mut self.raw }))
    }

    /// Hands over all that this agent holds, and leaves. The last agent cannot while tasks remain.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// if world.rank() == 0 {
    ///     pool.push(1, "for the other agent")?;
    ///     pool.leave()?;
    /// }
    /// while let Some(task) = pool.take()? {
    ///     assert_eq!(world.rank(), 1);
    ///     task.finish([])?;
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn leave(&mut self) -> Result<()> {
        self.raw.leave().map_err(error)
    }

    /// Makes agents of the ranks that this side has spawned, or met at a port. They call [`Options::join`].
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
    pub fn admit(&mut self, both: &Comm) -> Result<()> {
        self.raw.admit(both.bridge()?).map_err(error)
    }

    /// Has `watcher` called up to ten times a second as the pool moves on, and once at its end.
    ///
    /// It runs on the service thread, so it should be quick.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// pool.on_progress(|progress| eprintln!("{} done, {} queued", progress.done, progress.queued));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn on_progress(&mut self, watcher: impl FnMut(Progress) + Send + 'static) {
        self.raw.on_progress(watcher);
    }

    /// How the pool ended, once [`take`](Self::take) has said that it has.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// assert!(pool.summary().is_none() && pool.take()?.is_none());
    /// assert!(pool.summary().unwrap().lost.is_empty());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn summary(&self) -> Option<&Summary> {
        self.raw.summary()
    }

    /// The bytes that this agent has moved and held so far.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// assert_eq!(campion::pool::Pool::new(&world)?.traffic().spilled, 0);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn traffic(&self) -> Traffic {
        self.raw.traffic()
    }
}

impl fmt::Debug for Pool<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Pool").field("summary", &self.summary()).finish_non_exhaustive()
    }
}
