//! The buffers of sends and receives, in check mode.

use crate::check::check_readable;
use crate::datatypes::Type;
use crate::prelude::*;
use crate::requests;
use datatype::Buffer;
use engine::{CommId, RequestId};
use hazards::{Loan, Term};

/// What a call does with a buffer, and with which rank.
#[derive(Clone, Copy)]
pub(super) enum Way {
    To(c_int),
    From(c_int),
    /// From the sender of a matched message.
    Matched(Handle),
}

impl Way {
    fn is_idle(self) -> bool {
        match self {
            Self::To(rank) | Self::From(rank) => rank == ABI.MPI_PROC_NULL,
            Self::Matched(message) => message == ABI.MPI_MESSAGE_NO_PROC,
        }
    }

    fn peer(self) -> Option<(&'static str, u32)> {
        match self {
            Self::To(rank @ 0..) => Some(("to", rank as u32)),
            Self::From(rank @ 0..) => Some(("from", rank as u32)),
            _ => None,
        }
    }
}

/// A buffer's arguments.
#[derive(Clone, Copy)]
pub(super) struct Given(pub Way, pub Address, pub usize, pub Ref<Type>);

impl Given {
    /// The buffer of a blocking `call`.
    #[inline(always)]
    pub fn buffer(self, call: &'static str) -> Result<Buffer> {
        let Self(way, buf, count, datatype) = self;
        if crate::check::is_on() {
            blocking(call, way, buf, count, datatype)
        } else {
            datatype.buffer(buf, count)
        }
    }

    /// With `is_alone`, a receive may get a double.
    fn add_to(self, loan: &mut Loan, is_alone: bool) -> Result<Buffer> {
        let Self(way, buf, count, datatype) = self;
        let mut buffer = engine::check::message(loan.call(), &datatype.elements(buf, count)?);
        loan.is_array = datatype.is_array();
        match way {
            _ if way.is_idle() => {}
            Way::To(_) => loan.reads(&buffer),
            _ if is_alone => loan.receives(&mut buffer),
            _ => loan.writes_directly(&buffer),
        }
        check_readable(loan).map(|()| buffer)
    }

    fn lend(self, call: &'static str, term: Term) -> Result<(Loan, Buffer)> {
        let mut loan = Loan::new(call, self.0.peer(), term);
        self.add_to(&mut loan, true).map(|buffer| (loan, buffer))
    }

    #[cold]
    #[inline(never)]
    pub fn start(
        self,
        call: &'static str,
        request: Out,
        start: impl FnOnce(&Buffer) -> Result<RequestId>,
    ) -> Result {
        let (loan, buffer) = self.lend(call, Term::Pending)?;
        requests::give_lending(loan, request, || start(&buffer))
    }

    /// Makes a persistent request.
    pub fn init(
        self,
        call: &'static str,
        (comm, request): (CommId, Out),
        start: impl Fn(&Buffer) -> Result<RequestId> + Send + Sync + 'static,
    ) -> Result {
        if !crate::check::is_on() {
            let buffer = self.3.buffer(self.1, self.2)?;
            return requests::persistent(comm, move || start(&buffer), request);
        }
        let (loan, buffer) = self.lend(call, Term::Pending)?;
        requests::persistent_lending(loan, comm, move || start(&buffer), request)
    }
}

#[cold]
#[inline(never)]
fn blocking(call: &'static str, way: Way, buf: Address, count: usize, datatype: Ref<Type>) -> Result<Buffer> {
    let (loan, buffer) = Given(way, buf, count, datatype).lend(call, Term::Call)?;
    loan.begin();
    Ok(buffer)
}

/// The buffers of a call that sends and receives. One that sends a copy of what it replaces has no `data`.
#[cold]
pub(super) fn exchange(
    call: &'static str,
    term: Term,
    data: Option<Given>,
    into: Given,
) -> Result<(Loan, Buffer, Buffer)> {
    let mut loan = Loan::new(call, None, term);
    let data = data.map_or(Ok(Buffer::empty()), |data| data.add_to(&mut loan, false))?;
    let into = into.add_to(&mut loan, false)?;
    Ok((loan, data, into))
}

#[cold]
#[inline(never)]
pub(super) fn exchange_now(call: &'static str, data: Given, into: Given) -> Result<(Buffer, Buffer)> {
    let (loan, data, into) = exchange(call, Term::Call, Some(data), into)?;
    loan.begin();
    Ok((data, into))
}
