//! The task that an agent is running.

use std::fmt;

use super::error::error;
use crate::Result;

/// A task in hand. Dropping it unfinished puts it back without its children; the third time, it has failed.
///
/// ```
/// # let world = campion::init()?;
/// let mut pool = campion::pool::Pool::new(&world)?;
/// pool.push(5, "too hard")?;
/// while let Some(task) = pool.take()? {
///     assert_eq!((task.id(), task.priority(), task.payload()), (5, 0, &b"too hard"[..]));
///     drop(task);
/// }
/// assert_eq!(pool.summary().unwrap().failed, [5]);
/// # Ok::<(), campion::Error>(())
/// ```
#[must_use = "a task that is not finished runs again"]
pub struct Task<'pool> {
    pub(super) raw: pool::Task,
    pub(super) pool: &'pool mut pool::Pool,
}

impl Task<'_> {
    /// The id that it was pushed with.
    ///
    #[doc = with_task!()]
    /// assert_eq!(task.id(), 5);
    /// task.finish([])?;
    /// # assert!(pool.take()?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn id(&self) -> u64 {
        self.raw.id
    }

    /// The priority that it was pushed with.
    ///
    #[doc = with_task!()]
    /// assert_eq!(task.priority(), 2);
    /// task.finish([])?;
    /// # assert!(pool.take()?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn priority(&self) -> i32 {
        self.raw.priority
    }

    /// The bytes that it was pushed with.
    ///
    #[doc = with_task!()]
    /// assert_eq!(task.payload(), b"work");
    /// task.finish([])?;
    /// # assert!(pool.take()?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn payload(&self) -> &[u8] {
        &self.raw.payload
    }

    /// Adds a child of priority 0, which joins the queue when this task is finished.
    ///
    /// It waits for room as [`Pool::push`](super::Pool::push) does.
    ///
    #[doc = with_task!()]
    /// task.push(6, "more")?;
    /// task.finish([])?;
    /// let child = pool.take()?.unwrap();
    /// assert_eq!(child.id(), 6);
    /// # child.finish([])?;
    /// # assert!(pool.take()?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn push(&mut self, id: u64, payload: impl Into<Vec<u8>>) -> Result<()> {
        self.push_with_priority(id, 0, payload)
    }

    /// As [`push`](Self::push). A task of higher priority is taken first.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// # let mut pool = campion::pool::Pool::new(&world)?;
    /// pool.push_with_priority(0, 3, [])?;
    /// while let Some(mut task) = pool.take()? {
    ///     if task.priority() > 0 {
    ///         task.push_with_priority(task.id() + 1, task.priority() - 1, [])?;
    ///     }
    ///     task.finish([])?;
    /// }
    /// assert_eq!(pool.summary().unwrap().done, 4);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn push_with_priority(&mut self, id: u64, priority: i32, payload: impl Into<Vec<u8>>) -> Result<()> {
        self.pool.push(id, priority, payload.into()).map_err(error)
    }

    /// Ends the task. It counts once, with its children and its result, even if a death makes it run twice.
    ///
    /// A result has at most 64 KiB, and may be empty.
    ///
    #[doc = with_task!()]
    /// task.finish("answer")?;
    /// assert!(pool.take()?.is_none());
    /// assert_eq!(pool.summary().unwrap().results, [(5, "answer".into())]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn finish(self, result: impl AsRef<[u8]>) -> Result<()> {
        self.pool.finish(result.as_ref()).map_err(error)
    }
}

impl Drop for Task<'_> {
    fn drop(&mut self) {
        // It fails only if the task is finished.
        let _ = self.pool.give_up();
    }
}

impl fmt::Debug for Task<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Task").field("id", &self.id()).finish_non_exhaustive()
    }
}
