//! Reading and writing.

use engine::Outcome;
use io::Direction::{self, Read, Write};
use io::Memory;

use super::File;
use crate::data::{elements_of, mended};
use crate::process::{engine, without_unwinding};
use crate::{Data, RecvBuf, Request, Result, start};

/// Where a read or a write starts. A plain number is an offset.
///
#[doc = with_file!()]
/// file.write(At::Own, b"ab")?;
/// file.write(At::Own, b"cd")?;
/// file.write(At::Offset(1), b"-")?;
/// assert_eq!(std::fs::read(path).unwrap(), b"a-cd");
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum At {
    /// So many items into the view.
    Offset(u64),
    /// At this rank's pointer, which moves on.
    Own,
    /// At the pointer that all ranks share, which moves on. In a collective call they go in rank order.
    Shared,
}

impl From<u64> for At {
    fn from(offset: u64) -> Self {
        Self::Offset(offset)
    }
}

impl At {
    fn raw(self) -> io::At {
        match self {
            Self::Offset(offset) => io::At::Offset(offset),
            Self::Own => io::At::Individual,
            Self::Shared => io::At::Shared,
        }
    }
}

/// # Safety
/// The items stay valid until the access has ended, and are writable if it reads the file.
unsafe fn memory<T: Data>(items: *const [T]) -> Memory {
    // SAFETY: passed on to the caller.
    Memory { data: unsafe { elements_of(items) }, conversion: None }
}

/// How many whole items were moved.
fn count<T: Data>(outcome: Outcome) -> Result<usize> {
    Ok(outcome.into_result()?.len / T::SHAPE.packed.max(1))
}

/// # Reading and writing
///
/// A read gives the number of items that it found, which is short at the end of the file.
impl File {
    /// Reads without the other ranks.
    ///
    #[doc = with_file!()]
    /// file.write(0, b"text")?;
    /// let mut room = [0u8; 8];
    /// let found = file.read(1, &mut room)?;
    /// assert_eq!(&room[..found], b"ext");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn read<T: Data>(&self, at: impl Into<At>, into: &mut [T]) -> Result<usize> {
        // SAFETY: the access ends within this call.
        count::<T>(mended(self.raw.access(Read, at.into().raw(), unsafe { memory(&raw mut *into) }), into))
    }

    /// Writes without the other ranks.
    ///
    #[doc = with_file!()]
    /// file.write(2, b"x")?;
    /// assert_eq!(std::fs::read(path).unwrap(), b"\0\0x");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn write<T: Data>(&self, at: impl Into<At>, data: &[T]) -> Result<()> {
        // SAFETY: the access ends within this call.
        count::<T>(self.raw.access(Write, at.into().raw(), unsafe { memory(data) })).map(drop)
    }

    /// Reads with all ranks, which is faster when their items interleave. Collective.
    ///
    #[doc = with_file!()]
    /// file.write_all(0, &[1u32, 2, 3])?;
    /// let mut numbers = [0u32; 4];
    /// assert_eq!((file.read_all(0, &mut numbers)?, numbers), (3, [1, 2, 3, 0]));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn read_all<T: Data>(&self, at: impl Into<At>, into: &mut [T]) -> Result<usize> {
        // SAFETY: the access ends within this call.
        let outcome = self.together("MPI_File_read_all", Read, at.into(), unsafe { memory(&raw mut *into) });
        count::<T>(mended(outcome, into)?)
    }

    /// Writes with all ranks, which is faster when their items interleave. Collective.
    ///
    #[doc = with_file!()]
    /// file.write_all(At::Shared, format!("rank {}\n", world.rank()).as_bytes())?;
    /// assert!(std::fs::read(path).unwrap().starts_with(b"rank 0\n"));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn write_all<T: Data>(&self, at: impl Into<At>, data: &[T]) -> Result<()> {
        // SAFETY: the access ends within this call.
        count::<T>(self.together("MPI_File_write_all", Write, at.into(), unsafe { memory(data) })?).map(drop)
    }

    /// Starts a [`read_all`](Self::read_all). The request gives the vector back, cut to what was found.
    ///
    #[doc = with_file!()]
    /// file.write_all(0, &[1u32, 2])?;
    /// assert_eq!(file.iread_all(0, vec![0u32; 10])?.wait()?, [1, 2]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn iread_all<T: Data>(&self, at: impl Into<At>, into: Vec<T>) -> Result<Request<Vec<T>>> {
        self.start_together(Read, at.into(), into)
    }

    /// Starts a [`write_all`](Self::write_all). The request gives the vector back.
    ///
    #[doc = with_file!()]
    /// let writing = file.iwrite_all(0, vec![0.5f64; 100])?;
    /// let spare = writing.wait()?;
    /// assert_eq!((spare.len(), file.size()?), (100, 800));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn iwrite_all<T: Data>(&self, at: impl Into<At>, data: Vec<T>) -> Result<Request<Vec<T>>> {
        self.start_together(Write, at.into(), data)
    }

    fn together(&self, call: &'static str, direction: Direction, at: At, memory: Memory) -> Result<Outcome> {
        let access = self.live()?.access_all(direction, at.raw(), memory)?;
        Ok(without_unwinding(|| engine().block_on(call, access)))
    }

    fn start_together<T: Data>(
        &self,
        direction: Direction,
        at: At,
        mut items: Vec<T>,
    ) -> Result<Request<Vec<T>>> {
        // SAFETY: the task owns the vector, and runs to its end even if the request is dropped.
        let access = self.live()?.access_all(direction, at.raw(), unsafe { memory(&raw mut items[..]) })?;
        Ok(start(async move {
            let moved = count::<T>(access.await)?;
            if direction == Read {
                items.mend();
                items.truncate(moved);
            }
            Ok(items)
        }))
    }
}
