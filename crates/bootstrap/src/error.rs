//! Why a process could not join or start a job.

/// Why a process could not join its job or reach its launcher. The text names cause and remedy.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

/// Puts what was being attempted in front of a failure's own words.
pub(crate) trait Context<T> {
    fn context(self, attempt: &str) -> Result<T>;
}

impl<T, E: std::fmt::Display> Context<T> for std::result::Result<T, E> {
    fn context(self, attempt: &str) -> Result<T> {
        self.map_err(|cause| Error(format!("{attempt}: {cause}")))
    }
}
