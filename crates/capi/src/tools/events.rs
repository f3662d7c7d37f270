//! Events and their sources. The standard lets a library offer none, and Campion offers none: so
//! every index is out of range, and no handle is valid.

use super::{count, give_index, ready};
use crate::prelude::*;

type Unused = Option<Out>;

pub fn MPI_T_event_get_num(num_events: Out) -> Result {
    count(0, num_events)
}

pub fn MPI_T_source_get_num(num_sources: Out) -> Result {
    count(0, num_sources)
}

pub fn MPI_T_event_get_index(_name: String, event_index: Out) -> Result {
    give_index(None, event_index)
}

macro_rules! refuse {
    ($class:ident: $(fn $name:ident($($type:ty),*);)*) => {$(
        pub fn $name($(_: $type),*) -> Result {
            ready()?;
            fail!($class, "Campion has no events")
        }
    )*};
}

refuse! { ToolInvalidIndex:
    fn MPI_T_event_get_info(c_int, OutText, Unused, Unused, Array, Array, Unused, Unused, Unused, OutText, Unused, Unused);
    fn MPI_T_event_handle_alloc(c_int, Address, Handle, Unused);
    fn MPI_T_source_get_info(c_int, OutText, Unused, OutText, Unused, Unused, Unused, Unused, Unused);
    fn MPI_T_source_get_timestamp(c_int, Unused);
}

refuse! { ToolInvalidHandle:
    fn MPI_T_event_callback_get_info(Handle, c_int, Unused);
    fn MPI_T_event_callback_set_info(Handle, c_int, Handle);
    fn MPI_T_event_copy(Handle, Address);
    fn MPI_T_event_get_source(Handle, Unused);
    fn MPI_T_event_get_timestamp(Handle, Unused);
    fn MPI_T_event_handle_free(Handle, Address, Option<Callback>);
    fn MPI_T_event_handle_get_info(Handle, Unused);
    fn MPI_T_event_handle_set_info(Handle, Handle);
    fn MPI_T_event_read(Handle, c_int, Address);
    fn MPI_T_event_register_callback(Handle, c_int, Handle, Address, Option<Callback>);
    fn MPI_T_event_set_dropped_handler(Handle, Option<Callback>);
}
