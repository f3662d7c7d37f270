//! Collectives among the neighbours of a topology.

use std::ptr::from_mut;

use engine::collective::{Blocks, NeighbourAllgather, NeighbourAlltoall};

use super::nonblocking::Keeping;
use super::ragged::{filled, lengths, readable, room_for, slices, writable};
use super::{Call, zeros};
use crate::data::{elements_of, mended};
use crate::{Data, Request, Result, SendBuf, Topology};

/// # Collectives among neighbours
/// Blocks are sent in the order of [`destinations`](Self::destinations), and received in the order of
/// [`sources`](Self::sources). One from beyond a grid's edge is left as it was, or is zeros in a new vector.
impl Topology {
    /// Sends `mine` to every destination, and gives the block of each source.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let line = world.grid([2], [false])?;
    /// assert_eq!(line.neighbour_allgather(&[line.rank() + 1])?, [[0, 2], [1, 0]][line.rank()]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn neighbour_allgather<T: Data>(&self, mine: &[T]) -> Result<Vec<T>> {
        let mut theirs = zeros::<T>(mine.len() * self.sources().len());
        // SAFETY: the collective ends within this call.
        let (mine, all, each) =
            unsafe { (mine.readable(), elements_of(from_mut(&mut theirs[..])), mine.len()) };
        let operation =
            NeighbourAllgather { topology: self.layout.clone(), mine, into: Blocks::Regular { all, each } };
        mended(self.call("neighbour_allgather")?.run(&operation), &mut theirs).map(|()| theirs)
    }

    /// Sends each destination its block of `data`, and fills `into` with the block of each source. All blocks
    /// have `each` items. This is a halo exchange.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let circle = world.grid([2], [true])?;
    /// let (first, mut halo) = (10 * circle.rank(), [0; 2]);
    /// circle.neighbour_alltoall_into(&[first, first + 9], &mut halo, 1)?;
    /// assert_eq!(halo, [[19, 10], [9, 0]][circle.rank()]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn neighbour_alltoall_into<T: Data>(&self, data: &[T], into: &mut [T], each: usize) -> Result<()> {
        let call = self.call("neighbour_alltoall")?;
        // SAFETY: the collective ends within this call.
        mended(call.run(&unsafe { self.exchange(call, data, into, each) }?), into)
    }

    /// Starts a [`neighbour_alltoall_into`](Self::neighbour_alltoall_into) a new vector.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let circle = world.grid([1], [true])?;
    /// assert_eq!(circle.ineighbour_alltoall(vec![1, 2], 1)?.wait()?, [2, 1]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn ineighbour_alltoall<T: Data>(&self, data: Vec<T>, each: usize) -> Result<Request<Vec<T>>> {
        let call = self.call("ineighbour_alltoall")?;
        // SAFETY: both vectors are kept until the collective has ended.
        let describe = |into: &mut [T]| Ok(Keeping(unsafe { self.exchange(call, &data, into, each) }?, data));
        call.start(zeros(each.saturating_mul(self.sources().len())), describe)
    }

    /// Sends each destination its slice, and gives that of each source. The lengths are exchanged first.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let line = world.grid([2], [false])?;
    /// let theirs = line.neighbour_alltoall_vecs(&[vec![1], vec![2, 2]])?;
    /// assert_eq!(theirs, [[vec![], vec![1]], [vec![2, 2], vec![]]][line.rank()]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn neighbour_alltoall_vecs<T: Data>(&self, data: &[impl AsRef<[T]>]) -> Result<Vec<Vec<T>>> {
        let (call, data) = (self.call("neighbour_alltoall_vecs")?, slices(data));
        call.expect("slices, one for each destination", data.len(), self.destinations().len())?;
        let mut their_lengths = zeros(self.sources().len());
        self.neighbour_alltoall_into(&lengths(&data), &mut their_lengths, 1)?;
        let mut lists = room_for(their_lengths);
        // SAFETY: the collective ends within this call.
        let (data, into) = unsafe { (readable(&data), writable(&mut lists)) };
        call.run(&NeighbourAlltoall { topology: self.layout.clone(), data, into }).map(|()| filled(lists))
    }

    /// # Safety
    /// The memory stays valid until the collective has ended.
    unsafe fn exchange<T: Data>(
        &self,
        call: Call<'_>,
        data: &[T],
        into: &mut [T],
        each: usize,
    ) -> Result<NeighbourAlltoall> {
        call.expect("items to send", data.len(), each.saturating_mul(self.destinations().len()))?;
        call.expect("items of room to receive", into.len(), each.saturating_mul(self.sources().len()))?;
        // SAFETY: passed on to the caller.
        let [data, into] = unsafe { [elements_of(data), elements_of(from_mut(into))] }
            .map(|all| Blocks::Regular { all, each });
        Ok(NeighbourAlltoall { topology: self.layout.clone(), data, into })
    }
}
