//! Check mode's watch over the program's memory: buffers that do not fit, overlap or change while they are lent,
//! and conflicts in windows. The C interface tells it of each call.

pub mod fit;
mod footprint;
mod index;
mod loans;
mod memory;
mod report;
mod window;
pub mod windows;

pub use loans::{Loan, Term};
pub use window::{Transfer, Window};

/// Prepares for a process that is in check mode.
pub fn start(findings: &std::sync::Arc<engine::check::Findings>) {
    report::FINDINGS.get_or_init(|| findings.clone());
    fit::prepare();
}
