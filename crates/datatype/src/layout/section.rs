//! Lays a layout over a strided array, as if that array were contiguous.

use std::ops::Range;

use super::{Layout, ListBuilder, Node};

/// The elements of an array that lie at a stride along each axis, such as a Fortran array section.
/// Displacements into it count its bytes in array order, and skip the gaps.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section {
    first: usize,
    size: usize,
    /// Fastest first, without those that only lengthen a run or another axis.
    axes: Vec<Axis>,
}

/// Each `slab` bytes of the section lie `step` bytes of memory after the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Axis {
    slab: isize,
    step: isize,
}

impl Section {
    /// `first` is the first element's address. Each axis is a length and a step in bytes, fastest first.
    pub fn new(first: usize, element: usize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut section = Self { first, size: element, axes: Vec::new() };
        let mut seamless = element as isize;
        for (len, step) in axes.into_iter().filter(|&(len, _)| len != 1) {
            if step != seamless {
                section.axes.push(Axis { slab: section.size as isize, step });
            }
            (section.size, seamless) = (section.size * len, step * len as isize);
        }
        section
    }

    #[inline]
    pub fn first(&self) -> usize {
        self.first
    }

    /// The bytes in all its elements.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn is_contiguous(&self) -> bool {
        self.axes.is_empty()
    }

    /// Where the bytes of `layout` are, from the first element on. Moved by `at`, it lies within the section.
    pub(crate) fn lay(&self, layout: &Layout, at: isize) -> Layout {
        lay(&self.axes, layout, at)
    }
}

fn list(layouts: impl IntoIterator<Item = Layout>) -> Layout {
    let mut list = ListBuilder::default();
    layouts.into_iter().for_each(|layout| list.push(layout));
    list.finish()
}

fn lay(axes: &[Axis], layout: &Layout, at: isize) -> Layout {
    let start = at.wrapping_add(layout.displacement);
    match layout.node.as_deref() {
        None => lay_run(axes, start, layout.size as isize),
        Some(Node::Repeat { count, stride, item, .. }) => {
            lay_repeat(axes, item, start, *count as isize, *stride)
        }
        Some(Node::Scatter { places, item, .. }) => {
            list(places.iter().map(|&place| lay(axes, item, start.wrapping_add(place))))
        }
        Some(Node::List { parts, .. }) => list(parts.iter().map(|part| lay(axes, &part.layout, start))),
    }
}

/// The end of one slab, whole slabs, and the start of another.
fn lay_run(axes: &[Axis], at: isize, len: isize) -> Layout {
    let Some((&Axis { slab, step }, inner)) = axes.split_last().filter(|_| len > 0) else {
        return Layout::run(at, len as usize);
    };
    let head = len.min((-at).rem_euclid(slab));
    let (next, whole, tail) = ((at + head) / slab, (len - head) / slab, (len - head) % slab);
    list([
        lay_run(inner, at % slab, head).moved(at / slab * step),
        lay_run(inner, 0, slab).repeat(whole as usize, step).moved(next * step),
        lay_run(inner, 0, tail).moved((next + whole) * step),
    ])
}

fn lay_repeat(axes: &[Axis], item: &Layout, at: isize, count: isize, stride: isize) -> Layout {
    let Some((&Axis { slab, step }, inner)) = axes.split_last() else {
        return item.repeat(count as usize, stride).moved(at);
    };
    // After so many items, the next lies in its slab as the first does. This keeps regular types small.
    let period = slab / common_divisor(slab, stride.abs());
    if let periods @ 2.. = count / period {
        let shift = period * stride / slab * step;
        return list([
            lay_repeat(axes, item, at, period, stride).repeat(periods as usize, shift),
            lay_repeat(axes, item, at + periods * period * stride, count % period, stride),
        ]);
    }
    let (reach, mut laid, mut done) = (reach(item), ListBuilder::default(), 0);
    while done < count {
        let start = at + done * stride;
        let index = (start + reach.start) / slab;
        let within = start - index * slab;
        let (before, after) = (within + reach.start, slab - within - reach.end);
        if after < 0 {
            laid.push(lay(axes, item, start));
            done += 1;
        } else {
            let more = if stride < 0 { before / -stride } else { after / stride.max(1) };
            let fitting = (1 + more).min(count - done);
            laid.push(lay_repeat(inner, item, within, fitting, stride).moved(index * step));
            done += fitting;
        }
    }
    laid.finish()
}

fn common_divisor(a: isize, b: isize) -> isize {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

/// From the lowest displacement to past the highest.
fn reach(layout: &Layout) -> Range<isize> {
    let moved = |range: &Range<isize>, by: isize| range.start.wrapping_add(by)..range.end.wrapping_add(by);
    let hull = |a: Range<isize>, b: Range<isize>| a.start.min(b.start)..a.end.max(b.end);
    let own = match layout.node.as_deref() {
        None => Some(0..layout.size as isize),
        Some(Node::Repeat { count, stride, item, .. }) => {
            let one = reach(item);
            Some(hull(moved(&one, (*count as isize - 1) * stride), one))
        }
        Some(Node::Scatter { places, item, .. }) => {
            let one = reach(item);
            places.iter().map(|&place| moved(&one, place)).reduce(hull)
        }
        Some(Node::List { parts, .. }) => parts.iter().map(|part| reach(&part.layout)).reduce(hull),
    };
    moved(&own.unwrap_or_default(), layout.displacement)
}
