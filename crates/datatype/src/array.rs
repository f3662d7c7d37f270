//! Parts of multi-dimensional arrays.

use crate::Datatype;
use crate::error::{Error, Result, fit};

/// Which index of an array varies fastest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// The last.
    C,
    /// The first.
    Fortran,
}

/// How one dimension is dealt out to processes, with the block length if it is not the default.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Distribution {
    None,
    Block(Option<usize>),
    Cyclic(Option<usize>),
}

impl Order {
    fn fastest_first(self, dimensions: usize) -> impl Iterator<Item = usize> {
        (0..dimensions).map(move |index| if self == Self::C { dimensions - 1 - index } else { index })
    }
}

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(Error::Argument(format!($($message)*)));
        }
    };
}

impl Datatype {
    /// The box of `subsizes` at `starts` in an array of `sizes`. Its extent is the whole array's.
    pub fn subarray(
        &self,
        sizes: &[usize],
        subsizes: &[usize],
        starts: &[usize],
        order: Order,
    ) -> Result<Self> {
        require!(
            sizes.len() == subsizes.len() && sizes.len() == starts.len(),
            "sizes, subsizes and starts must have one entry for each dimension"
        );
        order.fastest_first(sizes.len()).try_fold(self.clone(), |row, axis| {
            let (size, subsize, start) = (sizes[axis], subsizes[axis], starts[axis]);
            require!(
                subsize <= size && start <= size - subsize,
                "in dimension {axis}, start {start} and subsize {subsize} do not fit in size {size}"
            );
            row.hindexed([(subsize, row.offset_of(start)?)])?.resized(0, row.offset_of(size)?)
        })
    }

    /// The share of an array of `sizes` that falls to `rank` in a row-major grid of `processes`.
    pub fn darray(
        &self,
        rank: usize,
        sizes: &[usize],
        distributions: &[Distribution],
        processes: &[usize],
        order: Order,
    ) -> Result<Self> {
        require!(
            sizes.len() == distributions.len() && sizes.len() == processes.len(),
            "sizes, distributions and processes must have one entry for each dimension"
        );
        let total =
            processes.iter().try_fold(1usize, |total, &n| total.checked_mul(n)).ok_or(Error::Overflow)?;
        require!(rank < total, "rank {rank} is not in a grid of {total} processes");
        order.fastest_first(sizes.len()).try_fold(self.clone(), |row, axis| {
            let (size, parts) = (sizes[axis], processes[axis]);
            let coordinate = rank / processes[axis + 1..].iter().product::<usize>() % parts;
            let block = match distributions[axis] {
                Distribution::None => size.max(1),
                Distribution::Block(None) => size.div_ceil(parts).max(1),
                Distribution::Block(Some(block)) => {
                    require!(
                        block >= size.div_ceil(parts),
                        "in dimension {axis}, {parts} blocks of {block} do not cover size {size}"
                    );
                    block
                }
                Distribution::Cyclic(block) => block.unwrap_or(1),
            };
            require!(block > 0, "in dimension {axis}, the block length is 0");
            row.dealt(size, block.saturating_mul(coordinate).min(size), block, block.saturating_mul(parts))
        })
    }

    /// Out of `size` items, `block` in every `period`, from `first` on.
    fn dealt(&self, size: usize, first: usize, block: usize, period: usize) -> Result<Self> {
        let (cycles, left) = ((size - first) / period, (size - first) % period);
        let whole = self.hvector(cycles, block, self.offset_of(period.min(size))?)?;
        let last = (left.min(block), self.offset_of(size - left)?, self);
        Self::structure([(1, self.offset_of(first)?, &whole), last])?.resized(0, self.offset_of(size)?)
    }

    fn offset_of(&self, index: usize) -> Result<isize> {
        fit(index as i128 * self.extent() as i128)
    }
}
