//! This rank's own doorbell.

use board::{Bell, Board};

#[derive(Clone)]
pub struct Doorbell {
    pub board: Board,
    /// This rank's number on its host.
    pub local: usize,
}

impl Doorbell {
    pub fn bell(&self) -> &Bell {
        &self.board.seats()[self.local].bell
    }

    pub fn ring(&self) {
        self.board.ring(self.local);
    }
}
