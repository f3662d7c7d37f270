//! A short head and an array as one message, whose head says where the array is to land.
//!
//! Reserving a message until its place is known costs more than copying a short array. So one of up to 64 KiB is
//! received at once, into memory of the thread's, and only a longer one waits for its place.

use std::cell::Cell;
use std::mem::MaybeUninit;

use crate::protocol::{CLEAR_LIMIT, HEAD_LIMIT, MessageId};
use crate::{comm::Comm, p2p::Mode, prelude::*, probe::Matched, progress::Progress, request::*};

/// The longest message that is received before its place is known.
const LONGEST_COPIED: usize = 64 << 10;
/// Up to here a send packs its two parts, which is quicker than walking them.
const LONGEST_PACKED: usize = 1 << 10;
/// Lengths that span a few cells of a ring. Two copies into the line that its reader polls make that cross twice.
const FEW_CELLS: Range<usize> = 17..129;

thread_local!(static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

/// The thread's room for [`LONGEST_COPIED`] bytes, while a receive has it.
struct Lent(Vec<u8>);

impl Lent {
    fn new() -> Self {
        let mut room = SPARE.try_with(Cell::take).unwrap_or_default();
        room.reserve(LONGEST_COPIED);
        Self(room)
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
    }
}

/// Gives `with` the two parts as one run on the stack. They have at most `N` bytes.
#[inline(always)]
fn packed<const N: usize, R>(head: &[u8], array: &Buffer, with: impl FnOnce(&Buffer) -> R) -> R {
    let (mut room, len) = (MaybeUninit::<[u8; N]>::uninit(), head.len() + array.len());
    assert!(len <= N);
    let first = room.as_mut_ptr().cast::<u8>();
    // SAFETY: all fits, and the callers' sends end within `with`.
    unsafe {
        first.copy_from_nonoverlapping(head.as_ptr(), head.len());
        array.pack_raw(0, first.add(head.len()), array.len());
        with(&Buffer::bytes(first, len))
    }
}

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
    /// What the head and the array point into, if it is not the caller's room.
    _lent: Option<Lent>,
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
        if FEW_CELLS.contains(&(head.as_ref().len() + array.len())) {
            return packed::<{ FEW_CELLS.end }, _>(head.as_ref(), array, |whole| {
                self.try_send(whole, dest, tag)
            });
        }
        self.is_destination(dest, tag) && self.try_send_after(0, head, array, (dest, tag))
    }

    /// A standard send of `head` and then `array`.
    #[inline(never)]
    pub fn send_headed(&self, head: &[u8], array: &Buffer, dest: u32, tag: u32) -> Result<()> {
        let send = |whole: &Buffer| self.send(whole, dest, tag, Mode::Standard);
        if head.len() + array.len() <= LONGEST_PACKED && array.contiguous().is_some() {
            return packed::<LONGEST_PACKED, _>(head, array, send);
        }
        if self.engine().is_watched() {
            return send(&array.after(head));
        }
        // SAFETY: the send ends within the call, and only a watcher could keep its datatype.
        unsafe { array.lend_after(head, send) }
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
        match self.try_receive(0, &whole, (source, tag), true) {
            // SAFETY: as above.
            Some(status) => Ok(unsafe { self.received(whole.start(), status, head_len, None) }),
            None => self.await_headed(call, room, head_len, (source, tag)),
        }
    }

    #[inline(never)]
    fn await_headed<'a>(
        &'a self,
        call: &'static str,
        room: &'a mut HeadRoom,
        head_len: usize,
        (source, tag): (u32, u32),
    ) -> Result<Headed<'a>> {
        // Traces and checks are not to see a receive that the program has not made.
        if !self.engine().is_watched() {
            let mut lent = Lent::new();
            let first = lent.0.as_mut_ptr();
            // SAFETY: there is so much room, and the receive ends in the next line.
            let whole = unsafe { Buffer::bytes(first, LONGEST_COPIED) };
            let id = self.start_receive(&whole, source, tag, flag::BLOCKING | flag::TENTATIVE);
            let status = self.engine().wait_owned(call, id).into_result()?;
            if !status.cancelled {
                // SAFETY: the receive has filled it, and a vector's bytes stay where they are.
                return Ok(unsafe { self.received(first, status, head_len, Some(lent)) });
            }
        }
        let id = self.match_message_in(call, source, tag)?.id;
        Ok(self.engine().headed(id, room, head_len).expect("the message is matched"))
    }

    /// # Safety
    /// The message lies at `first` for as long as the result lives.
    #[inline(always)]
    unsafe fn received(
        &self,
        first: *const u8,
        status: Status,
        head_len: usize,
        _lent: Option<Lent>,
    ) -> Headed<'_> {
        // SAFETY: passed on to the caller.
        let bytes = unsafe { std::slice::from_raw_parts(first, status.len) };
        let (head, array) = bytes.split_at(head_len.min(status.len));
        Headed { engine: self.engine(), comm: self.id(), status, head, array: Array::Here(array), _lent }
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
        Some(Headed {
            engine: self,
            comm,
            status,
            head: &head[..read],
            array: Array::Reserved(Some(id)),
            _lent: None,
        })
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
