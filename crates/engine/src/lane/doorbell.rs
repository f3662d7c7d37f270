//! This rank's own doorbell.

use super::*;

#[derive(Clone)]
pub struct Doorbell {
    pub node_table: NodeTable,
    /// This rank's number on its host.
    pub local: usize,
}

impl Doorbell {
    pub fn bell(&self) -> &Bell {
        &self.node_table.local_ranks()[self.local].bell
    }

    pub fn ring(&self) {
        self.node_table.ring(self.local);
    }
}
