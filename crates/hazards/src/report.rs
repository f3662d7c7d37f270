//! Where findings go.

use std::sync::{Arc, OnceLock};

use engine::Place;
use engine::check::{Findings, Mistake};

pub static FINDINGS: OnceLock<Arc<Findings>> = OnceLock::new();

/// It looks up the caller's line, which may take Python's lock, so no lock of this crate may be held.
pub fn report(mistake: Mistake, text: String) {
    FINDINGS.get().inspect(|findings| findings.report(mistake, text));
}

/// For the earlier of two calls that a finding involves, since that may be the one to blame.
pub fn is_suppressed(place: Place, mistake: Mistake) -> bool {
    FINDINGS.get().is_some_and(|findings| findings.suppresses(place, mistake))
}
