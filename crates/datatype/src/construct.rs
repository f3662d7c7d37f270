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
        self.blocks(blocks.into_iter().map(|(len, at)| Ok((len, self.in_bytes(at)?, self))))
    }

    /// As `indexed`, with displacements in bytes.
    pub fn hindexed(&self, blocks: impl IntoIterator<Item = (usize, isize)>) -> Result<Self> {
        self.blocks(blocks.into_iter().map(|(len, at)| Ok((len, at, self))))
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
        let fields = Fields::collect(fields.into_iter().map(Ok))?;
        Self::derived(fields.layout.finish(), fields.signature.finish(), fields.bounds.padded()?)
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

    fn blocks<'a>(&self, blocks: impl Iterator<Item = Result<(usize, isize, &'a Datatype)>>) -> Result<Self> {
        let fields = Fields::collect(blocks)?;
        let signature = if fields.size == 0 { self.0.signature.times(0) } else { fields.signature.finish() };
        Self::derived(fields.layout.finish(), signature, fields.bounds)
    }
}

struct Fields {
    layout: ListBuilder,
    signature: SequenceBuilder,
    bounds: Bounds,
    size: usize,
}

impl Fields {
    fn collect<'a>(fields: impl Iterator<Item = Result<(usize, isize, &'a Datatype)>>) -> Result<Self> {
        let mut all = Self {
            layout: Default::default(),
            signature: Default::default(),
            bounds: Bounds::EMPTY,
            size: 0,
        };
        for field in fields {
            let (count, displacement, datatype) = field?;
            all.push(count, displacement, datatype)?;
        }
        Ok(all)
    }

    fn push(&mut self, count: usize, displacement: isize, datatype: &Datatype) -> Result<()> {
        let (map, extent) = (&*datatype.0, datatype.extent());
        self.size =
            fit_size(datatype.size().checked_mul(count).and_then(|size| size.checked_add(self.size)))?;
        self.bounds = self.bounds.join(&map.bounds.repeat(displacement, count, extent)?)?;
        self.layout.push(map.layout.repeat(count, extent).moved(displacement));
        self.signature.push(map.signature.times(count));
        Ok(())
    }
}
