//! A session. `MPI_Init` opens one more of them, the world model, which has predefined communicators.

use std::sync::Arc;

use super::Engine;
use crate::ids::WORLD_MODEL;

/// Clones are the same session. It stays open until one of them is closed.
#[derive(Clone)]
pub struct Session {
    pub(crate) engine: Arc<Engine>,
    pub(crate) id: u32,
}

impl Session {
    #[inline]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// Tells this process's sessions apart.
    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn is_world_model(&self) -> bool {
        self.id == WORLD_MODEL
    }
}
