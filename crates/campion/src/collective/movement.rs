//! Blocking collectives that move equal blocks.

use std::ptr::from_mut;

use engine::collective::{Allgather, Alltoall, Barrier, Bcast, Scatter};

use super::zeros;
use crate::data::mended;
use crate::{Comm, Data, RecvBuf, Result, SendBuf, data};

/// # Collectives that move equal blocks
/// All members call a communicator's collectives in the same order, with the same root, types and lengths.
impl Comm {
    /// Waits until all ranks have come. If one has finalized, it fails on all the others.
    ///
    /// ```
    /// campion::launch(3)?.barrier()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn barrier(&self) -> Result<()> {
        self.call("barrier")?.run(&Barrier)
    }

    /// Fills every rank's buffer from the root's.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let mut steps = if world.rank() == 0 { 100 } else { 0 };
    /// world.broadcast(&mut steps, 0)?;
    /// assert_eq!(steps, 100);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn broadcast(&self, data: &mut (impl RecvBuf + ?Sized), root: usize) -> Result<()> {
        let call = self.call("broadcast")?;
        // SAFETY: the collective ends within this call.
        mended(call.run(&Bcast { data: unsafe { data.writable() }, root: call.root(root)? }), data)
    }

    /// Gives the root every rank's value.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// assert_eq!(world.gather(world.rank(), 0)?, (world.rank() == 0).then(|| vec![0, 1, 2]));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn gather<T: Data>(&self, mine: T, root: usize) -> Result<Option<Vec<T>>> {
        let mut all = (self.rank() == root).then(|| zeros(self.size()));
        self.gather_into(&[mine], all.as_deref_mut().unwrap_or_default(), root).map(|()| all)
    }

    /// Fills the root's `all` with every rank's block. Elsewhere `all` is not used.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mut all = [9; 4];
    /// world.gather_into(&[world.rank(); 2], &mut all, 0)?;
    /// assert_eq!(all, if world.rank() == 0 { [0, 0, 1, 1] } else { [9; 4] });
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn gather_into<T: Data>(&self, mine: &[T], all: &mut [T], root: usize) -> Result<()> {
        let call = self.call("gather")?;
        // SAFETY: the collective ends within this call.
        mended(call.run(&unsafe { call.rooted(mine, from_mut(all), root) }?), all)
    }

    /// Gives each rank its item of the root's `all`. Elsewhere `all` is not used.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// assert_eq!(world.scatter(&[0, 10, 20], 0)?, 10 * world.rank());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn scatter<T: Data>(&self, all: &[T], root: usize) -> Result<T> {
        let mut mine = [data::zeroed()];
        self.scatter_into(all, &mut mine, root).map(|()| mine[0])
    }

    /// Fills each rank's `mine` with its block of the root's `all`.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mut mine = [0; 2];
    /// world.scatter_into(&[0, 0, 1, 1], &mut mine, 0)?;
    /// assert_eq!(mine, [world.rank(); 2]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn scatter_into<T: Data>(&self, all: &[T], mine: &mut [T], root: usize) -> Result<()> {
        let call = self.call("scatter")?;
        // SAFETY: the collective ends within this call.
        mended(call.run(&Scatter(unsafe { call.rooted(from_mut(mine), all, root) }?)), mine)
    }

    /// Gives all ranks every rank's value.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// assert_eq!(world.allgather(world.rank())?, [0, 1, 2]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn allgather<T: Data>(&self, mine: T) -> Result<Vec<T>> {
        let mut all = zeros(self.size());
        self.allgather_into(&[mine], &mut all).map(|()| all)
    }

    /// Fills `all` with every rank's block.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mut all = [0; 4];
    /// world.allgather_into(&[world.rank(); 2], &mut all)?;
    /// assert_eq!(all, [0, 0, 1, 1]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn allgather_into<T: Data>(&self, mine: &[T], all: &mut [T]) -> Result<()> {
        let call = self.call("allgather")?;
        // SAFETY: the collective ends within this call.
        let (mine, blocks) = unsafe { (Some(mine.readable()), call.blocks(from_mut(all), mine.len())?) };
        mended(call.run(&Allgather { mine, all: blocks }), all)
    }

    /// Sends each rank its block of `data`, and gives the blocks that the ranks have for this one.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let rank = world.rank();
    /// assert_eq!(world.alltoall(&[10 * rank, 10 * rank + 1])?, [rank, 10 + rank]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn alltoall<T: Data>(&self, data: &[T]) -> Result<Vec<T>> {
        let mut theirs = zeros(data.len());
        self.alltoall_into(data, &mut theirs).map(|()| theirs)
    }

    /// As [`alltoall`](Self::alltoall), into a buffer as long as `data`.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mut theirs = [9; 2];
    /// world.alltoall_into(&[world.rank(); 2], &mut theirs)?;
    /// assert_eq!(theirs, [0, 1]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn alltoall_into<T: Data>(&self, data: &[T], into: &mut [T]) -> Result<()> {
        let call = self.call("alltoall")?;
        let each = call.share(data.len())?;
        // SAFETY: the collective ends within this call.
        let (data, blocks) = unsafe { (call.blocks(data, each)?, call.blocks(from_mut(into), each)?) };
        mended(call.run(&Alltoall { data: Some(data), into: blocks }), into)
    }
}
