//! How an agent is made.

use std::marker::PhantomData;
use std::path::PathBuf;

use super::{Pool, error};
use crate::{Comm, Result};

/// One agent's choices. Agents of a pool may choose differently, except for [`joinable`](Self::joinable).
///
/// ```
/// let world = campion::launch(2)?;
/// let mut pool = campion::pool::Options::new()
///     .memory(1 << 20)
///     .spill_folder(std::env::temp_dir())
///     .spill_limit(1 << 30)
///     .copies(2)
///     .create(&world)?;
/// pool.push(0, vec![0; 2 << 20])?;
/// assert!(pool.traffic().spilled >= 2 << 20);
/// # while let Some(task) = pool.take()? { task.finish([])? }
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Options(pool::Options);

impl Options {
    /// The defaults. [`Options`] has an example.
    pub fn new() -> Self {
        Self::default()
    }

    /// The bytes of payloads kept in memory, past which they spill: by default `CAMPION_POOL_MEMORY` MiB.
    pub fn memory(self, bytes: u64) -> Self {
        Self(pool::Options { memory: bytes, ..self.0 })
    }

    /// The local folder to spill to: by default `CAMPION_POOL_FOLDER`, `TMPDIR` or `/tmp`.
    pub fn spill_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self(pool::Options { folder: folder.into(), ..self.0 })
    }

    /// The most bytes to spill: by default, until the disk is full. With 0 no folder is needed.
    pub fn spill_limit(self, bytes: u64) -> Self {
        Self(pool::Options { spill_limit: bytes, ..self.0 })
    }

    /// How many agents hold each task that this one pushes: 1, the default, or 2 to outlive a death.
    pub fn copies(self, copies: u8) -> Self {
        Self(pool::Options { copies: copies.into(), ..self.0 })
    }

    /// Whether this agent's [`Summary`](super::Summary) has all tasks' results, in the order of their ids.
    ///
    /// ```
    /// let world = campion::launch(2)?;
    /// let mut pool = campion::pool::Options::new().results(true).create(&world)?;
    /// pool.push(world.rank() as u64, "word")?;
    /// while let Some(task) = pool.take()? {
    ///     let result = task.payload().to_ascii_uppercase();
    ///     task.finish(result)?;
    /// }
    /// assert_eq!(pool.summary().unwrap().results, [(0, "WORD".into()), (1, "WORD".into())]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn results(self, results: bool) -> Self {
        Self(pool::Options { results, ..self.0 })
    }

    /// Whether other processes can be [admitted](Pool::admit) later. All founders must say so.
    pub fn joinable(self, joinable: bool) -> Self {
        Self(pool::Options { joinable, ..self.0 })
    }

    /// Makes this rank an agent of a new pool. [`Options`] has an example.
    ///
    /// Every member of `comm` calls it, in the order of its collectives, but none waits for another.
    pub fn create(self, comm: &Comm) -> Result<Pool<'_>> {
        Ok(Pool { raw: pool::Pool::create(comm.live()?, Ok(self.0)).map_err(error)?, comm: PhantomData })
    }

    /// Makes this rank an agent of the pool that [admits](Pool::admit) it from the other side of `intercomm`.
    ///
    /// ```
    /// # use campion::{Comm, pool::Options};
    /// fn help(intercomm: &Comm) -> campion::Result<()> {
    ///     let mut pool = Options::new().join(intercomm)?;
    ///     while let Some(task) = pool.take()? {
    ///         task.finish([])?;
    ///     }
    ///     Ok(())
    /// }
    /// assert!(help(&*campion::init()?).is_err(), "the world is no intercommunicator");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn join(self, intercomm: &Comm) -> Result<Pool<'_>> {
        Ok(Pool { raw: pool::Pool::join(intercomm.live()?, Ok(self.0)).map_err(error)?, comm: PhantomData })
    }
}
