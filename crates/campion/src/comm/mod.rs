//! Communicators and groups.

mod construct;
mod group;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use group::Group;

use crate::{Error, Result, process};

/// A set of ranks with a space of messages of its own.
///
/// It is `Send + Sync`, and clones are the same communicator. Any threads may send and receive at once. All
/// members call its collectives in the same order, so give each thread that runs them a [`dup`](Self::dup).
///
/// ```
/// let world = campion::launch(2)?;
/// let other = 1 - world.rank();
/// std::thread::scope(|threads| {
///     threads.spawn(|| world.send(1.5, other, 0).unwrap());
///     assert_eq!(world.recv::<f64>(other, 0).unwrap().0, 1.5);
/// });
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Clone)]
pub struct Comm {
    pub(crate) raw: engine::Comm,
    /// For two jobs that have met, the intercommunicator between them.
    pub(crate) sides: Option<engine::Comm>,
    /// Set while a thread is in a blocking collective.
    pub(crate) in_collective: Arc<AtomicBool>,
}

impl Comm {
    pub(crate) fn new(raw: engine::Comm) -> Self {
        raw.set_returns_errors(true);
        Self { raw, sides: None, in_collective: Arc::default() }
    }

    /// The engine's communicator, for an operation.
    #[inline(always)]
    pub(crate) fn live(&self) -> Result<&engine::Comm> {
        process::check_open().map(|()| &self.raw)
    }

    /// This process's number, from 0.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert!(world.rank() < 2);
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn rank(&self) -> usize {
        self.raw.rank() as usize
    }

    /// The number of ranks.
    ///
    /// ```
    /// assert_eq!(campion::launch(2)?.size(), 2);
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn size(&self) -> usize {
        self.raw.size() as usize
    }

    /// The name of the host that this rank runs on.
    ///
    /// ```
    /// assert!(!campion::init()?.host_name().is_empty());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn host_name(&self) -> String {
        bootstrap::host_name()
    }

    /// The members, in rank order.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.group().rank(), Some(world.rank()));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn group(&self) -> Group {
        Group(self.raw.group().clone())
    }

    /// Names the communicator in this rank's errors and reports.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.set_name("solvers");
    /// assert!(world.send(0, 9, 0).unwrap_err().to_string().contains("solvers"));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn set_name(&self, name: &str) {
        self.raw.set_name(name);
    }

    /// The ranks that have finalized, and whose messages have all arrived. It waits for nobody.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// while world.rank() == 0 && world.finalized() != [1] {
    ///     std::thread::yield_now();
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn finalized(&self) -> Vec<usize> {
        let departed = self.raw.departed().into_iter();
        departed.filter(|&(_, state)| state != engine::State::Failed).map(|(rank, _)| rank as usize).collect()
    }

    /// The same ranks with a space of messages of their own, for an operation that you write yourself.
    ///
    /// All members call it in the same order as their collectives, but it sends nothing and waits for nobody.
    /// Its messages are a little slower than those of a [`dup`](Self::dup).
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let private = world.private()?;
    /// private.send(1, 0, 0)?;
    /// assert_eq!(world.try_probe(campion::ANY_SOURCE, campion::ANY_TAG)?, None);
    /// assert_eq!(private.recv::<i32>(0, 0)?.0, 1);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn private(&self) -> Result<Self> {
        Ok(Self::new(self.live()?.private()?))
    }

    /// Ends the whole job with an exit status, and shows `message` once.
    ///
    /// ```should_panic
    /// campion::launch(2).unwrap().abort(3, "the mesh has no cells");
    /// ```
    pub fn abort(&self, status: i32, message: &str) -> ! {
        self.raw.engine().job().launcher.abort(status, message)
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Comm");
        fields
            .field("name", &self.raw.name())
            .field("rank", &self.rank())
            .field("size", &self.size())
            .finish()
    }
}

/// A rank as the engine takes it, which checks it further.
#[inline(always)]
pub(crate) fn narrow(rank: usize) -> Result<u32> {
    #[cold]
    fn refuse(rank: usize) -> Error {
        Error::invalid(format!("there is no rank {}", rank as isize))
    }
    u32::try_from(rank).map_err(|_| refuse(rank))
}
