//! Sends and receives on a communicator.

use crate::{comm::Comm, matching::Key, prelude::*, request::*};

/// When a send is done. A ready send is a standard one; a buffered one is [`crate::SendBuffer`]'s.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Once the buffer may be used again.
    Standard = 0,
    /// Once the message is also matched.
    Synchronous = flag::SYNCHRONOUS as isize,
}

/// A rank and a tag.
type Address = (u32, u32);

impl Comm {
    /// Does all of a standard send if that needs no request, and otherwise nothing.
    #[inline(always)]
    pub fn try_send(&self, buffer: &Buffer, dest: u32, tag: u32) -> bool {
        self.is_destination(dest, tag) && self.try_send_on(0, buffer, dest, tag)
    }

    /// `kind` is 0, or `COLLECTIVE`.
    #[inline(always)]
    pub(crate) fn try_send_on(&self, kind: u32, buffer: &Buffer, dest: u32, tag: u32) -> bool {
        self.try_send_after(kind, [], buffer, (dest, tag))
    }

    #[inline(always)]
    pub(crate) fn try_send_after(
        &self,
        kind: u32,
        head: impl AsRef<[u8]>,
        buffer: &Buffer,
        (dest, tag): Address,
    ) -> bool {
        let members = self.members();
        let (peer, context) = (members.addressed.peer(dest), members.wire_id() | kind);
        members.may_send_at_once
            && self.lane().try_send(members, peer, context, Key::new(self.rank(), tag), head, buffer)
    }

    /// Does all of a receive if that needs no request, and otherwise nothing. The source and the tag are valid.
    #[inline(never)]
    pub(crate) fn try_receive(&self, kind: u32, into: &Buffer, from: Address, waits: bool) -> Option<Status> {
        let pacing = waits.then(|| &self.engine().pacing);
        self.lane().try_receive(&self.posting(kind, from.0, from.1), into, pacing)
    }

    #[inline(always)]
    fn receive_and_wait(&self, call: &'static str, buffer: &Buffer, source: u32, tag: u32) -> Outcome {
        match self.try_receive(0, buffer, (source, tag), true) {
            Some(status) => Ok(status).into(),
            None => self.engine().wait_owned(call, self.start_receive(buffer, source, tag, flag::BLOCKING)),
        }
    }

    #[inline(never)]
    fn start_send(&self, call: &str, buffer: &Buffer, (dest, tag): Address, flags: u16) -> Result<RequestId> {
        self.check_destination(dest, tag)?;
        if flags & flag::SYNCHRONOUS == 0 && self.try_send_on(0, buffer, dest, tag) {
            return Ok(RequestId::SENT);
        }
        let _call = self.traced(call);
        Ok(self.lane().start_send(self.sending(0, dest, tag, flags), buffer, None))
    }

    #[inline]
    pub fn send(&self, buffer: &Buffer, dest: u32, tag: u32, mode: Mode) -> Result<()> {
        let call = if mode == Mode::Standard { "MPI_Send" } else { "MPI_Ssend" };
        let _call = self.traced(call);
        let id = self.start_send(call, buffer, (dest, tag), mode as u16 | flag::BLOCKING)?;
        self.engine().wait_owned(call, id).into_result().map(drop)
    }

    /// Starts a send. The buffer's memory must stay valid until the request is done.
    #[inline]
    pub fn isend(&self, buffer: &Buffer, dest: u32, tag: u32, mode: Mode) -> Result<RequestId> {
        self.start_send("MPI_Isend", buffer, (dest, tag), mode as u16)
    }

    /// The source and the tag are valid.
    #[inline(never)]
    pub(crate) fn start_receive(&self, buffer: &Buffer, source: u32, tag: u32, flags: u16) -> RequestId {
        let posting = self.posting(0, source, tag).with(flags);
        if self.engine().is_checking() {
            return self.start_checked_receive(posting, buffer);
        }
        self.lane().start_receive(&posting, buffer, None)
    }

    #[inline]
    pub fn recv(&self, buffer: &Buffer, source: u32, tag: u32) -> Outcome {
        let _call = self.traced("MPI_Recv");
        match self.check_source(source, tag) {
            Ok(()) => self.receive_and_wait("MPI_Recv", buffer, source, tag),
            Err(error) => Err(error).into(),
        }
    }

    /// As [`Self::irecv`], with no call between, unless something is wrong or watches.
    #[inline(always)]
    pub fn try_irecv(&self, buffer: &Buffer, source: u32, tag: u32) -> Option<RequestId> {
        (self.is_destination(source, tag) && !self.engine().is_watched()).then_some(())?;
        Some(self.lane().start_receive(&self.posting(0, source, tag), buffer, None))
    }

    /// Starts a receive. The buffer's memory must stay valid until the request is done.
    #[inline(always)]
    pub fn irecv(&self, buffer: &Buffer, source: u32, tag: u32) -> Result<RequestId> {
        let _call = self.traced("MPI_Irecv");
        self.check_source(source, tag).map(|()| self.start_receive(buffer, source, tag, 0))
    }

    /// Sends and receives at once. Each of `to` and `from` is a rank and a tag.
    pub fn sendrecv(&self, data: &Buffer, to: (u32, u32), into: &Buffer, from: (u32, u32)) -> Outcome {
        const CALL: &str = "MPI_Sendrecv";
        let (_call, engine) = (self.traced(CALL), self.engine());
        if let Err(error) = self.check_source(from.0, from.1).and(self.check_destination(to.0, to.1)) {
            return Err(error).into();
        }
        // A message to oneself is copied once if its receive comes first, and any other is better sent first.
        let receive = || self.start_receive(into, from.0, from.1, flag::BLOCKING);
        let early = (self.addressed().peer(to.0) == engine.me()).then(receive);
        let send = self.start_send(CALL, data, to, flag::BLOCKING).expect("the destination is checked");
        let received = match early {
            None if send == RequestId::SENT => self.receive_and_wait(CALL, into, from.0, from.1),
            _ => engine.wait_owned(CALL, early.unwrap_or_else(receive)),
        };
        let sent = engine.wait_owned(CALL, send);
        Outcome { status: received.status, error: received.error.or(sent.error) }
    }
}
