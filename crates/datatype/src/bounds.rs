//! Lower and upper bounds, by the standard's rules for markers.

use crate::error::{Result, fit};

/// One end of a type's extent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Edge {
    pub at: isize,
    pub origin: Origin,
}

/// What put an edge where it is. When types are joined, a later variant overrides an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    Empty,
    Data,
    Marker,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Range {
    pub low: Edge,
    pub high: Edge,
}

impl Range {
    pub const EMPTY: Self = Self::new(0, 0, Origin::Empty);

    pub const fn new(low: isize, high: isize, origin: Origin) -> Self {
        Self { low: Edge { at: low, origin }, high: Edge { at: high, origin } }
    }

    #[inline]
    pub const fn len(&self) -> isize {
        self.high.at.wrapping_sub(self.low.at)
    }

    pub fn checked(self) -> Result<Self> {
        fit(self.high.at as i128 - self.low.at as i128).map(|_| self)
    }

    /// The range of copies whose displacements go from `least` to `most`.
    fn spread(mut self, least: i128, most: i128) -> Result<Self> {
        for (edge, by) in [(&mut self.low, least), (&mut self.high, most)] {
            if edge.origin != Origin::Empty {
                edge.at = fit(by.saturating_add(edge.at as i128))?;
            }
        }
        self.checked()
    }

    fn join(self, other: Self) -> Result<Self> {
        let pick = |a: Edge, b: Edge, further: fn(isize, isize) -> isize| match a.origin.cmp(&b.origin) {
            std::cmp::Ordering::Less => b,
            std::cmp::Ordering::Greater => a,
            std::cmp::Ordering::Equal => Edge { at: further(a.at, b.at), ..a },
        };
        Self { low: pick(self.low, other.low, isize::min), high: pick(self.high, other.high, isize::max) }
            .checked()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub extent: Range,
    /// The true bounds, which ignore markers and padding.
    pub data: Range,
    pub alignment: usize,
}

impl Bounds {
    pub const EMPTY: Self = Self { extent: Range::EMPTY, data: Range::EMPTY, alignment: 1 };

    /// The bounds of `count` copies, `stride` apart from `start` on.
    pub fn repeat(&self, start: isize, count: usize, stride: isize) -> Result<Self> {
        if count == 0 {
            return Ok(Self::EMPTY);
        }
        let reach = (count - 1) as i128 * stride as i128;
        self.spread(start as i128 + reach.min(0), start as i128 + reach.max(0))
    }

    /// The bounds of copies whose displacements go from `least` to `most`.
    pub fn spread(&self, least: i128, most: i128) -> Result<Self> {
        Ok(Self { extent: self.extent.spread(least, most)?, data: self.data.spread(least, most)?, ..*self })
    }

    pub fn join(&self, other: &Self) -> Result<Self> {
        Ok(Self {
            extent: self.extent.join(other.extent)?,
            data: self.data.join(other.data)?,
            alignment: self.alignment.max(other.alignment),
        })
    }

    /// Pads the extent as a C compiler pads a struct, unless a marker fixes its end.
    pub fn padded(mut self) -> Result<Self> {
        if self.extent.high.origin == Origin::Data {
            let padding = (-(self.extent.len() as i128)).rem_euclid(self.alignment as i128);
            self.extent.high.at = fit(self.extent.high.at as i128 + padding)?;
            self.extent.checked()?;
        }
        Ok(self)
    }
}
