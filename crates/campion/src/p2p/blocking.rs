//! Sends and receives that borrow their buffers until they return.

use datatype::Buffer;
use engine::{HEAD_LIMIT, HeadRoom, Mode};

use super::message::{head_len, land};
use crate::comm::narrow;
use crate::data::{buffer_of, mended};
use crate::process::without_unwinding;
use crate::{Comm, Data, Neighbour, RecvBuf, Result, SendBuf, Status, data};

/// # Sends and receives
impl Comm {
    /// Sends a message. A large one waits for its receive; one to a rank that has finalized is discarded.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// if world.rank() == 0 {
    ///     world.send(&vec![1.0, 2.0], 1, 0)?;
    /// } else {
    ///     assert_eq!(world.recv_vec::<f64>(0, 0)?.0, [1.0, 2.0]);
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn send(&self, data: impl SendBuf, dest: usize, tag: u32) -> Result<()> {
        self.send_in(Mode::Standard, &data, dest, tag)
    }

    /// Sends a message, and waits until a receive has matched it.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// if world.rank() == 0 {
    ///     world.ssend((), 1, 0)?;
    /// } else {
    ///     world.recv_into(&mut (), 0, 0)?;
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn ssend(&self, data: impl SendBuf, dest: usize, tag: u32) -> Result<()> {
        self.send_in(Mode::Synchronous, &data, dest, tag)
    }

    #[inline(always)]
    fn send_in(&self, mode: Mode, data: &impl SendBuf, dest: usize, tag: u32) -> Result<()> {
        let (comm, dest) = (self.live()?, narrow(dest)?);
        // SAFETY: the send ends within this call.
        if let (Mode::Standard, Some((head, array))) = (mode, unsafe { data.pair() })
            && let (Some(first), 1..=HEAD_LIMIT) = (head.contiguous(), head.len())
        {
            // SAFETY: those are the head's bytes, which are borrowed and have no padding.
            let head = unsafe { std::slice::from_raw_parts(first, head.len()) };
            if !comm.try_send_headed(head, &array, dest, tag) {
                without_unwinding(|| comm.send_headed(head, &array, dest, tag))?;
            }
            return Ok(());
        }
        // SAFETY: as above.
        let data = unsafe { data.readable() };
        if mode == Mode::Standard && comm.try_send(&data, dest, tag) {
            return Ok(());
        }
        Ok(send(comm, &data, dest, tag, mode)?)
    }

