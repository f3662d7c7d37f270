//! Arrays that other ranks read and write without the owner's help.

use std::any::TypeId;
use std::marker::PhantomData;
use std::slice;

use datatype::{Buffer, Datatype, Operator};
use rma::{Access, Memory, Target};

use crate::comm::narrow;
use crate::data::{buffer_of, datatype_of, mended};
use crate::process::{self, without_unwinding};
use crate::{Comm, Data, Error, Result};

/// An array of `T` on each rank, zeros at first, that all ranks can read and change.
///
/// Each call is atomic against the others, and is done at its target when it returns. There are no
/// references into a window, since other ranks may write at any time. Dropping it withdraws this
/// rank alone, after which operations on its part fail; [`free`](Self::free) waits for all.
///
/// ```
/// use campion::{Window, op};
///
/// let world = campion::launch(3)?;
/// let tickets = Window::<u64>::new(&world, 4)?;
/// let ticket = tickets.fetch_and(1, 0, 3, op::sum)?;
/// tickets.put(&[world.rank() as u64 + 1], 0, ticket as usize)?;
/// world.barrier()?;
///
/// let mut seen = [0; 4];
/// tickets.get(&mut seen, 0, 0)?;
/// assert_eq!((seen[..3].iter().sum::<u64>(), seen[3]), (6, 3));
/// assert!(tickets.get(&mut seen, 0, 1).is_err());
/// world.barrier()?;
///
/// let won = tickets.compare_and_swap(3, 0, 0, 3)? == 3;
/// assert_eq!(world.allreduce(u32::from(won), op::sum)?, 1);
/// tickets.accumulate(&[5, 6], 1, 0, op::max)?;
/// tickets.free()?;
/// # Ok::<(), campion::Error>(())
/// ```
pub struct Window<T> {
    raw: rma::Window,
    datatype: Datatype,
    items: PhantomData<T>,
}

const CALL: &str = "an operation on a Window";

fn operator<T: Data, F: 'static>() -> Result<Operator> {
    let refusal =
        || Error::invalid("a window combines numbers with the functions of campion::op, and no others");
    T::operator(TypeId::of::<F>()).ok_or_else(refusal)
}

