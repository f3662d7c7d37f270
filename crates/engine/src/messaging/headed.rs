//! A short head and an array as one message, whose head says where the array is to land.
//!
//! Joining two buffers allocates, and reserving a message queues it. Either costs more than copying a short array,
//! so a short message goes by the stack when it cannot be written straight into its frame.

use std::mem::MaybeUninit;

use crate::protocol::{CLEAR_LIMIT, HEAD_LIMIT, MessageId};
use crate::{comm::Comm, p2p::Mode, prelude::*, probe::Matched, progress::Progress, request::*};

/// Where a short message lies, or the head of a long one.
#[repr(align(64))]
pub struct HeadRoom(MaybeUninit<[u8; CLEAR_LIMIT]>);

impl Default for HeadRoom {
    #[inline(always)]
    fn default() -> Self {
        Self(MaybeUninit::uninit())
    }
}

impl HeadRoom {
    /// # Safety
    /// The result is used only while this is borrowed, and read only where it has been written.
    #[inline(always)]
    unsafe fn buffer(&mut self) -> Buffer {
        // SAFETY: passed on to the caller.
        unsafe { Buffer::bytes(self.0.as_mut_ptr().cast(), CLEAR_LIMIT) }
    }
}

/// A message that is matched, and whose array has no place yet. Dropping a long one puts it back.
pub struct Headed<'a> {
    engine: &'a Progress,
    comm: CommId,
    status: Status,
    head: &'a [u8],
    array: Array<'a>,
}

enum Array<'a> {
    Here(&'a [u8]),
    /// The message is still the lane's, until the id is taken.
    Reserved(Option<MessageId>),
}

impl Comm {
    /// As [`Self::try_send`], with a head.
    #[inline(always)]
    pub fn try_send_headed(&self, head: impl AsRef<[u8]>, array: &Buffer, dest: u32, tag: u32) -> bool {
        self.is_destination(dest, tag) && self.try_send_after(0, head, array, (dest, tag))
    }

    /// A standard send of `head` and then `array`.
    #[inline(never)]
    pub fn send_headed(&self, head: &[u8], array: &Buffer, dest: u32, tag: u32) -> Result<()> {
        let len = head.len() + array.len();
        if len > CLEAR_LIMIT || array.contiguous().is_none() {
            return self.send(&array.after(head), dest, tag, Mode::Standard);
        }
        let mut room = HeadRoom::default();
        // SAFETY: the send ends within this call, and reads what is written here.
        let whole = unsafe { room.buffer() }.truncated(len);
        whole.unpack(0, head);
        whole.part(head.len()..len).copy_from(array);
        self.send(&whole, dest, tag, Mode::Standard)
    }

    /// Starts such a send. Only the array's memory must stay valid until the request is done.
    pub fn isend_headed(&self, head: &[u8], array: &Buffer, dest: u32, tag: u32) -> Result<RequestId> {
        match self.try_send_headed(head, array, dest, tag) {
            true => Ok(RequestId::SENT),
            false => self.isend(&array.after(head), dest, tag, Mode::Standard),
        }
    }

    /// Waits for a message whose head has `head_len` bytes, at most [`HEAD_LIMIT`].
    #[inline(always)]
    pub fn match_headed<'a>(
        &'a self,
        call: &'static str,
        room: &'a mut HeadRoom,
        head_len: usize,
        (source, tag): (u32, u32),
    ) -> Result<Headed<'a>> {
        self.check_source(source, tag)?;
        // SAFETY: the room stays borrowed, and only what the receive has filled is read.
        let whole = unsafe { room.buffer() };
        let Some(status) = self.try_receive(0, &whole, (source, tag), true) else {
            let id = self.match_message_in(call, source, tag)?.id;
            return Ok(self.engine().headed(id, room, head_len).expect("the message is matched"));
        };
        // SAFETY: as above.
        let bytes = unsafe { std::slice::from_raw_parts(whole.start(), status.len) };
        let (head, array) = bytes.split_at(head_len.min(status.len));
        Ok(Headed { engine: self.engine(), comm: self.id(), status, head, array: Array::Here(array) })
    }
}

impl Progress {
    /// As [`Comm::match_headed`], for a message that a probe has matched; `None` if the id names none.
    #[inline(never)]
    pub fn headed<'a>(
        &'a self,
        id: MessageId,
        room: &'a mut HeadRoom,
        head_len: usize,
    ) -> Option<Headed<'a>> {
        assert!(head_len <= HEAD_LIMIT);
        // SAFETY: the room has so many bytes, which are written before they are borrowed.
        let head = unsafe {
            let first = room.0.as_mut_ptr().cast::<u8>();
            first.write_bytes(0, head_len);
            std::slice::from_raw_parts_mut(first, head_len)
        };
        let (comm, status, read) = self.look_at_matched(id, head)?;
        Some(Headed { engine: self, comm, status, head: &head[..read], array: Array::Reserved(Some(id)) })
    }
}

impl Matched {
    /// As [`Comm::match_headed`]. The result takes the message over.
    pub fn headed<'a>(&'a mut self, room: &'a mut HeadRoom, head_len: usize) -> Headed<'a> {
        let id = self.id.take();
        id.and_then(|id| self.comm().engine().headed(id, room, head_len)).expect("a message is received once")
    }
}

impl Headed<'_> {
    /// It is shorter than was asked for if the message is.
    #[inline(always)]
    pub fn head(&self) -> &[u8] {
        self.head
    }

    /// That of the whole message.
    #[inline(always)]
    pub fn status(&self) -> Status {
        self.status
    }

    #[inline(always)]
    pub fn array_len(&self) -> usize {
        self.status.len - self.head.len()
    }

    /// Receives the array into the front of `place`.
    #[inline(always)]
    pub fn land(mut self, place: Buffer) -> Result<Status> {
        if place.len() < self.array_len() {
            return Err(self.refuse(&format!("the place for its array holds only {}", place.len())));
        }
        match &mut self.array {
            Array::Here(bytes) => {
                place.unpack(0, bytes);
                Ok(self.status)
            }
            Array::Reserved(id) => {
                let id = id.take().expect("a message is received once");
                self.land_reserved(id, &place.truncated(self.array_len()))
            }
        }
    }

    #[inline(never)]
    fn land_reserved(&self, id: MessageId, place: &Buffer) -> Result<Status> {
        if self.engine.lane_of_message(id).lock_to_start().receive_rest(id, self.head.len(), place) {
            return Ok(self.status);
        }
        self.engine
            .receive_matched(id, &place.after(self.head))
            .expect("the message is matched")
            .into_result()
    }

    /// Uses the message up, and gives the error for one that does not fit, which ends in `reason`.
    #[cold]
    pub fn refuse(mut self, reason: &str) -> Error {
        self.take_id().inspect(|&id| self.engine.discard_matched(id));
        let Status { source, tag, len, .. } = self.status;
        error!(Truncate, "rank {source} sent {len} bytes with tag {tag}, but {reason}")
            .about(source)
            .on(self.comm)
    }

    #[inline(always)]
    fn take_id(&mut self) -> Option<MessageId> {
        if let Array::Reserved(id) = &mut self.array { id.take() } else { None }
    }
}

impl Drop for Headed<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.take_id().inspect(|&id| self.engine.put_back_matched(id));
    }
}
