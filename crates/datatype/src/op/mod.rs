//! Reduction operations.

mod kernel;
mod merger;
mod wide;

use std::fmt;
use std::mem::MaybeUninit;
use std::sync::Arc;

use crate::buffer::CHUNK;
use crate::error::{Error, Result};
use crate::operator::Operator;
use crate::{Buffer, Datatype, Elements, Primitive, Scratch};

use Operator::*;

impl Operator {
    /// A kernel that works in place, if all operands are equally long arrays of one predefined type.
    #[inline]
    fn on_arrays(self, [left, right, out]: [&Elements; 3]) -> Option<kernel::Kernel> {
        let alike = |other: &Elements| are_alike(other, out);
        let primitive =
            out.datatype().as_predefined().filter(|_| alike(left) && alike(right) && out.count() > 0)?;
        match out.datatype().is_contiguous() {
            true => kernel::select(self, primitive),
            false => kernel::for_pairs::<true>(self, primitive),
        }
    }

    /// `out = left op right`, on buffers of one length that hold `primitive` in any layout. `out`
    /// may be either of the others. `Replace` gives `left`, and `NoOp` gives `right`.
    pub fn combine(self, primitive: Primitive, left: &Buffer, right: &Buffer, out: &Buffer) {
        assert!(left.len() == out.len() && right.len() == out.len(), "the operands differ in length");
        if out.is_empty() {
            return;
        }
        if let Replace | NoOp = self {
            out.copy_from(if self == Replace { left } else { right });
            return;
        }
        let kernel = kernel::select(self, primitive).expect("the operation was checked against the type");
        match (left.contiguous(), right.contiguous(), out.contiguous()) {
            // SAFETY: each is valid for `out.len()` bytes.
            (Some(left), Some(right), Some(to)) => unsafe { kernel(left, right, to, out.len()) },
            _ => combine_in_chunks(kernel, CHUNK - CHUNK % primitive.size(), left, right, out),
        }
    }
}

/// Whether one kernel can run along both.
#[inline(always)]
fn are_alike(a: &Elements, b: &Elements) -> bool {
    a.datatype().0 == b.datatype().0 && a.count() == b.count() && !a.is_in_section() && !b.is_in_section()
}

#[inline(never)]
fn combine_in_chunks(kernel: kernel::Kernel, chunk: usize, left: &Buffer, right: &Buffer, out: &Buffer) {
    let mut stages = [MaybeUninit::<[u8; CHUNK]>::uninit(); 2];
    let [a, b] = stages.each_mut().map(|stage| stage.as_mut_ptr().cast::<u8>());
    for offset in (0..out.len()).step_by(chunk) {
        let len = chunk.min(out.len() - offset);
        // SAFETY: each stage has room for `len` bytes, and is written before it is read.
        unsafe {
            left.pack_raw(offset, a, len);
            right.pack_raw(offset, b, len);
            kernel(a, b, b, len);
            out.unpack_raw(offset, b, len);
        }
    }
}

type Function = dyn Fn(&Elements, &Elements) + Send + Sync;

/// A predefined or a user's operation.
#[derive(Clone)]
pub struct Op(Kind);

#[derive(Clone)]
enum Kind {
    Predefined(Operator),
    User { function: Arc<Function>, commutative: bool },
}

impl Op {
    #[inline]
    pub const fn predefined(operator: Operator) -> Self {
        Self(Kind::Predefined(operator))
    }

    /// `function(input, inout)` must set `inout` to `input op inout`.
    pub fn user(commutative: bool, function: impl Fn(&Elements, &Elements) + Send + Sync + 'static) -> Self {
        Self(Kind::User { function: Arc::new(function), commutative })
    }

    #[inline]
    pub fn operator(&self) -> Option<Operator> {
        match self.0 {
            Kind::Predefined(operator) => Some(operator),
            Kind::User { .. } => None,
        }
    }

