//! One message whose parts several threads fill, or use, as they come.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::slice_from_raw_parts_mut;

use super::Boxed;
use super::sets::sealed::outcome_of;
use crate::comm::narrow;
use crate::data::elements_of;
use crate::process::{self, without_unwinding};
use crate::{Comm, Data, Error, Result};

/// A send that can be run many times, whose parts leave one by one. It dereferences to its items.
///
/// ```
/// # let world = campion::launch(2)?;
/// if world.rank() == 0 {
///     world.psend_init(vec![0; 400], 4, 1, 0)?.round(|parts| {
///         std::thread::scope(|threads| {
///             for (index, mut part) in parts.into_iter().enumerate() {
///                 threads.spawn(move || part.fill(index));
///             }
///         })
///     })?;
/// } else {
///     let mut receive = world.precv_init(vec![0usize; 400], 2, 0, 0)?;
///     receive.round(|_| ())?;
///     assert_eq!(receive[399], 3);
/// }
/// # Ok::<(), campion::Error>(())
/// ```
pub struct PartitionedSend<T> {
    raw: engine::PartitionedSend,
    items: Parted<T>,
}

/// One part of a [`PartitionedSend`]'s round. It dereferences to its items, and dropping it sends them.
///
/// ```
/// # let world = campion::init()?;
/// # let mut receive = world.precv_init(vec![0; 2], 1, 0, 0)?;
/// world.psend_init(vec![0; 2], 2, 0, 0)?.round(|mut parts| {
///     let mut last = parts.pop().unwrap();
///     last[0] = 7;
///     drop(last);
/// })?;
/// # receive.round(|_| ())?;
/// # assert_eq!(*receive, [0, 7]);
/// # Ok::<(), campion::Error>(())
/// ```
pub struct Partition<'round, T> {
    send: &'round PartitionedSend<T>,
    index: usize,
    items: PhantomData<&'round mut [T]>,
}

/// A receive that can be run many times, whose parts arrive one by one. It dereferences to its items.
///
/// ```
/// # let world = campion::init()?;
/// let mut receive = world.precv_init(vec![0; 2], 2, 0, 0)?;
/// world.psend_init(vec![1, 2], 1, 0, 0)?.round(|_| ())?;
/// receive.round(|_| ())?;
/// assert_eq!(*receive, [1, 2]);
/// # Ok::<(), campion::Error>(())
/// ```
pub struct PartitionedRecv<T> {
    raw: engine::PartitionedReceive,
    items: Parted<T>,
}

/// The parts of a [`PartitionedRecv`]'s round. Several threads may ask for them.
///
/// ```
/// # let world = campion::init()?;
/// let (mut send, mut receive) = (world.psend_init(vec![7], 1, 0, 0)?, world.precv_init(vec![0], 1, 0, 0)?);
/// receive.round(|arrivals| {
///     assert_eq!(arrivals.get(0)?, None);
///     send.round(|_| ())
/// })??;
/// # Ok::<(), campion::Error>(())
/// ```
pub struct Arrivals<'round, T>(&'round PartitionedRecv<T>);

struct Parted<T> {
    all: Boxed<[T]>,
    partitions: usize,
}

impl<T> Parted<T> {
    fn new(items: Vec<T>, partitions: usize) -> Result<Self> {
        if partitions == 0 || !items.len().is_multiple_of(partitions) {
            return Err(Error::invalid(format!(
                "{} items do not make {partitions} equal parts",
                items.len()
            )));
        }
        Ok(Self { all: Boxed::new(items.into_boxed_slice()), partitions })
    }

    fn part(&self, index: usize) -> *mut [T] {
        let (all, len) = (self.all.as_ptr(), self.all.as_ptr().len() / self.partitions);
        slice_from_raw_parts_mut(all.cast::<T>().wrapping_add(index * len), len)
    }
}

