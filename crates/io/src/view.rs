//! The part of a file that one rank sees.

use std::ops::Range;

use datatype::{Datatype, Primitive, Progression, Runs, Strides};
use engine::Result;

use crate::error::fail;

/// A filetype repeated from a displacement on. Its data makes a stream of bytes, and positions in
/// this module count those.
#[derive(Debug, Clone)]
pub struct View {
    displacement: usize,
    /// The size of an etype.
    unit: usize,
    filetype: Datatype,
    within_tile: Progression,
    across_tiles: Progression,
}

impl Default for View {
    fn default() -> Self {
        let (filetype, order) = (Primitive::Byte.into(), Progression::Ascending);
        Self { displacement: 0, unit: 1, filetype, within_tile: order, across_tiles: order }
    }
}

impl View {
    /// Both types have the sizes and extents that they take in the file.
    pub fn new(displacement: u64, etype: &Datatype, filetype: &Datatype, for_writing: bool) -> Result<Self> {
        // The class is MPICH's, which programs test for.
        for (name, datatype) in [("etype", etype), ("filetype", filetype)] {
            match datatype.progression(1) {
                _ if datatype.true_lb() < 0 => {
                    fail!(Io, "{name} has the displacement {}; none may be negative", datatype.true_lb())
                }
                Progression::Unordered => {
                    fail!(Io, "{name} has displacements that decrease; sort its blocks")
                }
                Progression::Overlapping if for_writing => {
                    fail!(Io, "{name} has blocks that overlap, which only a read-only file allows")
                }
                _ => {}
            }
        }
        let (unit, size) = (etype.size(), filetype.size());
        if !size.is_multiple_of(unit) {
            fail!(Arg, "filetype has {size} bytes, which is not a whole number of etypes of {unit} bytes");
        }
        Ok(Self {
            displacement: displacement as usize,
            unit: unit.max(1),
            filetype: filetype.clone(),
            within_tile: filetype.progression(1),
            across_tiles: filetype.progression(2),
        })
    }

    pub fn displacement(&self) -> u64 {
        self.displacement as u64
    }

    /// How many etypes `len` bytes are. A view of nothing moves nothing.
    pub(crate) fn etypes_in(&self, len: usize) -> Result<u64> {
        if !len.is_multiple_of(self.unit) {
            fail!(
                Io,
                "the data has {len} bytes, which is not a whole number of etypes of {} bytes",
                self.unit
            );
        }
        Ok(if self.filetype.size() == 0 { 0 } else { (len / self.unit) as u64 })
    }

    /// The stream positions of `count` etypes from `offset` on.
    pub(crate) fn stretch(&self, offset: u64, count: u64) -> Result<Range<usize>> {
        let end = (u128::from(offset) + u128::from(count)) * self.unit as u128;
        let last_tile = end.min(1 << 63).saturating_sub(1) / self.filetype.size().max(1) as u128;
        let reach = self.displacement as i128 + last_tile as i128 * self.filetype.extent() as i128;
        if end > i64::MAX as u128 || i64::try_from(reach + self.filetype.true_lb() as i128).is_err() {
            fail!(Arg, "offset {offset} lies beyond the largest possible file");
        }
        Ok(offset as usize * self.unit..end as usize)
    }

    pub(crate) fn runs(&self, stretch: &Range<usize>) -> Runs {
        self.filetype.runs(self.displacement, stretch.start, stretch.len())
    }

    pub(crate) fn strides(&self, stretch: &Range<usize>) -> Strides {
        self.filetype.strides(self.displacement, stretch.start, stretch.len())
    }

    /// The file offset of a stream position.
    fn locate(&self, position: usize) -> usize {
        self.runs(&(position..position + 1)).next().map_or(self.displacement, |run| run.address)
    }

    /// The file offset of an etype.
    pub fn byte_offset(&self, offset: u64) -> Result<u64> {
        Ok(self.locate(self.stretch(offset, 1)?.start) as u64)
    }

    /// The file offsets from the first byte of a stretch to its last, if its runs ascend.
    pub(crate) fn hull(&self, stretch: &Range<usize>) -> Option<Range<usize>> {
        if stretch.is_empty() {
            return Some(0..0);
        }
        let (first, last, size) = (stretch.start, stretch.end - 1, self.filetype.size());
        let order = if first / size == last / size { self.within_tile } else { self.across_tiles };
        (order == Progression::Ascending).then(|| self.locate(first)..self.locate(last).saturating_add(1))
    }

    /// How many bytes of an ascending stretch lie before a file offset.
    pub(crate) fn len_before(&self, stretch: &Range<usize>, offset: usize) -> usize {
        let (mut low, mut high) = (stretch.start, stretch.end);
        while low < high {
            let middle = low.midpoint(high);
            if self.locate(middle) < offset { low = middle + 1 } else { high = middle }
        }
        low - stretch.start
    }

    /// The first etype that starts at or after the end of a file of `size` bytes.
    pub(crate) fn end(&self, size: u64) -> u64 {
        let tiles =
            (size as usize).saturating_sub(self.displacement) / self.filetype.extent().max(1) as usize + 1;
        let stream = 0..tiles.saturating_mul(self.filetype.size());
        self.len_before(&stream, size as usize).div_ceil(self.unit) as u64
    }
}