    /// Receives one value. A message of another length is an [`Error::Mismatch`](crate::Error::Mismatch).
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send(42u64, 0, 0)?;
    /// let (answer, status) = world.recv::<u64>(campion::ANY_SOURCE, 0)?;
    /// assert_eq!((answer, status.source), (42, 0));
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline(always)]
    pub fn recv<T: Data>(&self, source: usize, tag: u32) -> Result<(T, Status)> {
        let mut value = data::zeroed::<T>();
        let (comm, source) = (self.live()?, narrow(source)?);
        // SAFETY: the receive ends within this call.
        let into = unsafe { buffer_of(&raw mut value, 1) };
        let status = mended(receive(comm, &into, source, tag), &mut value)?;
        if status.bytes == T::SHAPE.packed { Ok((value, status)) } else { Err(status.is_not::<T>("one")) }
    }

    /// Receives into a buffer. The message may be shorter than that, but not longer.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send([1, 2], 0, 0)?;
    /// let mut row = vec![0; 4];
    /// world.recv_into(&mut row[1..], 0, 0)?;
    /// assert_eq!(row, [0, 1, 2, 0]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline(always)]
    pub fn recv_into(&self, into: &mut (impl RecvBuf + ?Sized), source: usize, tag: u32) -> Result<Status> {
        let (comm, source) = (self.live()?, narrow(source)?);
        // SAFETY: the receive ends within this call.
        let buffer = unsafe { into.writable() };
        mended(receive(comm, &buffer, source, tag), into)
    }

    /// Receives a message of any length.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send("hello", 0, 0)?;
    /// assert_eq!(world.recv_vec::<u8>(0, 0)?.0, b"hello");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn recv_vec<T: Data>(&self, source: usize, tag: u32) -> Result<(Vec<T>, Status)> {
        self.message(source, tag)?.recv_vec()
    }

    /// Receives text. A message that is not UTF-8 is an [`Error::Mismatch`](crate::Error::Mismatch).
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send("hello", 0, 0)?;
    /// assert_eq!(world.recv_string(0, 0)?.0, "hello");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn recv_string(&self, source: usize, tag: u32) -> Result<(String, Status)> {
        let (bytes, status) = self.recv_vec(source, tag)?;
        Ok((String::from_utf8(bytes).map_err(|_| status.is_not::<String>("a valid"))?, status))
    }

    /// Receives a message that was sent as `(head, array)`. `place` sees the head and the array's length, and
    /// chooses where the array lands. A head takes at most 256 bytes.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// if world.rank() == 1 {
    ///     world.send((2usize, &vec![0.5f32; 1000]), 0, 0)?;
    /// } else {
    ///     let mut rows = vec![vec![0.0f32; 1000]; 3];
    ///     let (id, _) = world.recv_with(campion::ANY_SOURCE, 0, |id: usize, len| &mut rows[id][..len])?;
    ///     assert_eq!((id, rows[2][999]), (2, 0.5));
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn recv_with<'a, H: Data, T: Data>(
        &self,
        source: usize,
        tag: u32,
        place: impl FnOnce(H, usize) -> &'a mut [T],
    ) -> Result<(H, Status)> {
        let (from, mut room) = ((narrow(source)?, tag), HeadRoom::default());
        land(self.live()?.match_headed("recv_with", &mut room, head_len::<H>(), from)?, place)
    }

    /// Sends and receives at once, so that a ring of ranks cannot block. Both messages have the same tag. Either
    /// end may be [an `Option`](Neighbour).
    ///
    /// ```
    /// # let world = campion::launch(3)?;
    /// let (left, right) = ((world.rank() + 2) % 3, (world.rank() + 1) % 3);
    /// let mut theirs = 0;
    /// world.sendrecv(world.rank(), right, &mut theirs, left, 0)?;
    /// assert_eq!(theirs, left);
    /// # Ok::<(), campion::Error>(())
    /// ```
    #[inline]
    pub fn sendrecv<S: Neighbour>(
        &self,
        data: impl SendBuf,
        dest: impl Neighbour,
        into: &mut (impl RecvBuf + ?Sized),
        source: S,
        tag: u32,
    ) -> Result<S::Status> {
        let comm = self.live()?;
        let status = match (dest.rank_if_any(), source.rank_if_any()) {
            (Some(dest), Some(source)) => {
                let (to, from) = ((narrow(dest)?, tag), (narrow(source)?, tag));
                // SAFETY: both end within this call.
                let (data, buffer) = unsafe { (data.readable(), into.writable()) };
                Some(Status::at_end(mended(
                    without_unwinding(|| comm.sendrecv(&data, to, &buffer, from)),
                    into,
                ))?)
            }
            (Some(dest), None) => self.send(data, dest, tag).map(|()| None)?,
            (None, source) => source.map(|source| self.recv_into(into, source, tag)).transpose()?,
        };
        Ok(S::status(status))
    }

    /// As [`sendrecv`](Self::sendrecv) with one buffer, of which it sends a copy.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// let (other, mut token) = (1 - world.rank(), world.rank());
    /// world.sendrecv_replace(&mut token, other, other, 0)?;
    /// assert_eq!(token, other);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn sendrecv_replace<S: Neighbour>(
        &self,
        data: &mut (impl RecvBuf + ?Sized),
        dest: impl Neighbour,
        source: S,
        tag: u32,
    ) -> Result<S::Status> {
        // SAFETY: the buffer is used only in this statement.
        let copy = unsafe { SendBuf::readable(&*data) }.to_vec();
        self.sendrecv(copy, dest, data, source, tag)
    }

    /// Waits for a message, and leaves it to be received. Another thread may get it first; see
    /// [`message`](Self::message).
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send([0.5; 3], 0, 0)?;
    /// assert_eq!(world.probe(0, 0)?.count::<f64>(), Some(3));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn probe(&self, source: usize, tag: u32) -> Result<Status> {
        Ok(Status::of(self.live()?.probe(narrow(source)?, tag)?))
    }

    /// As [`probe`](Self::probe), but `None` at once if no message is there.
    ///
    /// ```
    /// assert_eq!(campion::init()?.try_probe(0, 0)?, None);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn try_probe(&self, source: usize, tag: u32) -> Result<Option<Status>> {
        Ok(self.live()?.iprobe(narrow(source)?, tag)?.map(Status::of))
    }
}

/// Out of line, so that callers hold only the short way.
#[inline(never)]
fn receive(comm: &engine::Comm, into: &Buffer, source: u32, tag: u32) -> Result<Status> {
    Status::at_end(without_unwinding(|| comm.recv(into, source, tag)))
}

#[inline(never)]
fn send(comm: &engine::Comm, data: &Buffer, dest: u32, tag: u32, mode: Mode) -> engine::Result<()> {
    without_unwinding(|| comm.send(data, dest, tag, mode))
}
