//! How an agent is made.

use std::marker::PhantomData;
use std::path::PathBuf;

use super::error::error;
use super::{Closer, Handle, Pool};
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

fn wrap<'comm>(raw: pool::Pool) -> Pool<'comm> {
    let handle = Handle { raw: raw.into(), comm: PhantomData };
    Pool { _closer: Closer(handle.raw.clone()), handle }
}

impl Options {
    /// The defaults.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::init()?;
    /// let mut pool = Options::new().create(&world)?;
    /// assert!(pool.take()?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn new() -> Self {
        Self::default()
    }

    /// The bytes of payloads kept in memory, past which they spill: by default `CAMPION_POOL_MEMORY`.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::init()?;
    /// let mut pool = Options::new().memory(1000).create(&world)?;
    /// pool.push(1, vec![0; 5000])?;
    /// assert!(pool.traffic().spilled >= 5000);
    /// # while let Some(task) = pool.take()? { task.finish([])? }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn memory(self, bytes: u64) -> Self {
        Self(pool::Options { memory: bytes, ..self.0 })
    }

    /// The local folder to spill to: by default `CAMPION_POOL_FOLDER`, `TMPDIR` or `/tmp`.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::init()?;
    /// let mut pool = Options::new().spill_folder(std::env::temp_dir()).create(&world)?;
    /// # while let Some(task) = pool.take()? { task.finish([])? }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn spill_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self(pool::Options { folder: folder.into(), ..self.0 })
    }

    /// The most bytes to spill: by default, until the disk is full. With 0 no folder is needed.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::init()?;
    /// let mut pool = Options::new().memory(1000).spill_limit(0).create(&world)?;
    /// assert!(pool.push(1, vec![0; 5000]).is_err());
    /// # while let Some(task) = pool.take()? { task.finish([])? }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn spill_limit(self, bytes: u64) -> Self {
        Self(pool::Options { spill_limit: bytes, ..self.0 })
    }

    /// How many agents hold each task that this one pushes: 1, or 2 to outlive a death, which is the default
    /// under `mpiexec --survive`.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::launch(2)?;
    /// let mut pool = Options::new().copies(2).create(&world)?;
    /// pool.push(world.rank() as u64, "precious")?;
    /// # while let Some(task) = pool.take()? { task.finish([])? }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn copies(self, copies: u8) -> Self {
        Self(pool::Options { copies: Some(copies.into()), ..self.0 })
    }

    /// Whether this agent gets all tasks' results: [as they come](Handle::next_result), or else in its
    /// [`Summary`](super::Summary), in the order of their ids.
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

    /// How often each task that this agent pushes is tried before it has failed: by default 3 times.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::init()?;
    /// let mut pool = Options::new().attempts(1).create(&world)?;
    /// pool.push(1, "work")?;
    /// drop(pool.take()?);
    /// assert!(pool.take()?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn attempts(self, attempts: u8) -> Self {
        Self(pool::Options { attempts: attempts.into(), ..self.0 })
    }

    /// Whether the results of the tasks that this agent pushes stay in the pool for tasks and listeners that
    /// come later, as by default. Turn it off in a pool that runs without end.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::init()?;
    /// let mut pool = Options::new().keep_results(false).create(&world)?;
    /// assert!(pool.take()?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn keep_results(self, keep_results: bool) -> Self {
        Self(pool::Options { keep_results, ..self.0 })
    }

    /// Whether the tasks of one priority that this agent pushes go oldest first.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::init()?;
    /// let mut pool = Options::new().fifo(true).create(&world)?;
    /// pool.push(1, "older")?;
    /// pool.push(2, "newer")?;
    /// assert_eq!(pool.take()?.unwrap().id(), 1);
    /// # while let Some(task) = pool.take()? { task.finish([])? }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn fifo(self, fifo: bool) -> Self {
        Self(pool::Options { fifo, ..self.0 })
    }

    /// If any agent turns this off, failed and lost tasks do not show in the job's status.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::init()?;
    /// let mut pool = Options::new().report_failures(false).create(&world)?;
    /// pool.push(1, "work")?;
    /// pool.take()?.unwrap().fail("as expected", false)?;
    /// assert!(pool.take()?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn report_failures(self, report_failures: bool) -> Self {
        Self(pool::Options { report_failures, ..self.0 })
    }

    /// A folder that all agents name and share, from which the same program resumes when it is run again.
    /// A task that is pushed outside any other needs an id of its own, and is skipped if the journal has it.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::init()?;
    /// let folder = std::env::temp_dir().join(format!("journal-{}", std::process::id()));
    /// for run in 0..2 {
    ///     let mut pool = Options::new().journal(&folder).create(&world)?;
    ///     assert_eq!(pool.resumed(), run);
    ///     pool.push(1, "work")?;
    ///     while let Some(task) = pool.take()? {
    ///         assert_eq!(run, 0);
    ///         task.finish([])?;
    ///     }
    /// }
    /// # std::fs::remove_dir_all(folder).unwrap();
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn journal(self, folder: impl Into<PathBuf>) -> Self {
        Self(pool::Options { journal: Some(folder.into()), ..self.0 })
    }

    /// Whether other processes can be [admitted](Handle::admit) later. All founders must say so.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::init()?;
    /// let mut pool = Options::new().joinable(true).create(&world)?;
    /// # while let Some(task) = pool.take()? { task.finish([])? }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn joinable(self, joinable: bool) -> Self {
        Self(pool::Options { joinable, ..self.0 })
    }

    /// Makes this rank an agent of a new pool.
    ///
    /// Every member of `comm` calls it, in the order of its collectives, but none waits for another.
    ///
    /// ```
    /// # use campion::pool::Options;
    /// # let world = campion::init()?;
    /// let mut pool = Options::new().create(&world)?;
    /// pool.push(1, "work")?;
    /// # while let Some(task) = pool.take()? { task.finish([])? }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn create(self, comm: &Comm) -> Result<Pool<'_>> {
        pool::Pool::create(comm.live()?, Ok(self.0)).map(wrap).map_err(error)
    }

    /// Makes this rank an agent of the pool that [admits](Handle::admit) it from the other side of `both`.
    ///
    /// ```
    /// # use campion::{Port, pool::Options};
    /// let world = campion::launch(2)?;
    /// let alone = world.split(world.rank(), 0)?;
    /// if world.rank() == 0 {
    ///     let mut pool = Options::new().joinable(true).create(&alone)?;
    ///     pool.push(1, "work")?;
    ///     let port = Port::open()?;
    ///     world.send(port.name(), 1, 0)?;
    ///     pool.admit(&alone.accept(0, Some(&port))?)?;
    ///     pool.leave()?;
    /// } else {
    ///     let name = String::from_utf8(world.recv_vec(0, 0)?.0).unwrap();
    ///     let both = alone.connect(0, &name)?;
    ///     let mut pool = Options::new().join(&both)?;
    ///     let task = pool.take()?.unwrap();
    ///     assert_eq!(task.payload(), b"work");
    ///     task.finish([])?;
    ///     assert!(pool.take()?.is_none());
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn join(self, both: &Comm) -> Result<Pool<'_>> {
        pool::Pool::join(both.bridge()?, Ok(self.0)).map(wrap).map_err(error)
    }
}

impl<'comm> Pool<'comm> {
    /// As [`Options::create`], with the default options.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let pool = campion::pool::Pool::new(&world)?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn new(comm: &'comm Comm) -> Result<Self> {
        Options::new().create(comm)
    }
}
