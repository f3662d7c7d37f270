//! Where findings go.

use std::sync::{Arc, OnceLock};

use engine::check::{Findings, Mistake};

pub static FINDINGS: OnceLock<Arc<Findings>> = OnceLock::new();

/// It looks up the caller's line, which may take Python's lock, so no lock of this crate may be held.
pub fn report(mistake: Mistake, text: String) {
    FINDINGS.get().inspect(|findings| findings.report(mistake, text));
}
