//! The sequence of predefined types in a datatype, run-length coded.

use std::sync::Arc;

use crate::Primitive;

/// `count` times the same thing.
#[derive(Clone)]
pub(crate) struct Signature {
    pub count: usize,
    pub item: Item,
}

#[derive(Clone)]
pub(crate) enum Item {
    Primitive(Primitive),
    Sequence(Arc<Sequence>),
}

pub(crate) struct Sequence {
    pub parts: Box<[Signature]>,
    total: Summary,
    depth: usize,
}

/// What a stretch of a signature adds up to. The hash is a polynomial in the elements, so it does
/// not depend on how they were grouped.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    pub size: usize,
    pub external_size: usize,
    pub elements: usize,
    pub hash: u64,
    /// `BASE` to the power of `elements`.
    shift: u64,
}

const MODULUS: u64 = (1 << 61) - 1;
const BASE: u64 = 0x0123_4567_9abc_def1;

/// `left * right + sum`, all below the modulus. Since 2^61 leaves 1, it needs no division.
fn multiply_add(left: u64, right: u64, sum: u64) -> u64 {
    let whole = u128::from(left) * u128::from(right) + u128::from(sum);
    let folded = (whole as u64 & MODULUS) + (whole >> 61) as u64;
    if folded >= MODULUS { folded - MODULUS } else { folded }
}

impl Summary {
    const NOTHING: Self = Self { size: 0, external_size: 0, elements: 0, hash: 0, shift: 1 };

    fn of(primitive: Primitive) -> Self {
        match primitive.members() {
            Some((value, index)) => Self::of(value).then(Self::of(index)),
            None => Self {
                size: primitive.size(),
                external_size: primitive.external_size(),
                elements: 1,
                hash: primitive as u64 + 1,
                shift: BASE,
            },
        }
    }

    fn then(self, next: Self) -> Self {
        Self {
            size: self.size.wrapping_add(next.size),
            external_size: self.external_size.wrapping_add(next.external_size),
            elements: self.elements.wrapping_add(next.elements),
            hash: multiply_add(self.hash, next.shift, next.hash),
            shift: multiply_add(self.shift, next.shift, 0),
        }
    }

    pub fn times(mut self, mut count: usize) -> Self {
        let mut total = Self::NOTHING;
        while count != 0 {
            if count & 1 != 0 {
                total = total.then(self);
            }
            (self, count) = (self.then(self), count >> 1);
        }
        total
    }
}

impl Item {
    pub fn summary(&self) -> Summary {
        match self {
            Self::Primitive(primitive) => Summary::of(*primitive),
            Self::Sequence(sequence) => sequence.total,
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Primitive(a), Self::Primitive(b)) => a == b,
            (Self::Sequence(a), Self::Sequence(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// The longest run of whole elements, from endless copies, whose `measure` is at most `limit`.
    pub fn prefix(&self, limit: usize, measure: fn(&Summary) -> usize) -> Summary {
        let one = self.summary();
        let mut total = one.times(limit / measure(&one));
        let mut left = limit % measure(&one);
        match self {
            Self::Primitive(primitive) => {
                let value = primitive.members().map(|(value, _)| Summary::of(value));
                value.filter(|value| measure(value) <= left).map_or(total, |value| total.then(value))
            }
            Self::Sequence(sequence) => {
                for part in &sequence.parts {
                    let whole = part.summary();
                    if measure(&whole) > left {
                        return total.then(part.item.prefix(left, measure));
                    }
                    (total, left) = (total.then(whole), left - measure(&whole));
                }
                total
            }
        }
    }
}

impl Signature {
    pub const EMPTY: Self = Self { count: 0, item: Item::Primitive(Primitive::Byte) };

    pub fn summary(&self) -> Summary {
        self.item.summary().times(self.count)
    }

    pub fn depth(&self) -> usize {
        match &self.item {
            Item::Primitive(_) => 0,
            Item::Sequence(sequence) => sequence.depth,
        }
    }

    /// The caller has checked that the size of `count` copies fits.
    pub fn times(&self, count: usize) -> Self {
        Self { count: self.count * count, item: self.item.clone() }
    }

    /// Calls `visit` for each run of one predefined type in `times` copies.
    pub fn for_each(&self, times: usize, visit: &mut impl FnMut(Primitive, usize)) {
        match &self.item {
            Item::Primitive(primitive) => visit(*primitive, self.count * times),
            Item::Sequence(sequence) => {
                for _ in 0..self.count * times {
                    sequence.parts.iter().for_each(|part| part.for_each(1, visit));
                }
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct SequenceBuilder(Vec<Signature>);

impl SequenceBuilder {
    pub fn push(&mut self, next: Signature) {
        match self.0.last_mut() {
            _ if next.count == 0 => {}
            Some(last) if last.item.is(&next.item) => last.count += next.count,
            _ => self.0.push(next),
        }
    }

    pub fn finish(mut self) -> Signature {
        if self.0.len() <= 1 {
            return self.0.pop().unwrap_or(Signature::EMPTY);
        }
        let total = self.0.iter().fold(Summary::NOTHING, |total, part| total.then(part.summary()));
        let depth = self.0.iter().map(Signature::depth).max().unwrap_or(0) + 1;
        Signature {
            count: 1,
            item: Item::Sequence(Arc::new(Sequence { parts: self.0.into(), total, depth })),
        }
    }
}
