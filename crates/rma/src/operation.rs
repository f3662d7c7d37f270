//! What an access does, and to which memory of its target.

use datatype::{Buffer, Datatype, Operator, Primitive};

/// Items in one rank's part of a window.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub rank: u32,
    /// In the rank's displacement unit; an address in a dynamic window.
    pub displacement: isize,
    pub count: usize,
    pub datatype: &'a Datatype,
}

/// What is done to a target.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    Put(&'a Buffer),
    Get(&'a Buffer),
    /// One atomic step: the old values go to `result`, and `data` is combined in.
    Accumulate {
        operator: Operator,
        data: &'a Buffer,
        result: Option<&'a Buffer>,
    },
    CompareAndSwap {
        data: &'a Buffer,
        compare: &'a Buffer,
        result: &'a Buffer,
    },
}

impl<'a> Access<'a> {
    /// The bytes that come from the origin.
    #[inline]
    pub fn data(self) -> Option<&'a Buffer> {
        match self {
            Self::Get(_) | Self::Accumulate { operator: Operator::NoOp, .. } => None,
            Self::Put(data) | Self::Accumulate { data, .. } | Self::CompareAndSwap { data, .. } => Some(data),
        }
    }

    #[inline]
    pub fn result(self) -> Option<&'a Buffer> {
        match self {
            Self::Put(_) => None,
            Self::Accumulate { result, .. } => result,
            Self::Get(result) | Self::CompareAndSwap { result, .. } => Some(result),
        }
    }

    #[inline]
    pub fn is_atomic(self) -> bool {
        !matches!(self, Self::Put(_) | Self::Get(_))
    }

    /// Does it to memory of this process, which holds `primitive` and is no shorter than the data.
    #[inline]
    pub(crate) fn apply(self, primitive: Primitive, target: &Buffer) {
        self.result().map(|result| result.copy_from(target));
        match self {
            Self::Get(_) | Self::Accumulate { operator: Operator::NoOp, .. } => {}
            Self::CompareAndSwap { compare, .. } if compare.to_vec() != target.to_vec() => {}
            Self::Put(data) | Self::CompareAndSwap { data, .. } => drop(target.copy_from(data)),
            Self::Accumulate { operator, data, .. } => {
                let target = target.clone().truncated(data.len());
                operator.combine(primitive, data, &target, &target);
            }
        }
    }
}
