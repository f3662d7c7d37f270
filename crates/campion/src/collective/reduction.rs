//! Blocking reductions.

use std::ptr::from_mut;
use std::slice;

use engine::collective::{Allreduce, Exscan, Operands, Reduce, ReduceScatter, Scan, Shares};

use super::{Call, in_place, zeros};
use crate::data::{elements_of, mended};
use crate::reducer::{Reduction, operation};
use crate::{Comm, Data, Result, op};

/// # Reductions
/// `op` is a function of [`op`](crate::op), or any associative closure. It is applied in rank order, to the
/// items of a slice one by one, and all ranks get the same bits. If it panics, the job ends.
impl Comm {
    /// Combines all ranks' values, for all.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// #[derive(Clone, Copy, campion::Data)]
    /// struct Best { cost: f64, rank: usize }
    ///
    /// let mine = Best { cost: [0.7, 0.2, 0.4][world.rank()], rank: world.rank() };
    /// assert_eq!(world.allreduce(mine, |a, b| if b.cost < a.cost { b } else { a })?.rank, 1);
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn allreduce<T: Data>(
        &self,
        mut mine: T,
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<T> {
        self.allreduce_slice(slice::from_mut(&mut mine), op).map(|()| mine)
    }

    /// Replaces each item with the combination of all ranks'.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let mut totals = [1, world.rank()];
    /// world.allreduce_slice(&mut totals, campion::op::sum)?;
    /// assert_eq!(totals, [3, 3]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn allreduce_slice<T: Data>(
        &self,
        items: &mut [T],
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<()> {
        // SAFETY: the collective ends within this call.
        mended(self.call("allreduce")?.run(&Allreduce(unsafe { in_place(items, op) })), items)
    }

    /// As [`allreduce_slice`](Self::allreduce_slice), for an array or a view. It needs the `ndarray` feature.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mut forces = ndarray::array![[1, 2], [3, 4]];
    /// world.allreduce_array(&mut forces.column_mut(1), campion::op::sum)?;
    /// assert_eq!(forces, ndarray::array![[1, 4], [3, 8]]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[cfg(feature = "ndarray")]
    pub fn allreduce_array<T: Data, S: ndarray::DataMut<Elem = T>, D: ndarray::Dimension>(
        &self,
        array: &mut ndarray::ArrayBase<S, D>,
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<()> {
        if let Some(items) = array.as_slice_mut() {
            return self.allreduce_slice(items, op);
        }
        let mut items = Vec::from_iter(array.iter().copied());
        self.allreduce_slice(&mut items, op)?;
        array.iter_mut().zip(items).for_each(|(place, item)| *place = item);
        Ok(())
    }

    /// Whether it holds on every rank.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert!(!world.all(world.rank() == 0)?);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn all(&self, holds: bool) -> Result<bool> {
        self.any(!holds).map(|fails| !fails)
    }

    /// Whether it holds on any rank.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert!(world.any(world.rank() == 0)?);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn any(&self, holds: bool) -> Result<bool> {
        Ok(self.allreduce(u8::from(holds), op::or)? != 0)
    }

    /// Combines all ranks' values, for the root.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// assert_eq!(world.reduce(2, campion::op::product, 0)?, (world.rank() == 0).then_some(8));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn reduce<T: Data>(
        &self,
        mut mine: T,
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
        root: usize,
    ) -> Result<Option<T>> {
        self.reduce_slice(slice::from_mut(&mut mine), op, root)
            .map(|()| (self.rank() == root).then_some(mine))
    }

    /// Replaces each of the root's items with the combination of all ranks'. The others' stay as they are.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let mut counts = [1; 4];
    /// world.reduce_slice(&mut counts, campion::op::sum, 0)?;
    /// assert_eq!(counts, if world.rank() == 0 { [3; 4] } else { [1; 4] });
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn reduce_slice<T: Data>(
        &self,
        items: &mut [T],
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
        root: usize,
    ) -> Result<()> {
        let call = self.call("reduce")?;
        // SAFETY: the collective ends within this call.
        mended(call.run(&Reduce(unsafe { in_place(items, op) }, call.root(root)?)), items)
    }

    /// Combines the values of the ranks up to and including this one.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// assert_eq!(world.scan(1, campion::op::sum)?, world.rank() + 1);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn scan<T: Data>(&self, mut mine: T, op: impl Fn(T, T) -> T + Send + Sync + 'static) -> Result<T> {
        self.scan_slice(slice::from_mut(&mut mine), op).map(|()| mine)
    }

    /// As [`scan`](Self::scan), for each item in place.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let mut ends = [1; 2];
    /// world.scan_slice(&mut ends, campion::op::sum)?;
    /// assert_eq!(ends, [world.rank() + 1; 2]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn scan_slice<T: Data>(
        &self,
        items: &mut [T],
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<()> {
        // SAFETY: the collective ends within this call.
        mended(self.call("scan")?.run(&Scan(unsafe { in_place(items, op) })), items)
    }

    /// Combines the values of the ranks before this one, of which rank 0 has none.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let offset = world.exscan(10, campion::op::sum)?.unwrap_or(0);
    /// assert_eq!(offset, 10 * world.rank());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn exscan<T: Data>(
        &self,
        mut mine: T,
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<Option<T>> {
        self.exscan_slice(slice::from_mut(&mut mine), op).map(|()| (self.rank() > 0).then_some(mine))
    }

    /// As [`exscan`](Self::exscan), for each item in place. Rank 0's stay as they are.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let mut starts = [1; 2];
    /// world.exscan_slice(&mut starts, campion::op::sum)?;
    /// assert_eq!(starts, [world.rank().max(1); 2]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn exscan_slice<T: Data>(
        &self,
        items: &mut [T],
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<()> {
        // SAFETY: the collective ends within this call.
        mended(self.call("exscan")?.run(&Exscan(unsafe { in_place(items, op) })), items)
    }

    /// Combines all ranks' items, and gives each rank its part of the result, as long as `counts` says.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mine = world.reduce_scatter(&[1, 2, 3], &[1, 2], campion::op::sum)?;
    /// assert_eq!(mine, [vec![2], vec![4, 6]][world.rank()]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn reduce_scatter<T: Data>(
        &self,
        items: &[T],
        counts: &[usize],
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let call = self.call("reduce_scatter")?;
        // SAFETY: the collective ends within this call.
        let (operation, mut mine) = unsafe { call.reduce_scatter(items, counts, op) }?;
        mended(call.run(&operation), &mut mine).map(|()| mine)
    }
}

impl Call<'_> {
    /// The operation, and the vector that it fills.
    ///
    /// # Safety
    /// That and `items` stay valid until the collective has ended.
    pub(super) unsafe fn reduce_scatter<T: Data>(
        self,
        items: &[T],
        counts: &[usize],
        function: impl Reduction<T>,
    ) -> Result<(ReduceScatter, Vec<T>)> {
        self.expect("counts, one for each rank", counts.len(), self.size())?;
        let shares = Shares::from_counts(counts.iter().copied());
        self.expect("items, the sum of the counts", items.len(), shares.of(counts.len() - 1).end)?;
        let mut mine = zeros(counts[self.comm.rank() as usize]);
        // SAFETY: passed on to the caller.
        let (input, output) = unsafe { (elements_of(items), elements_of(from_mut(&mut mine[..]))) };
        Ok((ReduceScatter(Operands { input, output, op: operation(function) }, shares), mine))
    }
}
