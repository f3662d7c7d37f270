//! Communicators whose ranks have neighbours: any directed graph, or a grid.

use std::ops::Deref;
use std::sync::Arc;

use engine::topology::{self, Arranged, Axis, Edge, Edges, Shape};

use crate::comm::narrow;
use crate::{Comm, Error, Result};

/// A [`Comm`] in which each rank receives from some ranks and sends to others, in one collective.
///
/// ```
/// let world = campion::launch(3)?;
/// let (before, after) = ((world.rank() + 2) % 3, (world.rank() + 1) % 3);
/// let ring = world.graph(&[before], &[after])?;
/// assert_eq!(ring.neighbour_allgather(&[ring.rank()])?, [before]);
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Topology {
    comm: Comm,
    pub(crate) layout: Arc<topology::Topology>,
}

/// A [`Topology`] whose ranks fill a grid of `D` dimensions, in row-major order. A rank's neighbours are the
/// one below and the one above it along the first axis, then along the second, and so on.
///
/// ```
/// # let world = campion::launch(4)?;
/// let grid = world.grid([0, 0], [true, false])?;
/// let [row, column] = grid.coordinates();
/// assert_eq!((grid.dimensions(), grid.rank()), ([2, 2], 2 * row + column));
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Grid<const D: usize>(Topology);

/// # Topologies
/// These are collective, and ranks keep their numbers.
impl Comm {
    /// Arranges all ranks in a grid. Sizes of zero are chosen, to be as even as they can.
    ///
    /// ```
    /// # let world = campion::launch(4)?;
    /// assert_eq!(world.grid([1, 0], [false; 2])?.dimensions(), [1, 4]);
    /// assert!(world.grid([3, 0], [false; 2]).is_err());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn grid<const D: usize>(&self, sizes: [usize; D], periodic: [bool; D]) -> Result<Grid<D>> {
        let comm = self.live()?;
        let mut sizes = sizes.map(|size| u32::try_from(size).unwrap_or(u32::MAX));
        topology::fill_dims(comm.size(), &mut sizes)?;
        let axes = sizes.into_iter().zip(periodic).map(|(size, periodic)| Axis { size, periodic });
        self.arrange("grid", Shape::Grid(topology::Grid { axes: axes.collect() })).map(Grid)
    }

    /// Arranges the ranks in a directed graph. Each edge is named at both of its ends; see [`Topology`].
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let arrow = if world.rank() == 0 { world.graph(&[], &[1])? } else { world.graph(&[0], &[])? };
    /// assert_eq!(arrow.sources().len(), world.rank());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn graph(&self, sources: &[usize], destinations: &[usize]) -> Result<Topology> {
        let edges = Edges { incoming: edges(sources)?, outgoing: edges(destinations)?, weighted: false };
        self.arrange("graph", Shape::Distributed(edges))
    }

    /// As [`graph`](Self::graph), for ranks that know only where they send. Sources come in rank order.
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let star = world.graph_to(if world.rank() == 0 { &[] } else { &[0] })?;
    /// assert_eq!(star.sources().len(), if world.rank() == 0 { 2 } else { 0 });
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn graph_to(&self, destinations: &[usize]) -> Result<Topology> {
        let comm = self.live()?;
        let given: Vec<_> = edges(destinations)?.into_iter().map(|edge| (comm.rank(), edge)).collect();
        self.arrange("graph_to", comm.deal_edges("graph_to", &given, false)?)
    }

    fn arrange(&self, call: &'static str, shape: Shape) -> Result<Topology> {
        Ok(Topology::new(self.live()?.arrange(call, shape)?.expect("the shape has a place for each rank")))
    }
}

fn edges(ranks: &[usize]) -> Result<Vec<Edge>> {
    ranks.iter().map(|&rank| Ok(Edge { rank: narrow(rank)?, weight: 1 })).collect()
}

impl Topology {
    fn new((comm, layout): Arranged) -> Self {
        Self { comm: Comm::new(comm), layout }
    }

    /// The ranks that this one receives from, in the order of their blocks. `None` lies beyond a grid's edge.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let line = world.grid([1], [false])?;
    /// assert_eq!(line.sources(), [None, None]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn sources(&self) -> &[Option<usize>] {
        &self.layout.neighbours.sources
    }

    /// The ranks that this one sends to, in the order of their blocks.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let circle = world.grid([1], [true])?;
    /// assert_eq!(circle.destinations(), [Some(0), Some(0)]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn destinations(&self) -> &[Option<usize>] {
        &self.layout.neighbours.destinations
    }
}

impl<const D: usize> Grid<D> {
    fn shape(&self) -> &topology::Grid {
        let Shape::Grid(grid) = &self.0.layout.shape else { unreachable!("it was made as a grid") };
        grid
    }

    /// The number of ranks along each axis.
    ///
    /// ```
    /// assert_eq!(campion::launch(2)?.grid([0, 0], [false; 2])?.dimensions(), [2, 1]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn dimensions(&self) -> [usize; D] {
        std::array::from_fn(|axis| self.shape().axes[axis].size as usize)
    }

    /// Where this rank is.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// assert_eq!(world.grid([1, 2], [false; 2])?.coordinates(), [0, world.rank()]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn coordinates(&self) -> [usize; D] {
        self.coordinates_of(self.rank()).expect("a rank is in its own grid")
    }

    /// Where a rank is, if there is such a rank.
    ///
    /// ```
    /// # let world = campion::launch(4)?;
    /// let grid = world.grid([2, 2], [false; 2])?;
    /// assert_eq!([2, 4].map(|rank| grid.coordinates_of(rank)), [Some([1, 0]), None]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn coordinates_of(&self, rank: usize) -> Option<[usize; D]> {
        let coordinates = self.shape().coordinates(rank.try_into().ok()?).ok()?;
        Some(std::array::from_fn(|axis| coordinates[axis] as usize))
    }

    /// The rank that is `offset` cells from this one, unless that is off an axis that is not periodic.
    ///
    /// ```
    /// # let world = campion::launch(4)?;
    /// let grid = world.grid([2, 2], [true, false])?;
    /// assert_eq!(grid.shifted([-1, 0]), Some(grid.rank() ^ 2));
    /// assert_eq!(grid.shifted([0, 2]), None);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn shifted(&self, offset: [isize; D]) -> Option<usize> {
        let step = |rank, axis: usize| self.shape().step(rank, axis, offset[axis] as i64);
        (0..D).try_fold(self.rank() as u32, step).map(|rank| rank as usize)
    }

    /// The smaller grid through this rank that spans `axes`, which are in rising order. It is collective.
    ///
    /// ```
    /// # let world = campion::launch(4)?;
    /// let grid = world.grid([2, 2], [false; 2])?;
    /// let row = grid.along([1])?;
    /// assert_eq!(row.allgather(grid.rank())?, [grid.rank() & 2, grid.rank() | 1]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn along<const K: usize>(&self, axes: [usize; K]) -> Result<Grid<K>> {
        if !axes.is_sorted_by(|one, next| one < next) || axes.iter().any(|&axis| axis >= D) {
            return Err(Error::invalid(format!("the axes are {axes:?}; they must rise, and be below {D}")));
        }
        let keep: [bool; D] = std::array::from_fn(|axis| axes.contains(&axis));
        Ok(Grid(Topology::new(self.live()?.slice_grid("along", self.shape(), &keep)?)))
    }
}

impl Deref for Topology {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.comm
    }
}

impl<const D: usize> Deref for Grid<D> {
    type Target = Topology;

    fn deref(&self) -> &Topology {
        &self.0
    }
}
