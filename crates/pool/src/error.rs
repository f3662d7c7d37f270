//! What can go wrong for one agent.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument, or the order of calls, is wrong.
    #[error("{0}")]
    Invalid(String),
    /// There is no room for a payload, and waiting would make none.
    #[error("{0}")]
    Full(String),
    #[error("this is the pool's last agent and tasks remain, so it cannot leave; run them, or admit another")]
    LastAgent,
    /// The journal cannot be used, here or on another agent, so the pool has stopped.
    #[error("{message}")]
    Journal { kind: std::io::ErrorKind, message: String },
    /// This agent has lost the pool.
    #[error("{0}")]
    Broken(String),
    #[error("{0}")]
    Other(String),
    #[error(transparent)]
    Engine(#[from] engine::Error),
}
