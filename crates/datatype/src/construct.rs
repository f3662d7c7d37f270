//! The standard's constructors, apart from those for arrays.

use crate::Datatype;
use crate::bounds::{Bounds, Origin, Range};
use crate::error::{Result, fit, fit_size};
use crate::layout::ListBuilder;
use crate::signature::SequenceBuilder;

impl Datatype {
    /// `count` items in a row.
    pub fn contiguous(&self, count: usize) -> Result<Self> {
        self.repeat(count, self.extent())
    }

    /// `count` blocks of `block` items, whose starts are `stride` items apart.
    pub fn vector(&self, count: usize, block: usize, stride: isize) -> Result<Self> {
        self.hvector(count, block, if count > 1 { self.in_bytes(stride)? } else { 0 })
    }

    /// As `vector`, with the stride in bytes.
    pub fn hvector(&self, count: usize, block: usize, stride: isize) -> Result<Self> {
        self.contiguous(if count == 0 { 0 } else { block })?.repeat(count, stride)
    }

    /// Blocks given as (length, displacement), both in items.
    pub fn indexed(&self, blocks: impl IntoIterator<Item = (usize, isize)>) -> Result<Self> {
        self.blocks(blocks.into_iter(), self.extent())
    }

    /// As `indexed`, with displacements in bytes.
    pub fn hindexed(&self, blocks: impl IntoIterator<Item = (usize, isize)>) -> Result<Self> {
        self.blocks(blocks.into_iter(), 1)
    }

    /// Blocks of `block` items, at displacements in items.
    pub fn indexed_block(
        &self,
        block: usize,
        displacements: impl IntoIterator<Item = isize>,
    ) -> Result<Self> {
        self.indexed(displacements.into_iter().map(|at| (block, at)))
    }

    /// As `indexed_block`, with displacements in bytes.
    pub fn hindexed_block(
        &self,
        block: usize,
        displacements: impl IntoIterator<Item = isize>,
    ) -> Result<Self> {
        self.hindexed(displacements.into_iter().map(|at| (block, at)))
    }

    /// Fields given as (length, displacement in bytes, type). The extent is padded to the strictest
    /// alignment among them, unless one of them was resized.
    pub fn structure<'a>(fields: impl IntoIterator<Item = (usize, isize, &'a Datatype)>) -> Result<Self> {
        let (mut layout, mut signature) = (ListBuilder::default(), SequenceBuilder::default());
        let (mut bounds, mut size) = (Bounds::EMPTY, 0);
        for (count, at, datatype) in fields {
            let (map, extent) = (&*datatype.0, datatype.extent());
            size = fit_size(datatype.size().checked_mul(count).and_then(|more| more.checked_add(size)))?;
            bounds = bounds.join(&map.bounds.repeat(at, count, extent)?)?;
            layout.push(map.layout.repeat(count, extent).moved(at));
            signature.push(map.signature.times(count));
        }
        Self::derived(layout.finish(), signature.finish(), bounds.padded()?)
    }

    /// The same data with other bounds.
    pub fn resized(&self, lb: isize, extent: isize) -> Result<Self> {
        let extent = Range::new(lb, fit(lb as i128 + extent as i128)?, Origin::Marker);
        Self::derived(self.0.layout.clone(), self.0.signature.clone(), Bounds { extent, ..self.0.bounds })
    }

    /// The same type map. Datatypes never change, so this shares it.
    pub fn dup(&self) -> Self {
        self.clone()
    }

    fn in_bytes(&self, items: isize) -> Result<isize> {
        fit(items as i128 * self.extent() as i128)
    }

    fn repeat(&self, count: usize, stride: isize) -> Result<Self> {
        fit_size(self.size().checked_mul(count))?;
        let bounds = self.0.bounds.repeat(0, count, stride)?;
        Self::derived(self.0.layout.repeat(count, stride), self.0.signature.times(count), bounds)
    }

    /// Blocks given as (length, displacement in `unit`s of bytes).
    fn blocks(&self, blocks: impl Iterator<Item = (usize, isize)>, unit: isize) -> Result<Self> {
        let (map, extent) = (&*self.0, self.extent());
        let mut places = Vec::with_capacity(blocks.size_hint().0);
        // Runs of blocks that are equally long, as (length, how many).
        let mut lengths: Vec<(usize, usize)> = Vec::new();
        let (mut least, mut most, mut items) = (isize::MAX, isize::MIN, 0usize);
        for (len, at) in blocks.filter(|block| block.0 > 0) {
            let first = fit(at as i128 * unit as i128)?;
            let last = fit(first as i128 + (len - 1) as i128 * extent as i128)?;
            (least, most) = (least.min(first).min(last), most.max(first).max(last));
            items = items.saturating_add(len);
            places.push(first);
            match lengths.last_mut() {
                Some((same, count)) if *same == len => *count += 1,
                _ => lengths.push((len, 1)),
            }
        }
        fit_size(self.size().checked_mul(items))?;
        let layout = match lengths[..] {
            [] => return self.contiguous(0),
            [(len, _)] => map.layout.repeat(len, extent).scatter(places),
            _ => {
                let (mut list, mut places) = (ListBuilder::default(), places.into_iter());
                for (len, count) in lengths {
                    let block = map.layout.repeat(len, extent);
                    places.by_ref().take(count).for_each(|at| list.push(block.clone().moved(at)));
                }
                list.finish()
            }
        };
        Self::derived(layout, map.signature.times(items), map.bounds.spread(least as i128, most as i128)?)
    }
}
