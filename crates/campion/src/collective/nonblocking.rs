//! Collectives as requests, which own their vectors.

use std::ptr::from_mut;

use engine::collective::{
    Allgather, Allreduce, Alltoall, Barrier, Bcast, Collective, Exscan, Link, Reduce, Scan, Scatter,
};

use super::{Call, in_place, zeros};
use crate::request::Keep;
use crate::{Comm, Data, RecvBuf, Request, Result, SendBuf};

/// A collective, and the memory that it reads.
pub(super) struct Keeping<C, K>(pub C, pub K);

impl<C: Collective, K: Send + Sync> Collective for Keeping<C, K> {
    fn run(&self, link: &Link<'_>) -> impl Future<Output = ()> {
        self.0.run(link)
    }

    fn operands(&self) -> Option<&engine::collective::Operands> {
        self.0.operands()
    }

    fn kind(&self) -> &'static str {
        self.0.kind()
    }

    fn terms(&self, comm: &engine::Comm) -> engine::collective::Terms {
        self.0.terms(comm)
    }
}

impl Call<'_> {
    /// Starts the operation that `describe` makes of `result`, which stays valid until that has ended.
    pub(super) fn start<T: Data, C: Collective + 'static>(
        self,
        result: Vec<T>,
        describe: impl FnOnce(&mut [T]) -> Result<C>,
    ) -> Result<Request<Vec<T>>> {
        // SAFETY: a vector's items stay in place when it is moved.
        unsafe {
            Request::holding(result, Keep::filled(), None, |result| Ok(self.comm.start(describe(result)?)))
        }
    }
}

