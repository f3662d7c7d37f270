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
mod handle;
mod options;
mod task;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub use ::pool::{Fate, Outcome, Progress, Summary, Traffic};
pub use handle::Handle;
pub use options::Options;
pub use task::Task;

use crate::Result;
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
    handle: Handle<'comm>,
    _closer: Closer,
}

/// Leaves the pool, though handles remain. A `Drop` for `Pool` itself would keep the communicator borrowed to the
/// end of the pool's scope.
struct Closer(Arc<pool::Pool>);

impl<'comm> Pool<'comm> {
    /// For the calls that other threads make while this one takes tasks.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// let handle = pool.handle();
    /// std::thread::scope(|scope| scope.spawn(|| handle.stop()).join().unwrap());
    /// assert!(pool.is_stopped());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn handle(&self) -> Handle<'comm> {
        self.handle.clone()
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
        Ok(self.handle.raw.take().map_err(error)?.map(|raw| Task { raw, pool: &self.handle.raw }))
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

    /// Has `watcher` called up to ten times a second as the pool moves on, and once at its end.
    ///
    /// It runs on a thread of its own, and skips to the latest news if it is slow.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let mut pool = campion::pool::Pool::new(&world)?;
    /// pool.on_progress(|progress| eprintln!("{} done, {} queued", progress.done, progress.queued));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn on_progress(&mut self, watcher: impl FnMut(Progress) + Send + 'static) {
        self.raw.on_progress(watcher).expect("a thread can be started");
    }

    /// How the pool ended, once [`take`](Self::take) has said that it has. It takes over the results that
    /// have not been read.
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

impl<'comm> Deref for Pool<'comm> {
    type Target = Handle<'comm>;

    fn deref(&self) -> &Handle<'comm> {
        &self.handle
    }
}

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl fmt::Debug for Pool<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Pool").field("summary", &self.raw.totals()).finish_non_exhaustive()
    }
}