/// # Partitioned requests
/// A send and a receive are paired in the order in which they are set up. They have the same length, but may
/// cut it differently.
impl Comm {
    /// Sets up a send of `items` in `partitions` equal parts.
    ///
    /// ```
    /// assert_eq!(campion::init()?.psend_init(vec![0.0; 6], 3, 0, 0)?.len(), 6);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn psend_init<T: Data>(
        &self,
        items: Vec<T>,
        partitions: usize,
        dest: usize,
        tag: u32,
    ) -> Result<PartitionedSend<T>> {
        let items = Parted::new(items, partitions)?;
        // SAFETY: the items stay in place, and are used only during a round, which borrows them.
        let data = unsafe { elements_of(items.all.as_ptr()) };
        let raw = engine::PartitionedSend::new(self.live()?, data, partitions, narrow(dest)?, tag)?;
        Ok(PartitionedSend { raw, items })
    }

    /// Sets up a receive into `items` in `partitions` equal parts. It takes no wildcards, and no type with a `bool`.
    ///
    /// ```
    /// assert!(campion::init()?.precv_init(vec![0.0; 7], 3, 0, 0).is_err());
    /// # Ok::<(), campion::Error>(())
    /// ```
    ///
    /// ```compile_fail,E0080
    /// campion::init().unwrap().precv_init(vec![false; 6], 3, 0, 0);
    /// ```
    pub fn precv_init<T: Data>(
        &self,
        items: Vec<T>,
        partitions: usize,
        source: usize,
        tag: u32,
    ) -> Result<PartitionedRecv<T>> {
        // Threads share the parts as they arrive, so none could be mended.
        const { assert!(!T::HAS_BOOLS, "a partitioned receive cannot hold a bool; use u8") };
        let items = Parted::new(items, partitions)?;
        // SAFETY: the items stay in place, and are used only during a round, which borrows them.
        let into = unsafe { elements_of(items.all.as_ptr()) };
        let raw = engine::PartitionedReceive::new(self.live()?, into, partitions, narrow(source)?, tag)?;
        Ok(PartitionedRecv { raw, items })
    }
}

impl<T: Data> PartitionedSend<T> {
    /// Gives all parts to `fill`, and returns once they are sent. If `fill` panics, the job ends.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// # let mut receive = world.precv_init(vec![0; 4], 1, 0, 0)?;
    /// let mut send = world.psend_init(vec![0; 4], 2, 0, 0)?;
    /// send.round(|parts| parts.into_iter().for_each(|mut part| part.fill(1)))?;
    /// # receive.round(|_| ())?;
    /// # assert_eq!(*receive, [1; 4]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn round<R>(&mut self, fill: impl FnOnce(Vec<Partition<'_, T>>) -> R) -> Result<R> {
        process::check_open()?;
        let parts =
            || (0..self.items.partitions).map(|index| Partition { send: self, index, items: PhantomData });
        without_unwinding(|| {
            let id = self.raw.start();
            let value = fill(parts().collect());
            // This sends the parts that were forgotten.
            parts().for_each(drop);
            Ok(outcome_of(id).into_result().map(|_| value)?)
        })
    }
}

impl<T: Data> PartitionedRecv<T> {
    /// Runs `consume` while the parts arrive, and returns once all have. If `consume` panics, the job ends.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// # world.psend_init(vec![7], 1, 0, 0)?.round(|_| ())?;
    /// let mut receive = world.precv_init(vec![0], 1, 0, 0)?;
    /// assert_eq!(receive.round(|_| "all here")?, "all here");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn round<R>(&mut self, consume: impl FnOnce(Arrivals<'_, T>) -> R) -> Result<R> {
        process::check_open()?;
        without_unwinding(|| {
            let id = self.raw.start();
            let value = consume(Arrivals(self));
            Ok(outcome_of(id).into_result().map(|_| value)?)
        })
    }
}

impl<'round, T: Data> Arrivals<'round, T> {
    /// Makes progress, and gives a part if it has arrived.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// # world.psend_init(vec![1, 2], 1, 0, 0)?.round(|_| ())?;
    /// world.precv_init(vec![0; 2], 2, 0, 0)?.round(|arrivals| loop {
    ///     if let Some(part) = arrivals.get(1).unwrap() {
    ///         break assert_eq!(part, [2]);
    ///     }
    /// })?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn get(&self, partition: usize) -> Result<Option<&'round [T]>> {
        // SAFETY: the engine checks the index, and writes no more to a part that has arrived.
        Ok(self.0.raw.arrived(partition)?.then(|| unsafe { &*self.0.items.part(partition) }))
    }
}

impl<T> Deref for Partition<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: this is the only way to the part, which the engine reads only after the drop.
        unsafe { &*self.send.items.part(self.index) }
    }
}

impl<T> DerefMut for Partition<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { &mut *self.send.items.part(self.index) }
    }
}

impl<T> Drop for Partition<'_, T> {
    fn drop(&mut self) {
        // It fails only for a part that has been sent. The round reports the errors of the sends.
        let _ = self.send.raw.ready(self.index);
    }
}

macro_rules! with_items {
    ($($name:ident)*) => {$(
        impl<T> Deref for $name<T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                &self.items.all
            }
        }

        impl<T> DerefMut for $name<T> {
            fn deref_mut(&mut self) -> &mut [T] {
                &mut self.items.all
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_struct(stringify!($name)).field("partitions", &self.items.partitions).finish()
            }
        }
    )*};
}

with_items!(PartitionedSend PartitionedRecv);
