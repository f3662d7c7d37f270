//! Long data in pieces, two under way at once, each with half of the rank's stage.

use std::ops::Range;

use datatype::Buffer;

use crate::channel::Window;
use crate::{Channel, Plan, STAGE};

/// The longest piece. Shorter ones stay in cache better, but on an oversubscribed host each costs context
/// switches.
pub(crate) const PIECE: usize = STAGE / 2;

/// Up to here an oversubscribed host's messages need no answer, which one from the stage does.
pub(crate) const UNANSWERED: usize = 128 << 10;

/// Whether writing `len` bytes once, for several readers, beats sending each its own copy.
#[inline]
pub(crate) fn is_worth_staging(plan: &Plan, len: usize) -> bool {
    match plan.size {
        ..4 => false,
        4..8 => len > UNANSWERED,
        8.. => len > UNANSWERED / 2,
    }
}

pub(crate) fn pieces(count: usize, piece: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(piece).map(move |start| start..count.min(start + piece))
}

pub(crate) struct Pipeline<'a, C: Channel> {
    windows: [Window<'a, C>; 2],
    stage: Option<C::Stage<'a>>,
    side: usize,
}

/// What one piece has to itself.
pub(crate) struct Turn<'t, 'a, C: Channel> {
    pub window: &'t mut Window<'a, C>,
    /// [`PIECE`] bytes of the stage, if this collective has it.
    pub stage: Option<Buffer>,
    /// Alternates between 0 and 1.
    pub side: usize,
}

impl<'a, C: Channel> Pipeline<'a, C> {
    pub fn new(channel: &'a C, wants_stage: bool) -> Self {
        let stage = wants_stage.then(|| channel.stage()).flatten();
        Self { windows: [Window::new(channel), Window::new(channel)], stage, side: 1 }
    }

    /// Waits for the transfers of the piece before last.
    pub async fn next(&mut self) -> Turn<'_, 'a, C> {
        self.side ^= 1;
        let (side, window) = (self.side, &mut self.windows[self.side]);
        window.finish().await;
        Turn {
            window,
            stage: self.stage.as_ref().map(|stage| stage.part(side * PIECE..(side + 1) * PIECE)),
            side,
        }
    }

    pub async fn finish(&mut self) {
        self.next().await;
        self.next().await;
    }
}

impl<C: Channel> Turn<'_, '_, C> {
    /// What to send in place of `piece`: a copy on the stage, if there is one.
    pub fn show(&self, channel: &C, piece: &Buffer) -> Buffer {
        let Some(stage) = &self.stage else { return piece.clone() };
        let shown = stage.part(0..piece.len());
        channel.copy(piece, &shown);
        shown
    }
}
