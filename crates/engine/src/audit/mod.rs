//! Check mode: finds mistakes in a program's use of MPI.
//!
//! It switches the shortcuts off, so that it costs nothing when it is not asked for. Every send of the
//! program's then waits for its receive, and every blocking collective for all ranks, as the standard allows.

mod collectives;
mod loans;
mod messages;

use std::cell::Cell;

use bootstrap::Report;
pub use collectives::Terms;
use datatype::{Buffer, Elements};
pub use loans::Loans;
pub(crate) use messages::Audit;

use crate::protocol::Core;
use crate::vigil::place;

/// A rank says no more than this, each thing once.
const MOST_FINDINGS: usize = 20;

thread_local! {
    static CALL: Cell<&'static str> = const { Cell::new("") };
}

/// Names the call that this thread is in, for the operations that it starts.
pub fn enter(call: &'static str) {
    CALL.set(call);
}

/// The buffer of a point-to-point `call`, in the form that check mode examines.
#[cold]
pub fn message(call: &'static str, elements: &Elements) -> Buffer {
    enter(call);
    elements.typed_buffer()
}

impl Core {
    pub(crate) fn start_audit(&mut self) {
        self.audit = Some(Box::default());
        self.avoid_shortcuts();
    }

    /// The job goes on, but ends with a status that is not 0.
    fn find(&mut self, text: String) {
        let Some(audit) = self.audit.as_mut().filter(|audit| audit.findings.len() < MOST_FINDINGS) else {
            return;
        };
        if audit.findings.insert(text.clone()) {
            let place = Some(place()).filter(|place| !place.is_empty());
            let place = place.map(|place| format!(" (noticed{place})")).unwrap_or_default();
            self.job.launcher.report(Report::Finding(text + &place));
        }
    }
}
