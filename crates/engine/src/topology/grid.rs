//! Cartesian topologies. Ranks fill the grid in row-major order.

use coll::Neighbours;

use crate::{Class, Error, Result};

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
    axes: Vec<Axis>,
    cells: u32,
}

impl Grid {
    /// A grid that `ranks` processes can fill.
    pub fn new(axes: Vec<Axis>, ranks: u32) -> Result<Self> {
        let sizes = || axes.iter().map(|axis| axis.size).collect::<Vec<_>>();
        match axes.iter().fold(1u32, |cells, axis| cells.saturating_mul(axis.size)) {
            0 => Err(Error::new(
                Class::Dims,
                format!("the dimensions are {:?}; each must be positive", sizes()),
            )),
            cells if cells > ranks => {
                let text =
                    format!("a grid of {:?} has more cells than the communicator's {ranks} ranks", sizes());
                Err(Error::new(Class::Arg, text))
            }
            cells => Ok(Self { axes, cells }),
        }
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn cells(&self) -> u32 {
        self.cells
    }

    pub fn coordinates(&self, mut rank: u32) -> Result<Vec<u32>> {
        if rank >= self.cells {
            return Err(Error::new(
                Class::Rank,
                format!("rank {} is not in a grid of {}", rank as i32, self.cells),
            ));
        }
        let mut coordinates = vec![0; self.axes.len()];
        for (coordinate, axis) in coordinates.iter_mut().zip(&self.axes).rev() {
            (rank, *coordinate) = (rank / axis.size, rank % axis.size);
        }
        Ok(coordinates)
    }

    /// The rank at `coordinates`, one for each axis. They wrap around periodic axes.
    pub fn rank_at(&self, coordinates: impl IntoIterator<Item = i64>) -> Result<u32> {
        self.axes.iter().zip(coordinates).enumerate().try_fold(0, |rank, (index, (axis, coordinate))| {
            let outside = || {
                let text =
                    format!("coordinate {index} is {coordinate}, but that dimension has {} cells", axis.size);
                Error::new(Class::Arg, text + " and is not periodic")
            };
            Ok(rank * axis.size + axis.locate(coordinate).ok_or_else(outside)?)
        })
    }

    /// The rank that is `distance` cells from `rank` along an axis, unless that is off the grid.
    pub fn step(&self, rank: u32, axis: usize, distance: i64) -> Option<u32> {
        let stride: u32 = self.axes[axis + 1..].iter().map(|axis| axis.size).product();
        let here = rank / stride % self.axes[axis].size;
        let there = self.axes[axis].locate(i64::from(here).saturating_add(distance))?;
        Some(rank - here * stride + there * stride)
    }

    pub(super) fn neighbours(&self, rank: u32) -> Neighbours {
        let steps = (0..self.axes.len()).flat_map(|axis| [-1, 1].map(|side| self.step(rank, axis, side)));
        let sources: Vec<_> = steps.map(|rank| rank.map(|rank| rank as usize)).collect();
        Neighbours { destinations: sources.clone(), sources, on_a_grid: true }
    }

    /// The grid of the axes to `keep` that passes through `rank`, and the rank at its first corner.
    pub(super) fn slice(&self, rank: u32, keep: &[bool]) -> (Self, u32) {
        let (mut slice, mut corner) = (Self { axes: Vec::new(), cells: 1 }, rank);
        let mut stride = self.cells;
        for (&axis, &keep) in self.axes.iter().zip(keep) {
            stride /= axis.size;
            if keep {
                corner -= rank / stride % axis.size * stride;
                slice.cells *= axis.size;
                slice.axes.push(axis);
            }
        }
        (slice, corner)
    }
}
