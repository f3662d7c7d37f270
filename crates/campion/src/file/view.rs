//! The part of a file that a rank sees.

use datatype::{Datatype, Order, Primitive};

use crate::{Data, Error, Result};

/// A pattern of items that repeats through a file. A rank sees those items in a row, and skips the rest.
///
/// ```
/// use campion::file::View;
///
/// // After a header of 16 bytes, every fourth `u32`, starting with the second.
/// let view = View::blocks::<u32>([1..2], 4)?.starting_at(16);
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct View {
    start: u64,
    item: Datatype,
    pattern: Datatype,
}

impl View {
    /// Every item.
    ///
    #[doc = with_file!()]
    /// file.set_view(&View::of::<u32>())?;
    /// file.write(At::Own, &[7u32, 8])?;
    /// assert_eq!(file.position()?, 2);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn of<T: Data>() -> Self {
        let item =
            Datatype::from(Primitive::Byte).contiguous(T::SHAPE.packed).expect("a Rust type fits in memory");
        Self { start: 0, pattern: item.clone(), item }
    }

    /// The given ranges, in ascending order, of every `period` items.
    ///
    #[doc = with_file!()]
    /// file.write(0, b"......")?;
    /// file.set_view(&View::blocks::<u8>([1..3], 3)?)?;
    /// file.write(0, b"abcd")?;
    /// assert_eq!(std::fs::read(path).unwrap(), b".ab.cd");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn blocks<T: Data>(
        ranges: impl IntoIterator<Item = std::ops::Range<usize>>,
        period: usize,
    ) -> Result<Self> {
        let ranges: Vec<_> = ranges.into_iter().collect();
        if let Some(range) = ranges.iter().find(|range| range.start > range.end || range.end > period) {
            return Err(Error::invalid(format!("the range {range:?} is not within a period of {period}")));
        }
        Self::of::<T>().with(|item| {
            let extent = item.contiguous(period)?.extent();
            item.indexed(ranges.iter().map(|range| (range.len(), range.start as isize)))?.resized(0, extent)
        })
    }

    /// The box of `subsizes` at `starts` in a row-major array of `sizes`.
    ///
    #[doc = with_file!()]
    /// file.write(0, b"......")?;
    /// file.set_view(&View::subarray::<u8>(&[2, 3], &[2, 1], &[0, 1])?)?;
    /// file.write(0, b"ab")?;
    /// assert_eq!(std::fs::read(path).unwrap(), b".a..b.");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn subarray<T: Data>(sizes: &[usize], subsizes: &[usize], starts: &[usize]) -> Result<Self> {
        Self::of::<T>().with(|item| item.subarray(sizes, subsizes, starts, Order::C))
    }

    /// The same pattern, from so many bytes into the file.
    ///
    #[doc = with_file!()]
    /// file.write(0, b"......")?;
    /// file.set_view(&View::of::<u8>().starting_at(4))?;
    /// file.write(0, b"ab")?;
    /// assert_eq!(std::fs::read(path).unwrap(), b"....ab");
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[must_use]
    pub fn starting_at(self, bytes: u64) -> Self {
        Self { start: bytes, ..self }
    }

    fn with(self, pattern: impl FnOnce(&Datatype) -> Result<Datatype, datatype::Error>) -> Result<Self> {
        Ok(Self { pattern: pattern(&self.item).map_err(|error| Error::invalid(error.to_string()))?, ..self })
    }

    pub(super) fn for_file(&self, mode: io::Mode) -> engine::Result<io::View> {
        signed(self.start).map_err(|error| engine::Error::new(engine::Class::Arg, error.to_string()))?;
        io::View::new(self.start, &self.item, &self.pattern, mode.write)
    }
}

pub(super) fn signed(offset: u64) -> Result<i64> {
    offset
        .try_into()
        .map_err(|_| Error::invalid(format!("offset {offset} lies beyond the largest possible file")))
}
