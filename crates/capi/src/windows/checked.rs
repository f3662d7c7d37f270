//! A window's memory, and its puts, gets and accumulates, in check mode.

use crate::check::check_readable;
use crate::prelude::*;
use crate::requests;
use datatype::{Buffer, Category, Operator, Representation, Scratch};
use hazards::fit::Claim;
use hazards::{Loan, Term, Transfer};
use rma::{Access, Flavour, Target};
use std::sync::Arc;

/// For memory that the program gives to a window.
pub(super) fn examine(call: &'static str, base: usize, len: usize) {
    let datatype = &datatype::Primitive::Byte.into();
    crate::check::is_on().then(|| Claim { call, base, count: len, datatype, is_array: true }.examine());
}

pub(super) fn watch(window: &rma::Window) -> Result<Box<hazards::Window>> {
    let part = |rank| {
        window.memory_of(rank).map(|it| it.0.map_or(0..0, |it| it.address..it.address.saturating_add(it.len)))
    };
    let checks =
        hazards::Window::new(window.comm(), part(window.comm().rank())?, window.flavour() == Flavour::Create);
    if window.flavour() == Flavour::Shared {
        // Any rank may store into any part.
        (0..window.comm().size()).try_for_each(|rank| part(rank).map(|part| checks.attach(&part)))?;
    }
    crate::attention::review();
    Ok(Box::new(checks))
}

/// The bytes that `access` finds at its target, and those that it leaves there.
fn values(
    call: &'static str,
    win: &rma::Window,
    access: Access<'_>,
    target: Target<'_>,
) -> Option<(Vec<u8>, Vec<u8>)> {
    let (operator, data) = match access {
        Access::Put(data) => (Operator::Replace, data),
        Access::Accumulate { operator, data, .. } => (operator, data),
        _ => return None,
    };
    let room = Scratch::bytes(target.count * target.datatype.size());
    let bytes = room.buffer();
    let get = win.access(call, Access::Get(&bytes), target, true).ok()?;
    win.comm().engine().wait_owned(call, get).into_result().ok()?;
    let old = bytes.to_vec();
    if operator == Operator::Replace {
        bytes.copy_from(data);
    } else {
        // What becomes of padding is not defined.
        let has_padding = |it: &datatype::Primitive| {
            it.category() == Category::Pair || it.representation() == Representation::F80
        };
        let (primitive, head) =
            (target.datatype.primitive().filter(|it| !has_padding(it))?, bytes.clone().truncated(data.len()));
        operator.combine(primitive, data, &head, &head);
    }
    Some((old, bytes.to_vec()))
}

/// The buffers of `access` know their datatypes.
#[cold]
#[inline(never)]
pub(super) fn perform(
    call: &'static str,
    (win, checks): (&rma::Window, &hazards::Window),
    access: Access<'_>,
    target: Target<'_>,
    request: Option<Out>,
) -> Result {
    let Target { rank, displacement, count, datatype } = target;
    let (unit, is_requested) = (win.memory_of(rank)?.1, request.is_some());
    let term = if is_requested || checks.has_room_for_loan(rank) { Term::Pending } else { Term::Call };
    let way = if matches!(access, Access::Get(_)) { "from" } else { "to" };
    let mut loan = Loan::new(call, Some((way, rank)), term);
    let mut result = access.result().cloned().unwrap_or_default();
    access.data().inspect(|data| loan.reads(data));
    loan.writes(&mut result);
    check_readable(&loan)?;
    let (data, result) = (&access.data().map_or_else(Buffer::empty, Buffer::untyped), &result.untyped());
    let access = match access {
        Access::Put(_) => Access::Put(data),
        Access::Get(_) => Access::Get(result),
        Access::Accumulate { operator, result: old, .. } => {
            Access::Accumulate { operator, data, result: old.and(Some(result)) }
        }
        Access::CompareAndSwap { compare, .. } => Access::CompareAndSwap { data, compare, result },
    };

    let offset = (displacement as usize).wrapping_mul(unit);
    let (writes, fetches, is_atomic) =
        (access.data().is_some(), access.result().is_some(), access.is_atomic());
    let transfer = Transfer { call, rank, offset, count, datatype, writes, fetches, is_atomic, is_requested };
    let is_watched = matches!(win.flavour(), Flavour::Create | Flavour::Allocate);
    let values = (is_watched && transfer.wants_values()).then(|| values(call, win, access, target)).flatten();
    loan.begin_access();
    let id = win.access(call, access, target, is_requested).inspect_err(|_| loan.abandon())?;
    let loan = Arc::new(loan);
    checks.transfer(&transfer, values, &loan);
    request.map_or(Ok(()), |request| requests::give_lent(loan, id, request))
}
