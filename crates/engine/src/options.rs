//! The settings that shape the protocol, as a value, since a simulation has many engines in one process.

use transport::ways::Way;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// The way that is pinned.
    pub way: Option<Way>,
    /// If not, even the ranks of one host use the network.
    pub shares_memory: bool,
    pub single_copy: bool,
    pub unexpected_budget: u64,
    /// Lets the other simulated ranks run. A wait calls it in place of spinning or sleeping.
    pub scheduler: Option<fn()>,
}

impl Options {
    pub(crate) fn from_settings() -> Self {
        Self {
            way: Way::from_settings(),
            shares_memory: settings::TRANSPORT.text() == "auto",
            single_copy: settings::SINGLE_COPY.is_on(),
            unexpected_budget: settings::UNEXPECTED_BUDGET.number(),
            scheduler: None,
        }
    }
}
