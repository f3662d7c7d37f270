//! For habits that cost something whenever they fail.

/// A habit that keeps failing is tried once in 2 to this power.
const MOST_FAILURES: u32 = 8;

/// Skips twice as many chances after each failure in a row.
#[derive(Default, Clone, Copy)]
pub(super) struct Backoff {
    failures: u32,
    skips: u32,
}

impl Backoff {
    pub fn fail(&mut self) {
        self.failures = (self.failures + 1).min(MOST_FAILURES);
        self.skips = 2 << self.failures;
    }

    pub fn succeed(&mut self) {
        self.failures = self.failures.saturating_sub(1);
    }

    /// Starts the count of failures afresh. Skips that are due stay so.
    pub fn forgive(&mut self) {
        self.failures = 0;
    }

    pub fn may_try(&mut self) -> bool {
        self.skips = self.skips.saturating_sub(1);
        self.skips == 0
    }
}