    /// Whether this is defined for `datatype`. Using it when it is not panics.
    #[inline]
    pub fn check(&self, datatype: &Datatype) -> Result<()> {
        match (self.operator(), datatype.primitive()) {
            (None | Some(Replace | NoOp), _) => Ok(()),
            (Some(operator), Some(primitive)) if operator.allows(primitive) => Ok(()),
            _ if datatype.size() == 0 => Ok(()),
            (Some(operator), Some(primitive)) => Err(Error::Undefined(operator, primitive)),
            (Some(operator), None) => Err(Error::Mixed(operator)),
        }
    }

    #[inline]
    pub fn is_commutative(&self) -> bool {
        match self.0 {
            Kind::Predefined(operator) => !matches!(operator, Replace | NoOp),
            Kind::User { commutative, .. } => commutative,
        }
    }

    /// Whether no order or grouping of the operands can change a bit of the result. A floating-point
    /// maximum is not exact, because of NaNs and signed zeros.
    #[inline]
    pub fn is_exact(&self, datatype: &Datatype) -> bool {
        self.operator().is_some()
            && self.is_commutative()
            && datatype.primitive().is_some_and(|primitive| !primitive.representation().is_float())
    }

    /// `inout = input op inout`.
    #[inline]
    pub fn apply(&self, input: &Elements, inout: &Elements) {
        self.combine(input, inout, inout);
    }

    /// `out = left op right`, where `out` may be either of the others.
    #[inline]
    pub fn combine(&self, left: &Elements, right: &Elements, out: &Elements) {
        match self.on_runs([left, right], out) {
            // SAFETY: each is one run of this many bytes, from its base on.
            Some(kernel) => unsafe { kernel(left.base(), right.base(), out.base(), out.size()) },
            None => self.combine_any(left, right, out),
        }
    }

    /// The kernel, if `out` is an array of a predefined type with no gaps, and the `inputs` are like it.
    #[inline(always)]
    fn on_runs<const N: usize>(&self, inputs: [&Elements; N], out: &Elements) -> Option<kernel::Kernel> {
        let datatype = out.datatype();
        let (operator, primitive) = (self.operator()?, datatype.as_predefined()?);
        (self.is_commutative()
            && datatype.is_contiguous()
            && inputs.into_iter().all(|input| are_alike(input, out))
            && out.count() > 0)
            .then(|| kernel::select(operator, primitive))?
    }

    #[inline(never)]
    fn combine_any(&self, left: &Elements, right: &Elements, out: &Elements) {
        match &self.0 {
            Kind::Predefined(operator) => {
                if let Some(kernel) = operator.on_arrays([left, right, out]) {
                    // SAFETY: all three are arrays of what the kernel takes, and equally long.
                    return unsafe { kernel(left.base(), right.base(), out.base(), out.size()) };
                }
                let primitive = out.datatype().primitive().unwrap_or(Primitive::Packed);
                operator.combine(primitive, &left.buffer(), &right.buffer(), &out.buffer());
            }
            Kind::User { function, .. } => {
                assert!(
                    left.count() == out.count() && right.count() == out.count(),
                    "the operands differ in count"
                );
                if out.count() == 0 {
                    return;
                }
                let gathered = left.gathered();
                let left = gathered.as_ref().map_or(left, Scratch::elements);
                if out.is_at(right) && !out.is_in_section() {
                    function(left, out);
                } else if out.is_at(left) || out.is_in_section() {
                    // Swapping the operands of an operation that is said to commute could still
                    // give ranks different bits.
                    let result = Scratch::copy_of(right);
                    function(left, result.elements());
                    out.buffer().copy_from(&result.buffer());
                } else {
                    out.buffer().copy_from(&right.buffer());
                    function(left, out);
                }
            }
        }
    }
}

impl From<Operator> for Op {
    #[inline]
    fn from(operator: Operator) -> Self {
        Self::predefined(operator)
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.operator().map_or("a user-defined operation", Operator::name))
    }
}
