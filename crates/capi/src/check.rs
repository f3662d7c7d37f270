//! Whether check mode is on, which the C interface's hot paths read without the engine.

use crate::prelude::*;
use datatype::Elements;
use engine::Engine;
use hazards::{Loan, Term};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_ON: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub(crate) fn follow(engine: &Engine) {
    engine.is_checking().then(|| hazards::start(engine.findings()));
    IS_ON.store(engine.is_checking(), Relaxed);
}

/// Refuses a call that would crash in reading its data.
pub(crate) fn check_readable(loan: &Loan) -> Result {
    if !loan.is_readable() {
        fail!(
            Buffer,
            "the count and the datatype reach memory that is not mapped; check them and the address"
        );
    }
    Ok(())
}

/// In check mode, reports items that do not fit their memory, for a call whose buffers are not followed further.
pub(crate) fn examine(call: &'static str, items: &Elements, is_read: bool) -> Result {
    if !is_on() {
        return Ok(());
    }
    let (mut loan, buffer) = (Loan::new(call, None, Term::Call), items.typed_buffer());
    if is_read {
        loan.reads(&buffer)
    } else {
        loan.writes_directly(&buffer)
    }
    check_readable(&loan)
}