/// # Collectives as requests
/// Each takes its place in the communicator's order when it is called, and goes on whenever this rank tests,
/// waits or blocks. Blocks are equal. A request that is dropped runs on.
impl Comm {
    /// Starts a [`barrier`](Self::barrier).
    ///
    /// ```
    /// campion::launch(2)?.ibarrier()?.wait()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn ibarrier(&self) -> Result<Request<()>> {
        // SAFETY: it uses no memory.
        unsafe { Request::holding((), Keep::Indirect, None, |()| Ok(self.live()?.start(Barrier))) }
    }

    /// Starts a [`broadcast`](Self::broadcast).
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.ibroadcast(world.rank(), 1)?.wait()?, 1);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn ibroadcast<B: RecvBuf + Send + 'static>(&self, data: B, root: usize) -> Result<Request<B>> {
        let call = self.call("ibroadcast")?;
        let root = call.root(root)?;
        // SAFETY: the request keeps the bytes in place until the collective has ended.
        unsafe {
            Request::holding(data, Keep::filled(), None, |it| {
                Ok(call.comm.start(Bcast { data: it.writable(), root }))
            })
        }
    }

    /// Starts to give the root every rank's block. Elsewhere the result is empty.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.igather(vec![world.rank()], 0)?.wait()?, [vec![0, 1], vec![]][world.rank()]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn igather<T: Data>(&self, mine: Vec<T>, root: usize) -> Result<Request<Vec<T>>> {
        let call = self.call("igather")?;
        let all = zeros(if self.rank() == root { mine.len() * self.size() } else { 0 });
        // SAFETY: both vectors are kept until the collective has ended.
        call.start(all, |all| Ok(Keeping(unsafe { call.rooted(&mine[..], from_mut(all), root) }?, mine)))
    }

    /// Starts to give each rank its `each` items of the root's `all`.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.iscatter(vec![0, 1], 1, 0)?.wait()?, [world.rank()]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn iscatter<T: Data>(&self, all: Vec<T>, each: usize, root: usize) -> Result<Request<Vec<T>>> {
        let call = self.call("iscatter")?;
        call.start(zeros(each), |mine| {
            // SAFETY: both vectors are kept until the collective has ended.
            Ok(Keeping(Scatter(unsafe { call.rooted(from_mut(mine), &all[..], root) }?), all))
        })
    }

    /// Starts to give all ranks every rank's block.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.iallgather(vec![world.rank()])?.wait()?, [0, 1]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn iallgather<T: Data>(&self, mine: Vec<T>) -> Result<Request<Vec<T>>> {
        let call = self.call("iallgather")?;
        call.start(zeros::<T>(mine.len() * self.size()), |all| {
            // SAFETY: both vectors are kept until the collective has ended.
            let (block, all) = unsafe { (mine.readable(), call.blocks(from_mut(all), mine.len())?) };
            Ok(Keeping(Allgather { mine: Some(block), all }, mine))
        })
    }

    /// Starts an [`alltoall`](Self::alltoall).
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.ialltoall(vec![world.rank(); 2])?.wait()?, [0, 1]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn ialltoall<T: Data>(&self, data: Vec<T>) -> Result<Request<Vec<T>>> {
        let call = self.call("ialltoall")?;
        let each = call.share(data.len())?;
        call.start(zeros::<T>(data.len()), |into| {
            // SAFETY: both vectors are kept until the collective has ended.
            let (blocks, into) =
                unsafe { (call.blocks(&data[..], each)?, call.blocks(from_mut(into), each)?) };
            Ok(Keeping(Alltoall { data: Some(blocks), into }, data))
        })
    }

    /// Starts an [`allreduce_slice`](Self::allreduce_slice).
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.iallreduce(vec![1, 2], campion::op::sum)?.wait()?, [2, 4]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn iallreduce<T: Data>(
        &self,
        items: Vec<T>,
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<Request<Vec<T>>> {
        // SAFETY: the vector is kept until the collective has ended.
        self.call("iallreduce")?.start(items, |items| Ok(Allreduce(unsafe { in_place(items, op) })))
    }

    /// Starts a [`reduce_slice`](Self::reduce_slice).
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.ireduce(vec![1], campion::op::sum, 1)?.wait()?, [1 + world.rank()]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn ireduce<T: Data>(
        &self,
        items: Vec<T>,
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
        root: usize,
    ) -> Result<Request<Vec<T>>> {
        let call = self.call("ireduce")?;
        // SAFETY: the vector is kept until the collective has ended.
        call.start(items, |items| Ok(Reduce(unsafe { in_place(items, op) }, call.root(root)?)))
    }

    /// Starts a [`scan_slice`](Self::scan_slice).
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.iscan(vec![1], campion::op::sum)?.wait()?, [1 + world.rank()]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn iscan<T: Data>(
        &self,
        items: Vec<T>,
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<Request<Vec<T>>> {
        // SAFETY: the vector is kept until the collective has ended.
        self.call("iscan")?.start(items, |items| Ok(Scan(unsafe { in_place(items, op) })))
    }

    /// Starts an [`exscan_slice`](Self::exscan_slice).
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// assert_eq!(world.iexscan(vec![1], campion::op::sum)?.wait()?, [world.rank().max(1)]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn iexscan<T: Data>(
        &self,
        items: Vec<T>,
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<Request<Vec<T>>> {
        // SAFETY: the vector is kept until the collective has ended.
        self.call("iexscan")?.start(items, |items| Ok(Exscan(unsafe { in_place(items, op) })))
    }

    /// Starts a [`reduce_scatter`](Self::reduce_scatter).
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let mine = world.ireduce_scatter(vec![0, 1], &[1, 1], campion::op::sum)?.wait()?;
    /// assert_eq!(mine, [2 * world.rank()]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn ireduce_scatter<T: Data>(
        &self,
        items: Vec<T>,
        counts: &[usize],
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Result<Request<Vec<T>>> {
        let call = self.call("ireduce_scatter")?;
        // SAFETY: both vectors are kept until the collective has ended.
        unsafe {
            let (operation, mine) = call.reduce_scatter(&items, counts, op)?;
            Request::holding(mine, Keep::filled(), None, |_| Ok(call.comm.start(Keeping(operation, items))))
        }
    }
}
