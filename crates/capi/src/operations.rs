//! Reduction operations.

use crate::convention::Convention;
use crate::datatypes::Type;
use crate::handles::Held;
use crate::prelude::*;
use datatype::{Elements, Op, Operator};

/// What an `MPI_Op` stands for.
pub enum Operation {
    Predefined(Operator),
    User { function: Callback, is_commutative: bool, convention: Convention },
}

impl Object for Operation {
    const KIND: Kind = Kind::Op;

    #[inline]
    fn table() -> &'static Table<Self> {
        static TABLE: Table<Operation> = Table::new();
        &TABLE
    }

    fn predefined(name: &'static str) -> Option<Self> {
        Operator::ALL.iter().copied().find(|operator| operator.name() == name).map(Self::Predefined)
    }
}

impl Operation {
    /// The operation for a reduction over `datatype`. It outlives both handles.
    #[inline(always)]
    pub fn reducing(&self, datatype: Ref<Type>) -> Result<Op> {
        self.plain_reduction(datatype)
            .map_or_else(|| self.any_reduction(datatype), |operator| Ok(Op::predefined(operator)))
    }

    /// The operator, if it is predefined and suits the one predefined type that `datatype` is made of.
    #[inline(always)]
    fn plain_reduction(&self, datatype: Ref<Type>) -> Option<Operator> {
        let (&Self::Predefined(operator), Some(primitive)) = (self, datatype.map().primitive()) else {
            return None;
        };
        (operator.allows(primitive) && !matches!(operator, Operator::Replace | Operator::NoOp))
            .then_some(operator)
    }

    #[inline(never)]
    fn any_reduction(&self, datatype: Ref<Type>) -> Result<Op> {
        match *self {
            Self::Predefined(operator @ (Operator::Replace | Operator::NoOp)) => {
                fail!(Op, "op is {}, which is only for one-sided calls", operator.name())
            }
            Self::Predefined(operator) => {
                let op = Op::predefined(operator);
                op.check(datatype.map())?;
                Ok(op)
            }
            Self::User { function, is_commutative, ref convention } => {
                Ok(bind(function, convention.clone(), is_commutative, datatype.hold()))
            }
        }
    }

    /// The operation for an accumulate over `datatype`, which cannot be a user's.
    #[inline]
    pub fn accumulating(&self, datatype: Ref<Type>, count: usize) -> Result<Operator> {
        let Self::Predefined(operator) = *self else {
            fail!(Op, "op is user-defined, but one-sided calls take only predefined operations");
        };
        // With nothing to combine, any type will do.
        if count > 0 {
            Op::predefined(operator).check(datatype.map())?;
        }
        Ok(operator)
    }
}

/// A user's function is given the datatype's handle, so that is kept valid.
#[inline(never)]
fn bind(function: Callback, convention: Convention, is_commutative: bool, datatype: Held<Type>) -> Op {
    let most = if function.is_large { usize::MAX } else { c_int::MAX as usize };
    Op::user(is_commutative, move |input: &Elements, inout: &Elements| {
        for first in (0..inout.count()).step_by(most) {
            let len = most.min(inout.count() - first);
            let [input, inout] = [input, inout].map(|all| all.slice(first, len).base());
            convention.call_operation(function, input, inout, len, datatype.handle());
        }
    })
}

pub fn MPI_Op_create(function: Callback, is_commutative: bool, op: Out) -> Result {
    op.give(
        Ref::new(Operation::User { function, is_commutative, convention: Convention::of_caller() })?.handle(),
    )
}

pub fn MPI_Op_free(op: Out) -> Result {
    Ref::<Operation>::to_free(op, "op")?.free(op);
    Ok(())
}

pub fn MPI_Op_commutative(op: Ref<Operation>, commute: Out) -> Result {
    commute.give(match *op {
        Operation::Predefined(operator) => Op::predefined(operator).is_commutative(),
        Operation::User { is_commutative, .. } => is_commutative,
    })
}

pub fn MPI_Reduce_local(
    inbuf: Address,
    inoutbuf: Address,
    count: usize,
    datatype: Ref<Type>,
    op: Ref<Operation>,
) -> Result {
    let (input, inout) = (datatype.elements(inbuf, count)?, datatype.elements(inoutbuf, count)?);
    let op = op.reducing(datatype)?;
    if inbuf == inoutbuf && inout.size() > 0 {
        fail!(Buffer, "inbuf and inoutbuf are both {:#x}; they must not overlap", inbuf.0);
    }
    op.apply(&input, &inout);
    Ok(())
}
