//! The standard's type map, written out entry by entry, and random types built both ways.

use campion_datatype::{Datatype, Primitive};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

#[derive(Debug, Clone, Default)]
pub struct Model {
    pub entries: Vec<(Primitive, isize)>,
    /// The least lower and greatest upper marker.
    markers: Option<(isize, isize)>,
    /// The bounds of the data with the padding of inner structs.
    padded: Option<(isize, isize)>,
}

fn hull(a: Option<(isize, isize)>, b: Option<(isize, isize)>) -> Option<(isize, isize)> {
    a.into_iter().chain(b).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

impl Model {
    fn of(primitive: Primitive) -> Self {
        match primitive.members() {
            Some((value, index)) => {
                let at = value.size().next_multiple_of(index.size()) as isize;
                Self::blocks([(1, 0, &Self::of(value)), (1, at, &Self::of(index))]).pad()
            }
            None => Self {
                entries: vec![(primitive, 0)],
                markers: None,
                padded: Some((0, primitive.size() as isize)),
            },
        }
    }

    pub fn bounds(&self) -> (isize, isize) {
        self.markers.or(self.padded).unwrap_or_default()
    }

    pub fn extent(&self) -> isize {
        self.bounds().1 - self.bounds().0
    }

    /// The displacement of every byte, in packed order.
    pub fn bytes(&self) -> Vec<isize> {
        self.entries.iter().flat_map(|&(primitive, at)| at..at + primitive.size() as isize).collect()
    }

    pub fn blocks<'a>(blocks: impl IntoIterator<Item = (usize, isize, &'a Model)>) -> Self {
        let mut all = Self::default();
        for (count, start, item) in blocks {
            for by in (0..count as isize).map(|index| start + index * item.extent()) {
                all.entries.extend(item.entries.iter().map(|&(primitive, at)| (primitive, at + by)));
                all.markers = hull(all.markers, item.markers.map(|(low, high)| (low + by, high + by)));
                all.padded = hull(all.padded, item.padded.map(|(low, high)| (low + by, high + by)));
            }
        }
        all
    }

    fn pad(mut self) -> Self {
        let alignment = self.entries.iter().map(|entry| entry.0.representation().size()).max().unwrap_or(1);
        if let Some((low, high)) = &mut self.padded {
            *high = *low + ((*high - *low) as usize).next_multiple_of(alignment) as isize;
        }
        self
    }
}

pub fn any_type() -> impl Strategy<Value = (Datatype, Model)> {
    use Primitive::*;
    let leaf = select(&[Char, Short, Int, Double, FloatComplex, LongDouble, ShortInt, DoubleInt, TwoInt][..]);
    leaf.prop_map(|leaf| (Datatype::from(leaf), Model::of(leaf))).prop_recursive(4, 24, 3, |inner| {
        let list = |reach: isize| vec((0..4usize, -reach..reach), 0..12);
        prop_oneof![
            (inner.clone(), 0..9usize)
                .prop_map(|((t, m), count)| (t.contiguous(count).unwrap(), Model::blocks([(count, 0, &m)]))),
            (inner.clone(), 0..5usize, 0..4usize, -5..6isize).prop_map(|((t, m), count, block, stride)| {
                let model = Model::blocks((0..count).map(|i| (block, i as isize * stride * m.extent(), &m)));
                (t.vector(count, block, stride).unwrap(), model)
            }),
            (inner.clone(), 0..5usize, 0..4usize, -90..90isize).prop_map(|((t, m), count, block, stride)| {
                let model = Model::blocks((0..count).map(|i| (block, i as isize * stride, &m)));
                (t.hvector(count, block, stride).unwrap(), model)
            }),
            (inner.clone(), list(9)).prop_map(|((t, m), list)| {
                let model = Model::blocks(list.iter().map(|&(len, at)| (len, at * m.extent(), &m)));
                (t.indexed(list).unwrap(), model)
            }),
            (inner.clone(), 0..3usize, vec(-99..99isize, 0..6)).prop_map(|((t, m), block, list)| {
                let model = Model::blocks(list.iter().map(|&at| (block, at, &m)));
                (t.hindexed_block(block, list).unwrap(), model)
            }),
            (inner.clone(), 1..9isize, 0..4isize).prop_map(|((t, m), split, gap)| {
                let list = (0..9).map(|at| if at < split { at } else { at + gap });
                let model = Model::blocks(list.clone().map(|at| (1, at * m.extent(), &m)));
                (t.indexed_block(1, list).unwrap(), model)
            }),
            vec((0..3usize, -40..40isize, inner.clone()), 0..4).prop_map(|fields| {
                let model = Model::blocks(fields.iter().map(|(len, at, (_, m))| (*len, *at, m))).pad();
                (Datatype::structure(fields.iter().map(|(len, at, (t, _))| (*len, *at, t))).unwrap(), model)
            }),
            (inner, -20..20isize, -20..60isize).prop_map(|((t, m), lb, extent)| {
                (t.resized(lb, extent).unwrap(), Model { markers: Some((lb, lb + extent)), ..m })
            }),
        ]
    })
}