impl<T: Data + Copy> Window<T> {
    /// Makes a window in which this rank has `len` items. Collective.
    ///
    /// ```
    /// let world = campion::launch(2)?;
    /// let window = campion::Window::<f64>::new(&world, if world.rank() == 0 { 100 } else { 0 })?;
    /// window.put(&[0.5], 0, world.rank())?;
    /// window.free()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn new(comm: &Comm, len: usize) -> Result<Self> {
        let memory = Memory::Allocate { len: len.saturating_mul(size_of::<T>()), alignment: align_of::<T>() };
        // SAFETY: the window allocates its own memory.
        let raw = unsafe { rma::Window::new("Window::new", comm.live()?, memory, size_of::<T>().max(1)) }?;
        raw.lock_all(CALL, false)?;
        Ok(Self { raw, datatype: datatype_of::<T>(), items: PhantomData })
    }

    fn perform(&self, access: Access<'_>, count: usize, rank: usize, index: usize) -> Result<()> {
        process::check_open()?;
        let (rank, displacement) = (narrow(rank)?, index.try_into().unwrap_or(isize::MAX));
        let target = Target { rank, displacement, count, datatype: &self.datatype };
        // The flush ends all use of the buffers.
        let work = || self.raw.access(CALL, access, target, false).and(self.raw.flush(CALL, rank, true));
        Ok(without_unwinding(work)?)
    }

    fn combine(
        &self,
        operator: Operator,
        data: &[T],
        old: Option<&mut [T]>,
        rank: usize,
        index: usize,
    ) -> Result<()> {
        let count = old.as_ref().map_or(data.len(), |old| old.len());
        // SAFETY: both outlive `perform`, and `data` is only read.
        let (data, old) = unsafe { (readable(data), old.map(|old| buffer_of(old.as_mut_ptr(), count))) };
        self.perform(Access::Accumulate { operator, data: &data, result: old.as_ref() }, count, rank, index)
    }

    /// Writes `data` into a rank's part, from `index` on.
    ///
    #[doc = with_window!()]
    /// window.put(&[7, 8], 0, 1)?;
    /// assert!(window.put(&[7, 8], 0, 2).is_err(), "the window has three items");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn put(&self, data: &[T], rank: usize, index: usize) -> Result<()> {
        self.combine(Operator::Replace, data, None, rank, index)
    }

    /// Fills `into` from a rank's part, from `index` on.
    ///
    #[doc = with_window!()]
    /// window.put(&[7, 8], 0, 1)?;
    /// let mut items = [9; 3];
    /// window.get(&mut items, 0, 0)?;
    /// assert_eq!(items, [0, 7, 8]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn get(&self, into: &mut [T], rank: usize, index: usize) -> Result<()> {
        mended(self.combine(Operator::NoOp, &[], Some(into), rank, index), into)
    }

    /// Combines `data` into a rank's part with a function of [`op`](crate::op).
    ///
    #[doc = with_window!()]
    /// window.put(&[1, 5], 0, 0)?;
    /// window.accumulate(&[3, 3], 0, 0, campion::op::max)?;
    /// let mut items = [0; 2];
    /// window.get(&mut items, 0, 0)?;
    /// assert_eq!(items, [3, 5]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn accumulate<F: Fn(T, T) -> T + 'static>(
        &self,
        data: &[T],
        rank: usize,
        index: usize,
        _op: F,
    ) -> Result<()> {
        self.combine(operator::<T, F>()?, data, None, rank, index)
    }

    /// As [`accumulate`](Self::accumulate) for one item, and returns the item that was there.
    ///
    #[doc = with_window!()]
    /// let next_ticket = || window.fetch_and(1, 0, 0, campion::op::sum);
    /// assert_eq!([next_ticket()?, next_ticket()?], [0, 1]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn fetch_and<F: Fn(T, T) -> T + 'static>(
        &self,
        value: T,
        rank: usize,
        index: usize,
        _op: F,
    ) -> Result<T> {
        let mut old = value;
        self.combine(operator::<T, F>()?, &[value], Some(slice::from_mut(&mut old)), rank, index)?;
        old.mend();
        Ok(old)
    }

    /// Stores `new` if the item has the bits of `expected`, and returns the item that was there.
    ///
    #[doc = with_window!()]
    /// let claim = |owner| window.compare_and_swap(0, owner, 0, 0);
    /// assert_eq!([claim(7)?, claim(8)?, claim(9)?], [0, 7, 7]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn compare_and_swap(&self, expected: T, new: T, rank: usize, index: usize) -> Result<T> {
        let (inputs, mut old) = ([new, expected], new);
        // SAFETY: all three outlive `perform`, and only `old` is written.
        let (data, compare, result) =
            unsafe { (&readable(&inputs[..1]), &readable(&inputs[1..]), &buffer_of(&raw mut old, 1)) };
        self.perform(Access::CompareAndSwap { data, compare, result }, 1, rank, index)?;
        old.mend();
        Ok(old)
    }

    /// Frees the window once all ranks that have not left are done with it. Collective.
    ///
    #[doc = with_window!()]
    /// window.free()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn free(self) -> Result<()> {
        process::check_open()?;
        self.raw.unlock_all(CALL)?;
        Ok(self.raw.free("Window::free")?)
    }
}

/// # Safety
/// The buffer is only read, and only while `items` lives.
unsafe fn readable<T: Data>(items: &[T]) -> Buffer {
    // SAFETY: as the caller promises.
    unsafe { buffer_of(items.as_ptr().cast_mut(), items.len()) }
}

impl<T> Drop for Window<T> {
    fn drop(&mut self) {
        if process::check_open().is_ok() {
            self.raw.withdraw("the drop of a Window");
        }
    }
}
