//! Blocking collectives whose blocks differ in length. The lengths are exchanged first.

use engine::collective::{Allgather, Alltoall, Blocks, Gather, Scatter};

use super::zeros;
use crate::data::mended;
use crate::{Comm, Data, RecvBuf, Result, SendBuf};

/// # Collectives that find out the lengths
/// Each costs one small collective more than the form with equal blocks.
impl Comm {
    /// Gives every rank the root's slice. Elsewhere `data` is not used.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let mine = vec![7; 2 + world.rank()];
    /// assert_eq!(world.broadcast_vec(&mine, 0)?, [7, 7]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn broadcast_vec<T: Data>(&self, data: &[T], root: usize) -> Result<Vec<T>> {
        let mut len = data.len();
        self.broadcast(&mut len, root)?;
        let mut items = if self.rank() == root { data.to_vec() } else { zeros(len) };
        self.broadcast(&mut items, root).map(|()| items)
    }

    /// Gives the root every rank's slice.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// if let Some(all) = world.gather_vecs(&vec![7; world.rank()], 0)? {
    ///     assert_eq!(all, [vec![], vec![7], vec![7, 7]]);
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn gather_vecs<T: Data>(&self, mine: &[T], root: usize) -> Result<Option<Vec<Vec<T>>>> {
        let call = self.call("gather_vecs")?;
        let mut lists = self.gather(mine.len(), root)?.map(room_for);
        // SAFETY: the collective ends within this call.
        let (mine, all) = unsafe { (mine.readable(), writable(lists.as_deref_mut().unwrap_or_default())) };
        call.run(&Gather { mine: Some(mine), all, root: call.root(root)? }).map(|()| lists.map(filled))
    }

    /// Gives each rank its slice of the root's. Elsewhere `all` is not used.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mine = world.scatter_vecs(&["one", "three"].map(str::as_bytes), 0)?;
    /// assert_eq!(mine.len(), [3, 5][world.rank()]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn scatter_vecs<T: Data>(&self, all: &[impl AsRef<[T]>], root: usize) -> Result<Vec<T>> {
        let (call, all) = (self.call("scatter_vecs")?, slices(all));
        if self.rank() == root {
            call.expect("slices, one for each rank", all.len(), self.size())?;
        }
        let mut items = zeros(self.scatter(&lengths(&all), root)?);
        // SAFETY: the collective ends within this call.
        let (mine, all) = unsafe { (Some(items.writable()), readable(&all)) };
        mended(call.run(&Scatter(Gather { mine, all, root: call.root(root)? })), &mut items).map(|()| items)
    }

    /// Gives all ranks every rank's slice.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// assert_eq!(world.allgather_vecs(&vec![world.rank(); world.rank()])?.concat(), [1, 2, 2]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn allgather_vecs<T: Data>(&self, mine: &[T]) -> Result<Vec<Vec<T>>> {
        let call = self.call("allgather_vecs")?;
        let mut lists = room_for(self.allgather(mine.len())?);
        // SAFETY: the collective ends within this call.
        let (mine, all) = unsafe { (Some(mine.readable()), writable(&mut lists)) };
        call.run(&Allgather { mine, all }).map(|()| filled(lists))
    }

    /// Sends each rank its slice, and gives the one that each has for this rank.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let rank = world.rank();
    /// let theirs = world.alltoall_vecs(&[vec![rank], vec![rank; 2]])?;
    /// assert_eq!(theirs, [vec![0; rank + 1], vec![1; rank + 1]]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn alltoall_vecs<T: Data>(&self, data: &[impl AsRef<[T]>]) -> Result<Vec<Vec<T>>> {
        let (call, data) = (self.call("alltoall_vecs")?, slices(data));
        call.expect("slices, one for each rank", data.len(), self.size())?;
        let mut lists = room_for(self.alltoall(&lengths(&data))?);
        // SAFETY: the collective ends within this call.
        let (data, into) = unsafe { (Some(readable(&data)), writable(&mut lists)) };
        call.run(&Alltoall { data, into }).map(|()| filled(lists))
    }
}

/// Asks `as_ref` once, since it need not give the same answer twice.
pub(super) fn slices<T>(lists: &[impl AsRef<[T]>]) -> Vec<&[T]> {
    lists.iter().map(AsRef::as_ref).collect()
}

pub(super) fn lengths<T>(slices: &[&[T]]) -> Vec<usize> {
    slices.iter().map(|slice| slice.len()).collect()
}

pub(super) fn room_for<T: Data>(lengths: Vec<usize>) -> Vec<Vec<T>> {
    lengths.into_iter().map(zeros).collect()
}

/// Lists from [`room_for`], once their collective has ended.
pub(super) fn filled<T: Data>(mut lists: Vec<Vec<T>>) -> Vec<Vec<T>> {
    lists.iter_mut().for_each(RecvBuf::mend);
    lists
}

/// # Safety
/// The memory stays valid until the collective has ended.
pub(super) unsafe fn readable<T: Data>(slices: &[&[T]]) -> Blocks {
    // SAFETY: passed on to the caller.
    Blocks::Listed(slices.iter().map(|slice| unsafe { slice.readable() }).collect())
}

/// # Safety
/// As for [`readable`].
pub(super) unsafe fn writable<T: Data>(lists: &mut [Vec<T>]) -> Blocks {
    // SAFETY: passed on to the caller.
    Blocks::Listed(lists.iter_mut().map(|list| unsafe { list.writable() }).collect())
}
