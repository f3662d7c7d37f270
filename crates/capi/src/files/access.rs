//! Reading and writing: each way to position an access, with each way to wait for it.

use super::{File, Split, not_negative};
use crate::datatypes::Type;
use crate::prelude::*;
use crate::requests::{self, report};
use crate::{args, check, lock};
use engine::Outcome;
use io::Direction::{self, Read, Write};
use io::{At, Memory};

/// The arguments that all accesses have.
struct Call {
    name: &'static str,
    fh: Ref<File>,
    direction: Direction,
    /// A collective access goes on for the other ranks' sake if these are wrong.
    at: Result<At>,
    memory: Result<Memory>,
}

impl Call {
    fn alone(self, status: Option<Status>) -> Result {
        report(self.fh.file.access(self.direction, self.at?, self.memory?), status)
    }

    /// The library has no thread to do it later, so it is done now.
    fn start_alone(self, request: Out) -> Result {
        request.set(ABI.MPI_REQUEST_NULL);
        let status = self.fh.file.access(self.direction, self.at?, self.memory?).into_result()?;
        requests::give(self.fh.file.comm().engine().completed(Ok(status).into()), request)
    }

    fn take_part(self) -> Result<impl Future<Output = Outcome> + Send + use<>> {
        let (file, is_ordered) = (&self.fh.file, matches!(self.at, Ok(At::Shared)));
        let arguments = self.at.and_then(|at| Ok((at, self.memory?)));
        let (at, memory) = arguments.inspect_err(|_| file.sit_out(self.direction, is_ordered))?;
        Ok(file.access_all(self.direction, at, memory)?)
    }

    fn run_together(self) -> Result<Outcome> {
        let (fh, name) = (self.fh, self.name);
        Ok(fh.file.comm().engine().block_on(name, self.take_part()?))
    }

    fn together(self, status: Option<Status>) -> Result {
        report(self.run_together()?, status)
    }

    fn start_together(self, request: Out) -> Result {
        let fh = self.fh;
        request.set(ABI.MPI_REQUEST_NULL);
        requests::give(fh.file.comm().engine().spawn(self.take_part()?), request)
    }

    fn begin(self) -> Result {
        let (fh, begun_by) = (self.fh, self.name);
        if let Some(Split { begun_by, .. }) = *lock(&fh.split) {
            fail!(Io, "{begun_by} has not been ended, and a file has one split access at a time");
        }
        let outcome = self.run_together()?;
        *lock(&fh.split) = Some(Split { begun_by, outcome });
        Ok(())
    }
}

fn memory(fh: Ref<File>, buf: Address, count: i64, datatype: Lazy<Type>) -> Result<Memory> {
    let (count, datatype) = (args::count(count, "count")?, datatype.get()?);
    let datarep = lock(&fh.types).datarep;
    Ok(Memory { data: datatype.elements(buf, count)?, conversion: datarep.conversion(datatype)? })
}

fn explicit(offset: i64) -> Result<At> {
    not_negative("offset", offset).map(At::Offset)
}

/// `fn read, fn write (offset if any; last argument if any) = position, method;`
macro_rules! accesses {
    ($(fn $read:ident, fn $write:ident $arguments:tt = $at:expr, $method:ident;)*) => {$(
        accesses!(@one $read Read $arguments $at, $method);
        accesses!(@one $write Write $arguments $at, $method);
    )*};
    (@one $name:ident $direction:ident ($($offset:ident)?; $($last:ident: $type:ty)?) $at:expr, $method:ident) => {
        pub fn $name(
            fh: Ref<File>, $($offset: i64,)? buf: Address, count: i64, datatype: Lazy<Type>, $($last: $type)?
        ) -> Result {
            let (at, memory) = ($at, memory(fh, buf, count, datatype));
            let memory = memory.and_then(|it| check::examine(stringify!($name), &it.data, matches!($direction, Write)).map(|()| it));
            Call { name: stringify!($name), fh, direction: $direction, at, memory }.$method($($last)?)
        }
    };
}

accesses! {
    fn MPI_File_read_at, fn MPI_File_write_at(at; status: Option<Status>) = explicit(at), alone;
    fn MPI_File_read, fn MPI_File_write(; status: Option<Status>) = Ok(At::Individual), alone;
    fn MPI_File_read_shared, fn MPI_File_write_shared(; status: Option<Status>) = Ok(At::Shared), alone;

    fn MPI_File_iread_at, fn MPI_File_iwrite_at(at; request: Out) = explicit(at), start_alone;
    fn MPI_File_iread, fn MPI_File_iwrite(; request: Out) = Ok(At::Individual), start_alone;
    fn MPI_File_iread_shared, fn MPI_File_iwrite_shared(; request: Out) = Ok(At::Shared), start_alone;

    fn MPI_File_read_at_all, fn MPI_File_write_at_all(at; status: Option<Status>) = explicit(at), together;
    fn MPI_File_read_all, fn MPI_File_write_all(; status: Option<Status>) = Ok(At::Individual), together;
    fn MPI_File_read_ordered, fn MPI_File_write_ordered(; status: Option<Status>) = Ok(At::Shared), together;

    fn MPI_File_iread_at_all, fn MPI_File_iwrite_at_all(at; request: Out) = explicit(at), start_together;
    fn MPI_File_iread_all, fn MPI_File_iwrite_all(; request: Out) = Ok(At::Individual), start_together;

    fn MPI_File_read_at_all_begin, fn MPI_File_write_at_all_begin(at;) = explicit(at), begin;
    fn MPI_File_read_all_begin, fn MPI_File_write_all_begin(;) = Ok(At::Individual), begin;
    fn MPI_File_read_ordered_begin, fn MPI_File_write_ordered_begin(;) = Ok(At::Shared), begin;
}

macro_rules! ends {
    ($(fn $name:ident),*) => {$(
        pub fn $name(fh: Ref<File>, _buf: Address, status: Option<Status>) -> Result {
            let Some(split) = lock(&fh.split).take() else { fail!(Io, "no split access has begun on this file") };
            report(split.outcome, status)
        }
    )*};
}

ends!(
    fn MPI_File_read_at_all_end, fn MPI_File_write_at_all_end,
    fn MPI_File_read_all_end, fn MPI_File_write_all_end,
    fn MPI_File_read_ordered_end, fn MPI_File_write_ordered_end
);
