//! The task that an agent is running.

use std::fmt;

use pool::Push;

use super::error::error;
use super::handle::new_task;
use crate::Result;

/// A task in hand. Dropping it unfinished puts it back without its children; that counts as an attempt.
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
    pub(super) pool: &'pool pool::Pool,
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
    /// It waits for room as [`Handle::push`](super::Handle::push) does.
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
        self.pool.push(new_task(id, priority, payload, &[]), Push::ChildOf(&self.raw)).map_err(error)
    }

    /// Adds a child that runs once the tasks with the ids in `after` are done, such as its siblings.
    ///
    #[doc = with_task!()]
    /// task.push(6, "part")?;
    /// task.push_after(7, &[6], "sum of the parts")?;
    /// task.finish([])?;
    /// # while let Some(task) = pool.take()? { task.finish([])? }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn push_after(&mut self, id: u64, after: &[u64], payload: impl Into<Vec<u8>>) -> Result<()> {
        self.pool.push(new_task(id, 0, payload, after), Push::ChildOf(&self.raw)).map_err(error)
    }

    /// The id and result of each task that it has waited for.
    ///
    #[doc = with_task!()]
    /// assert_eq!(task.inputs().len(), 0);
    /// # task.finish([])?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (u64, &[u8])> {
        self.raw.inputs.iter().map(|(id, result)| (*id, &result[..]))
    }

    /// [Stops](super::Handle::stop) the pool. This task may still finish, and counts.
    ///
    #[doc = with_task!()]
    /// task.stop_pool();
    /// task.finish("the answer")?;
    /// assert!(pool.take()?.is_none());
    /// assert_eq!(pool.summary().unwrap().done, 1);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn stop_pool(&self) {
        self.pool.stop();
    }

    /// Whether the pool has been stopped, so that a long task had better be dropped.
    ///
    #[doc = with_task!()]
    /// assert!(!task.is_stopped());
    /// # task.finish([])?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn is_stopped(&self) -> bool {
        self.pool.is_stopped()
    }

    /// Ends this attempt, without its children. The task has failed unless it may `retry` and has attempts left.
    ///
    #[doc = with_task!()]
    /// task.fail("no convergence", false)?;
    /// assert!(pool.take()?.is_none());
    /// assert_eq!(pool.summary().unwrap().reasons, ["no convergence"]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn fail(self, reason: impl fmt::Display, retry: bool) -> Result<()> {
        self.pool.fail(&self.raw, &reason.to_string(), retry).map_err(error)
    }

    /// Ends the task. It counts once, with its children and its result, even if a death makes it run twice.
    ///
    /// A result has any size, and may be empty.
    ///
    #[doc = with_task!()]
    /// task.finish("answer")?;
    /// assert!(pool.take()?.is_none());
    /// assert_eq!(pool.summary().unwrap().results, [(5, "answer".into())]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn finish(self, result: impl AsRef<[u8]>) -> Result<()> {
        self.finish_with(result.as_ref().to_vec())
    }

    /// As [`finish`](Self::finish), with no copy of the result.
    ///
    #[doc = with_task!()]
    /// task.finish_with(vec![0; 1 << 20])?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn finish_with(self, result: Vec<u8>) -> Result<()> {
        self.pool.finish(&self.raw, result.into()).map_err(error)
    }
}

impl Drop for Task<'_> {
    fn drop(&mut self) {
        // It fails only if the task is finished.
        let _ = self.pool.give_up(&self.raw);
    }
}

impl fmt::Debug for Task<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Task").field("id", &self.id()).finish_non_exhaustive()
    }
}
