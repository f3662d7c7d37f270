//! The fields of a status.

use crate::prelude::*;

pub fn MPI_Status_get_source(status: Status, source: Out) -> Result {
    source.give(status.source())
}

pub fn MPI_Status_get_tag(status: Status, tag: Out) -> Result {
    tag.give(status.tag())
}

pub fn MPI_Status_get_error(status: Status, error: Out) -> Result {
    error.give(status.error())
}

pub fn MPI_Test_cancelled(status: Status, flag: Out) -> Result {
    flag.give(status.is_cancelled())
}

pub fn MPI_Status_set_source(status: Status, source: c_int) -> Result {
    status.set_source(source);
    Ok(())
}

pub fn MPI_Status_set_tag(status: Status, tag: c_int) -> Result {
    status.set_tag(tag);
    Ok(())
}

pub fn MPI_Status_set_error(status: Status, error: c_int) -> Result {
    status.set_error(error);
    Ok(())
}

pub fn MPI_Status_set_cancelled(status: Status, flag: bool) -> Result {
    status.set_size(status.bytes(), flag);
    Ok(())
}
