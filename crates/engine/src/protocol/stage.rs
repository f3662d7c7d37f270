//! Messages whose bytes lie on their sender's stage, in shared memory. The receiver reads them from there, so
//! what is sent to several ranks is written once, and an operand is merged with no copy.

use datatype::Buffer;
use transport::shm::STAGE;

use super::slots::Token;
use super::{Core, Intake, PeerId, RequestId, Route};

const _: () = assert!(STAGE >= coll::STAGE);

impl Core {
    /// The whole stage, unless another collective has it.
    pub fn take_stage(&mut self) -> Option<Buffer> {
        let shm = self.links.shm.as_ref().filter(|_| !std::mem::replace(&mut self.is_stage_taken, true))?;
        // SAFETY: the segment lasts as long as the engine, and only the taker writes here.
        Some(unsafe { Buffer::bytes(shm.stage(shm.me()), STAGE) })
    }

    /// Where a message starts on the stage, if it lies there and its peer can see it.
    #[inline]
    pub(super) fn place_on_stage(&mut self, peer: PeerId, buffer: &Buffer) -> Option<usize> {
        let shm = self.links.shm.as_ref().filter(|_| self.is_stage_taken)?;
        let place = buffer.contiguous()?.addr().wrapping_sub(shm.stage(shm.me()).addr());
        (place < STAGE && matches!(self.links.peer(peer).route, Route::Shm(_))).then_some(place)
    }

    /// Completes a receive from a place on its sender's stage. Says no if that is not a place there.
    pub(super) fn read_stage(&mut self, id: RequestId, send: Token, offered: usize, place: usize) -> bool {
        let slot = &self.slots[id];
        let (Route::Shm(owner), Some(shm)) = (self.links.peer(slot.peer).route, &self.links.shm) else {
            return false;
        };
        assert!(place <= STAGE && offered <= STAGE - place, "a message runs off its sender's stage");
        // SAFETY: the bytes are on the stage, and stay as they are until the sender is told or gives this rank up.
        let bytes = unsafe { std::slice::from_raw_parts(shm.stage(owner).add(place), slot.remaining) };
        slot.transfer.as_ref().map_or(Intake::Plain, |it| it.intake).feed(&slot.buffer, 0, bytes);
        self.tell_taken(id, send, offered);
        self.end(id, None);
        true
    }
}
