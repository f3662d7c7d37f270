//! File views.

use super::datarep::Datarep;
use super::{File, Types, not_negative, updated};
use crate::datatypes::Type;
use crate::datatypes::definition::Original;
use crate::info::Info;
use crate::lock;
use crate::prelude::*;
use io::View;

fn displacement(file: &io::File, disp: i64) -> Result<u64> {
    match (disp == ABI.MPI_DISPLACEMENT_CURRENT, file.mode().sequential) {
        (true, true) => Ok(file.shared_byte_offset()?),
        (false, false) => not_negative("disp", disp),
        (true, false) => fail!(Arg, "disp is MPI_DISPLACEMENT_CURRENT, which needs MPI_MODE_SEQUENTIAL"),
        (false, true) => fail!(Arg, "disp is {disp}, but MPI_MODE_SEQUENTIAL needs MPI_DISPLACEMENT_CURRENT"),
    }
}

pub fn MPI_File_set_view(
    fh: Ref<File>,
    disp: i64,
    etype: Lazy<Type>,
    filetype: Lazy<Type>,
    datarep: String,
    info: Option<Ref<Info>>,
) -> Result {
    let file = &fh.file;
    let read = || -> Result<_> {
        let (start, datarep) = (displacement(file, disp)?, Datarep::named(&datarep)?);
        let (etype, filetype) = (etype.get()?, filetype.get()?);
        etype.committed()?;
        filetype.committed()?;
        let view = View::new(start, &datarep.in_file(etype)?, &datarep.in_file(filetype)?, file.mode().write);
        Ok((view, Types { etype: Original::of(etype), filetype: Original::of(filetype), datarep }))
    };
    let tell_others = |error: &Error| {
        let _ = file.set_view(Err(engine::Error::new(engine::Class::Arg, error.to_string())), file.hints());
    };
    let (view, types) = read().inspect_err(tell_others)?;
    file.set_view(view, updated(file.hints(), info))?;
    fh.hints.take_asserted_kinds(info);
    *lock(&fh.types) = types;
    Ok(())
}

pub fn MPI_File_get_view(fh: Ref<File>, disp: Out, etype: Out, filetype: Out, datarep: OutText) -> Result {
    let types = lock(&fh.types);
    datarep.set(types.datarep.name(), ABI.MPI_MAX_DATAREP_STRING)?;
    disp.set(fh.file.view().displacement());
    etype.set(types.etype.handle()?);
    filetype.give(types.filetype.handle()?)
}

pub fn MPI_File_get_byte_offset(fh: Ref<File>, offset: i64, disp: Out) -> Result {
    disp.give(fh.file.view().byte_offset(not_negative("offset", offset)?)?)
}

pub fn MPI_File_get_type_extent(fh: Ref<File>, datatype: Ref<Type>, extent: Out) -> Result {
    let datarep = lock(&fh.types).datarep;
    extent.give(datarep.in_file(datatype)?.extent())
}
