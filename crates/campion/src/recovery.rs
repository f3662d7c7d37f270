//! Going on after ranks have left or died.

use crate::{Comm, Error, Request, Result};

/// What [`Comm::agree`] gives. It is the same on every rank, even if some die meanwhile.
///
/// ```
/// let agreement = campion::init()?.agree(6)?;
/// assert_eq!((agreement.flag, agreement.absence), (6, None));
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Agreement {
    /// The bitwise AND of the flags of the ranks that took part.
    pub flag: u32,
    /// Names a rank that has finalized instead, or whose death not every rank has acknowledged.
    pub absence: Option<Error>,
}

impl Agreement {
    fn of(agreement: engine::Agreement) -> Self {
        Self { flag: agreement.flag, absence: agreement.error.map(Error::from) }
    }
}

/// # When ranks leave or die
/// A job outlives a death only under `mpiexec --survive`, or with `CAMPION_SURVIVE=1`.
impl Comm {
    /// The ranks that have neither died nor finalized, in their old order. All of those call it.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// if world.rank() > 0 {
    ///     assert_eq!(world.shrink()?.allgather(world.rank())?, [1, 2]);
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn shrink(&self) -> Result<Self> {
        Ok(Self::new(self.live()?.shrink("shrink")?))
    }

    /// Starts a [`shrink`](Self::shrink).
    ///
    /// ```
    /// assert_eq!(campion::launch(2)?.ishrink()?.wait()?.size(), 2);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn ishrink(&self) -> Result<Request<Self>> {
        let shrunk = self.live()?.shrink_later();
        Ok(crate::start(async { Ok(Self::new(shrunk.await?)) }))
    }

    /// Agrees on the bitwise AND of the ranks' flags. All that remain call it.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// if world.rank() > 0 {
    ///     let agreement = world.agree(4 | world.rank() as u32)?;
    ///     assert_eq!(agreement.flag, 4);
    ///     assert!(matches!(agreement.absence, Some(campion::Error::Finalized { rank: Some(0), .. })));
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn agree(&self, flag: u32) -> Result<Agreement> {
        Ok(Agreement::of(self.live()?.agree("agree", flag)))
    }

    /// Starts an [`agree`](Self::agree).
    ///
    /// ```
    /// assert_eq!(campion::launch(2)?.iagree(5)?.wait()?.flag, 5);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn iagree(&self, flag: u32) -> Result<Request<Agreement>> {
        let agreement = self.live()?.agree_later(flag);
        Ok(crate::start(async { Ok(Agreement::of(agreement.await)) }))
    }

    /// Ends every operation on this communicator, on all ranks, with [`Error::Revoked`]. One rank calls it, to
    /// bring the others to a [`shrink`](Self::shrink) or an [`agree`](Self::agree), which still work.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// if world.rank() == 0 {
    ///     world.revoke()?;
    /// }
    /// assert!(matches!(world.recv::<i32>(0, 0), Err(campion::Error::Revoked { .. })));
    /// world.shrink()?.barrier()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn revoke(&self) -> Result<()> {
        self.live().map(engine::Comm::revoke)
    }

    /// Whether this rank has heard of a [`revoke`](Self::revoke).
    ///
    /// ```
    /// let world = campion::init()?;
    /// world.revoke()?;
    /// assert!(world.is_revoked());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn is_revoked(&self) -> bool {
        self.live().is_ok_and(engine::Comm::is_revoked)
    }

    /// The ranks that this one knows to have died, oldest death first.
    ///
    /// ```
    /// assert!(campion::init()?.failed().is_empty());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn failed(&self) -> Vec<usize> {
        self.live().map(|comm| ranks_in(comm, &comm.failed())).unwrap_or_default()
    }

    /// Acknowledges the deaths that are known, and gives their ranks. Until then, a receive from
    /// [`ANY_SOURCE`](crate::ANY_SOURCE) fails rather than wait, since a dead rank may have been its sender.
    ///
    /// ```
    /// assert!(campion::init()?.acknowledge_failed().is_empty());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn acknowledge_failed(&self) -> Vec<usize> {
        self.live().map(|comm| ranks_in(comm, &comm.acknowledge_failed(u32::MAX))).unwrap_or_default()
    }
}

fn ranks_in(comm: &engine::Comm, dead: &engine::Group) -> Vec<usize> {
    dead.peers().filter_map(|peer| comm.addressed().rank_of(peer)).map(|rank| rank as usize).collect()
}
