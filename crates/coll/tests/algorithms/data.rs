//! Test data, and an operation that records the tree along which it was evaluated.

use campion_coll::Blocks;
use datatype::{Buffer, Datatype, Elements, Op, Operator, Primitive, Scratch};

pub fn mix(left: u64, right: u64) -> u64 {
    let sum = left.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23).wrapping_add(right);
    (sum ^ (sum >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9).wrapping_add(1)
}

/// What `from` has for `to`.
pub fn message(from: usize, to: usize, count: usize) -> Vec<u64> {
    let first = mix(from as u64, to as u64);
    (0..count as u64).map(|index| first.wrapping_add(index)).collect()
}

/// Memory for `values`, with a gap after each if `gaps`.
pub fn store(values: &[u64], gaps: bool) -> Scratch {
    let word = Datatype::from(Primitive::UnsignedLong);
    let scratch = Scratch::new(values.len(), &if gaps { word.resized(0, 16).unwrap() } else { word });
    scratch.buffer().unpack(0, bytemuck::cast_slice(values));
    scratch
}

pub fn zeros(count: usize, gaps: bool) -> Scratch {
    store(&vec![0; count], gaps)
}

pub fn load(buffer: &Buffer) -> Vec<u64> {
    let mut values = vec![0; buffer.len() / 8];
    buffer.pack(0, bytemuck::cast_slice_mut(&mut values));
    values
}

/// How long the block from one rank to another is: always `each`, or anything up to that.
#[derive(Debug, Clone, Copy)]
pub struct Lengths {
    pub each: usize,
    pub regular: bool,
}

impl Lengths {
    pub fn between(self, a: usize, b: usize) -> usize {
        if self.regular {
            self.each
        } else {
            self.each * (mix(a.min(b) as u64, a.max(b) as u64) as usize % 4) / 3
        }
    }

    /// Memory that holds `contents`, and its blocks.
    pub fn lay_out(self, contents: &[Vec<u64>], gaps: bool) -> (Scratch, Blocks) {
        let memory = store(&contents.concat(), gaps);
        let (all, mut end) = (memory.elements().clone(), 0);
        let block = |content: &Vec<u64>| {
            end += content.len();
            all.part(end - content.len()..end).buffer()
        };
        let listed = Blocks::Listed(contents.iter().map(block).collect());
        (memory, if self.regular { Blocks::Regular { all, each: self.each } } else { listed })
    }

    pub fn room_for(self, contents: &[Vec<u64>], gaps: bool) -> (Scratch, Blocks) {
        self.lay_out(&contents.iter().map(|content| vec![0; content.len()]).collect::<Vec<_>>(), gaps)
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Operation {
    /// Exact and commutative, so any tree will do.
    Sum,
    /// Associative but not commutative: affine maps of 32-bit integers.
    Compose,
    /// Neither, so that every tree gives a different result.
    Hash,
}

impl Operation {
    pub fn scalar(self, left: u64, right: u64) -> u64 {
        match self {
            Self::Sum => left.wrapping_add(right),
            Self::Compose => {
                let [a, b, c, d] = [left >> 32 | 1, left, right >> 32 | 1, right].map(|half| half as u32);
                u64::from(a.wrapping_mul(c)) << 32 | u64::from(a.wrapping_mul(d).wrapping_add(b))
            }
            Self::Hash => mix(left, right),
        }
    }

    pub fn vector(self, left: &[u64], right: &[u64]) -> Vec<u64> {
        left.iter().zip(right).map(|(&left, &right)| self.scalar(left, right)).collect()
    }

    pub fn op(self) -> Op {
        let function = move |input: &Elements, inout: &Elements| {
            let result = self.vector(&load(&input.buffer()), &load(&inout.buffer()));
            inout.buffer().unpack(0, bytemuck::cast_slice(&result));
        };
        match self {
            Self::Sum => Operator::Sum.into(),
            _ => Op::user(matches!(self, Self::Hash), function),
        }
    }

    /// The documented tree over the operands of `ranks`: neighbours pair up until one is left.
    pub fn over(self, ranks: std::ops::Range<usize>, count: usize) -> Vec<u64> {
        let mut level: Vec<_> = ranks.map(|rank| message(rank, 0, count)).collect();
        while level.len() > 1 {
            let pair = |pair: &[Vec<u64>]| pair.get(1).map_or(pair[0].clone(), |b| self.vector(&pair[0], b));
            level = level.chunks(2).map(pair).collect();
        }
        level.remove(0)
    }
}
