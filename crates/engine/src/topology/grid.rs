//! Cartesian topologies. Ranks fill the grid in row-major order.

use crate::Result;

/// One dimension of a grid.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Axis {
    pub size: u32,
    pub periodic: bool,
}

impl Axis {
    fn locate(self, coordinate: i64) -> Option<u32> {
        let wrapped = coordinate.rem_euclid(self.size.into());
        (self.periodic || wrapped == coordinate).then_some(wrapped as u32)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grid {
    pub axes: Vec<Axis>,
}

impl Grid {
    fn cells(&self) -> u32 {
        self.axes.iter().fold(1, |cells, axis| cells.saturating_mul(axis.size))
    }

    pub(super) fn fit(&self, ranks: u32) -> Result<u32> {
        let (sizes, cells) = (Vec::from_iter(self.axes.iter().map(|axis| axis.size)), self.cells());
        ensure!(cells > 0, Dims, "the dimensions are {sizes:?}; each must be positive");
        ensure!(
            cells <= ranks,
            Arg,
            "a grid of {sizes:?} has more cells than the communicator's {ranks} ranks"
        );
        Ok(cells)
    }

    /// How many ranks lie between two neighbours along each axis.
    fn strides(&self) -> impl Iterator<Item = (Axis, u32)> {
        self.axes.iter().scan(self.cells(), |stride, &axis| {
            *stride /= axis.size;
            Some((axis, *stride))
        })
    }

    pub fn coordinates(&self, rank: u32) -> Result<Vec<u32>> {
        ensure!(rank < self.cells(), Rank, "rank {} is not in a grid of {}", rank as i32, self.cells());
        Ok(self.strides().map(|(axis, stride)| rank / stride % axis.size).collect())
    }

    /// The rank at `coordinates`, one for each axis. They wrap around periodic axes.
    pub fn rank_at(&self, coordinates: impl IntoIterator<Item = i64>) -> Result<u32> {
        self.axes.iter().zip(coordinates).enumerate().try_fold(0, |rank, (index, (axis, at))| {
            let reason = || format!("that dimension has {} cells and is not periodic", axis.size);
            let outside = || error!(Arg, "coordinate {index} is {at}, but {}", reason());
            Ok(rank * axis.size + axis.locate(at).ok_or_else(outside)?)
        })
    }

    /// The rank that is `distance` cells from `rank` along an axis, unless that is off the grid.
    pub fn step(&self, rank: u32, axis: usize, distance: i64) -> Option<u32> {
        let (axis, stride) = self.strides().nth(axis)?;
        let here = rank / stride % axis.size;
        Some(rank - here * stride + axis.locate(i64::from(here).saturating_add(distance))? * stride)
    }

    pub(super) fn neighbours(&self, rank: u32) -> impl Iterator<Item = Option<u32>> {
        (0..self.axes.len()).flat_map(move |axis| [-1, 1].map(|side| self.step(rank, axis, side)))
    }

    /// The grid of the axes to `keep` that passes through `rank`, and the rank at its first corner.
    pub(super) fn slice(&self, rank: u32, keep: &[bool]) -> (Self, u32) {
        let kept = || self.strides().zip(keep).filter(|(_, keep)| **keep).map(|(kept, _)| kept);
        let offset: u32 = kept().map(|(axis, stride)| rank / stride % axis.size * stride).sum();
        (Self { axes: kept().map(|(axis, _)| axis).collect() }, rank - offset)
    }
}
