//! Where a type's bytes lie, as a tree that is indexed by packed offset.
//!
//! Displacements wrap, as addresses do; `bounds` is where overflow is refused.

mod batched;
mod copy;
mod order;
mod runs;
mod section;
#[cfg(target_arch = "x86_64")]
mod shuffle;
mod strides;
mod walk;

use std::borrow::Cow;

pub(crate) use copy::{Pack, Unpack};
pub use order::Progression;
pub use runs::Runs;
pub use section::Section;
pub use strides::{Stride, Strides};
pub(crate) use walk::Visitor;

use crate::shared::Shared;

/// A list of at most this many parts is dissolved into a list that contains it.
const SHORT_LIST: usize = 8;

#[derive(Clone, PartialEq)]
pub(crate) struct Layout {
    pub displacement: isize,
    /// Packed bytes.
    pub size: usize,
    /// `None` for one run of bytes.
    pub node: Option<Shared<Node>>,
}

pub(crate) enum Node {
    Repeat { count: usize, stride: isize, item: Layout, depth: usize },
    Scatter { places: Box<[isize]>, item: Layout, depth: usize },
    List { parts: Cow<'static, [Part]>, depth: usize },
}

/// A non-empty member of a list.
#[derive(Clone)]
pub(crate) struct Part {
    /// The packed offset at which it starts.
    pub start: usize,
    pub layout: Layout,
}

impl Layout {
    pub const EMPTY: Self = Self::run(0, 0);

    pub const fn run(displacement: isize, size: usize) -> Self {
        Self { displacement, size, node: None }
    }

    pub fn depth(&self) -> usize {
        match self.node.as_deref() {
            None => 0,
            Some(Node::Repeat { depth, .. } | Node::Scatter { depth, .. } | Node::List { depth, .. }) => {
                *depth
            }
        }
    }

    pub fn moved(mut self, by: isize) -> Self {
        self.displacement = self.displacement.wrapping_add(by);
        self
    }

    /// `count` copies, `stride` apart. The caller has checked that their size fits.
    pub fn repeat(&self, count: usize, stride: isize) -> Self {
        let size = self.size * count;
        let node = match self.node.as_deref() {
            _ if size == 0 => return Self::EMPTY,
            _ if count == 1 => return self.clone(),
            None if stride == self.size as isize => return Self::run(self.displacement, size),
            Some(&Node::Repeat { count: inner, stride: step, ref item, depth })
                if step.checked_mul(inner as isize) == Some(stride) =>
            {
                Node::Repeat { count: count * inner, stride: step, item: item.clone(), depth }
            }
            _ => {
                let item = Self { displacement: 0, ..self.clone() };
                Node::Repeat { count, stride, item, depth: self.depth() + 1 }
            }
        };
        Self { displacement: self.displacement, size, node: Some(Shared::new(node)) }
    }

    /// A copy at each of `places`. The caller has checked that their size fits.
    pub fn scatter(&self, places: Vec<isize>) -> Self {
        let steps = || places.windows(2).map(|two| two[1].wrapping_sub(two[0]));
        let stride = steps().next().unwrap_or(0);
        if self.size == 0 || steps().all(|step| step == stride) {
            return self.repeat(places.len(), stride).moved(*places.first().unwrap_or(&0));
        }
        // A list joins the runs that touch, which pays if most do.
        let apart = || steps().filter(|&step| step != self.size as isize).count();
        if self.node.is_none() && apart() < places.len() / 4 {
            let mut list = ListBuilder::default();
            places.iter().for_each(|&place| list.append(self.clone().moved(place)));
            return list.finish();
        }
        let (size, item) = (self.size * places.len(), Self { displacement: 0, ..self.clone() });
        let node = Node::Scatter { places: places.into(), item, depth: self.depth() + 1 };
        Self { displacement: self.displacement, size, node: Some(Shared::new(node)) }
    }
}

/// Builds a list, joining runs that touch.
#[derive(Default)]
pub(crate) struct ListBuilder {
    parts: Vec<Part>,
    size: usize,
}

impl ListBuilder {
    /// The caller has checked that the total size fits.
    pub fn push(&mut self, layout: Layout) {
        match layout.node.as_deref() {
            Some(Node::List { parts, .. }) if parts.len() <= SHORT_LIST => {
                parts.iter().for_each(|part| self.append(part.layout.clone().moved(layout.displacement)));
            }
            _ => self.append(layout),
        }
    }

    pub fn append(&mut self, layout: Layout) {
        let start = self.size;
        self.size += layout.size;
        match self.parts.last_mut() {
            _ if layout.size == 0 => {}
            Some(Part { layout: last @ Layout { node: None, .. }, .. })
                if layout.node.is_none()
                    && last.displacement.wrapping_add_unsigned(last.size) == layout.displacement =>
            {
                last.size += layout.size;
            }
            _ => self.parts.push(Part { start, layout }),
        }
    }

    pub fn finish(mut self) -> Layout {
        let step = |pair: &[Part]| pair[1].layout.displacement.wrapping_sub(pair[0].layout.displacement);
        let alike = |a: &Layout, b: &Layout| a.size == b.size && a.node == b.node;
        match &self.parts[..] {
            [] => Layout::EMPTY,
            [only] => only.layout.clone(),
            // Programs often spell out a regular pattern as an index list.
            all if all
                .windows(2)
                .all(|two| step(two) == step(all) && alike(&two[0].layout, &two[1].layout)) =>
            {
                all[0].layout.repeat(all.len(), step(all))
            }
            all => {
                let depth = all.iter().map(|part| part.layout.depth()).max().unwrap_or(0) + 1;
                self.parts.shrink_to_fit();
                let node = Node::List { parts: self.parts.into(), depth };
                Layout { displacement: 0, size: self.size, node: Some(Shared::new(node)) }
            }
        }
    }
}
