//! Puts, gets and accumulates, with and without requests.

use super::Window;
use crate::datatypes::Type;
use crate::operations::Operation;
use crate::prelude::*;
use crate::requests;
use datatype::{Buffer, Category, Operator};
use engine::RequestId;
use rma::{Access, Target};

/// The target's rank, displacement, count and datatype.
type Place = (c_int, isize, usize, Ref<Type>);

#[inline(always)]
fn perform(
    call: &'static str,
    win: &Window,
    access: Access<'_>,
    place: Place,
    request: Option<Out>,
) -> Result {
    let (rank, displacement, count, datatype) = place;
    datatype.bytes(count)?;
    let target = Target { rank: rank as u32, displacement, count, datatype: datatype.map() };
    let started = match &win.checks {
        _ if rank == ABI.MPI_PROC_NULL => RequestId::SENT,
        Some(checks) => return super::checked::perform(call, (win, checks), access, target, request),
        None => win.access(call, access, target, request.is_some())?,
    };
    request.map_or(Ok(()), |request| requests::give(started, request))
}

/// The origin's data, which `MPI_NO_OP` does not look at.
#[inline]
fn operand(
    operator: Operator,
    address: Address,
    count: usize,
    datatype: Lazy<Type>,
    target: Ref<Type>,
) -> Result<Buffer> {
    if operator == Operator::NoOp {
        return Ok(Buffer::empty());
    }
    let datatype = datatype.get()?;
    if datatype.bytes(count)? == 0 {
        return Ok(Buffer::empty());
    }
    let (ours, theirs) = (datatype.map().primitive(), target.map().primitive());
    if let (Some(ours), Some(theirs), false) = (ours, theirs, ours == theirs || operator == Operator::Replace)
    {
        fail!(Type, "origin_datatype is made of {}, and target_datatype of {}", ours.name(), theirs.name());
    }
    datatype.block(address, count)
}

macro_rules! forms {
    ($(fn $put:ident, fn $get:ident, fn $accumulate:ident, fn $get_accumulate:ident, ($($request:ident)?) => $wanted:expr;)*) => {$(
        pub fn $put(
            origin: Address, count: usize, datatype: Ref<Type>,
            rank: c_int, disp: isize, target_count: usize, target_type: Ref<Type>, win: Ref<Window> $(, $request: Out)?
        ) -> Result {
            let data = datatype.block(origin, count)?;
            perform(stringify!($put), &win, Access::Put(&data), (rank, disp, target_count, target_type), $wanted)
        }

        pub fn $get(
            origin: Address, count: usize, datatype: Ref<Type>,
            rank: c_int, disp: isize, target_count: usize, target_type: Ref<Type>, win: Ref<Window> $(, $request: Out)?
        ) -> Result {
            let result = datatype.block(origin, count)?;
            perform(stringify!($get), &win, Access::Get(&result), (rank, disp, target_count, target_type), $wanted)
        }

        pub fn $accumulate(
            origin: Address, count: usize, datatype: Lazy<Type>,
            rank: c_int, disp: isize, target_count: usize, target_type: Ref<Type>,
            op: Ref<Operation>, win: Ref<Window> $(, $request: Out)?
        ) -> Result {
            let operator = op.accumulating(target_type, target_count)?;
            let access = Access::Accumulate { operator, data: &operand(operator, origin, count, datatype, target_type)?, result: None };
            perform(stringify!($accumulate), &win, access, (rank, disp, target_count, target_type), $wanted)
        }

        pub fn $get_accumulate(
            origin: Address, count: usize, datatype: Lazy<Type>, result: Address, result_count: usize, result_type: Ref<Type>,
            rank: c_int, disp: isize, target_count: usize, target_type: Ref<Type>,
            op: Ref<Operation>, win: Ref<Window> $(, $request: Out)?
        ) -> Result {
            let (operator, result) = (op.accumulating(target_type, target_count)?, result_type.block(result, result_count)?);
            let data = operand(operator, origin, count, datatype, target_type)?;
            let access = Access::Accumulate { operator, data: &data, result: Some(&result) };
            perform(stringify!($get_accumulate), &win, access, (rank, disp, target_count, target_type), $wanted)
        }
    )*};
}

forms! {
    fn MPI_Put, fn MPI_Get, fn MPI_Accumulate, fn MPI_Get_accumulate, () => None;
    fn MPI_Rput, fn MPI_Rget, fn MPI_Raccumulate, fn MPI_Rget_accumulate, (request) => Some(request);
}

#[inline(always)]
pub fn MPI_Fetch_and_op_express(
    origin: Address,
    result: Address,
    datatype: Handle,
    rank: c_int,
    disp: i64,
    op: Handle,
    win: Handle,
) -> Option<()> {
    let (datatype, win) = (Ref::<Type>::existing(datatype)?, Ref::<Window>::existing(win)?);
    let size = datatype.dense_or_huge(origin, 1).and(datatype.dense_or_huge(result, 1))?;
    let is_integer = datatype.map().as_predefined()?.category() == Category::CInteger;
    if op != ABI.MPI_SUM || !is_integer || (size != 4 && size != 8) {
        return None;
    }
    // SAFETY: the C caller passed one integer of this size at each address.
    let word = |at: Address| unsafe { Out::take(RawOut(at.0, size == 8), "") }.ok();
    let (addend, result) = (word(origin)?.get::<i64>(), word(result)?);
    let old = win.try_fetch_add(rank as u32, disp as isize, size, addend as u64)?;
    if size == 8 {
        result.set(old as i64)
    } else {
        result.set(old as i32)
    }
    Some(())
}

#[inline]
pub fn MPI_Fetch_and_op(
    origin: Address,
    result: Address,
    datatype: Ref<Type>,
    rank: c_int,
    disp: isize,
    op: Ref<Operation>,
    win: Ref<Window>,
) -> Result {
    let (operator, result) = (op.accumulating(datatype, 1)?, datatype.block(result, 1)?);
    let data = if operator == Operator::NoOp { Buffer::empty() } else { datatype.block(origin, 1)? };
    let access = Access::Accumulate { operator, data: &data, result: Some(&result) };
    perform("MPI_Fetch_and_op", &win, access, (rank, disp, 1, datatype), None)
}

pub fn MPI_Compare_and_swap(
    origin: Address,
    compare: Address,
    result: Address,
    datatype: Ref<Type>,
    rank: c_int,
    disp: isize,
    win: Ref<Window>,
) -> Result {
    let category = datatype.map().as_predefined().map(|primitive| primitive.category());
    if category.is_none_or(|category| matches!(category, Category::Real | Category::Complex | Category::Pair))
    {
        fail!(
            Type,
            "datatype is {}, but only predefined integers, logicals and bytes are compared",
            datatype.handle()
        );
    }
    let [data, compare, result] = [origin, compare, result].map(|address| datatype.block(address, 1));
    let access = Access::CompareAndSwap { data: &data?, compare: &compare?, result: &result? };
    perform("MPI_Compare_and_swap", &win, access, (rank, disp, 1, datatype), None)
}
