//! The entry points that MPICH's C++ library needs. Programs built with its `mpicxx` load that
//! library, so without these they would not start.
//!
//! Its release 5 passes callbacks with a state of their own. Earlier releases and Intel MPI create
//! an ordinary object, and then name a proxy through which its callback must be called.

use crate::attributes::Keyval;
use crate::convention::Convention;
use crate::handlers::Errhandler;
use crate::operations::Operation;
use crate::prelude::*;

macro_rules! handlers {
    ($($kind:ident: fn $name:ident;)*) => {$(
        pub fn $name(function: Callback, destructor: Option<Callback>, state: usize, errhandler: Out) -> Result {
            let handler = Errhandler::User(Kind::$kind, function, Convention::with_state(state, destructor));
            errhandler.give(Ref::new(handler)?.handle())
        }
    )*};
}

handlers! {
    Comm: fn MPIX_Comm_create_errhandler_x;
    File: fn MPIX_File_create_errhandler_x;
    Session: fn MPIX_Session_create_errhandler_x;
    Win: fn MPIX_Win_create_errhandler_x;
}

pub fn MPIX_Op_create_x(
    function: Callback,
    destructor: Option<Callback>,
    is_commutative: bool,
    state: usize,
    op: Out,
) -> Result {
    let convention = Convention::with_state(state, destructor);
    op.give(Ref::new(Operation::User { function, is_commutative, convention })?.handle())
}

pub fn MPII_Errhandler_set_cxx(errhandler: Ref<Errhandler>, proxy: usize) -> Result {
    let Errhandler::User(_, _, convention) = &*errhandler else {
        fail!(Errhandler, "errhandler is predefined")
    };
    convention.set_proxy(proxy);
    Ok(())
}

pub fn MPII_Op_set_cxx(op: Ref<Operation>, proxy: usize) -> Result {
    let Operation::User { convention, .. } = &*op else { fail!(Op, "op is predefined") };
    convention.set_proxy(proxy);
    Ok(())
}

pub fn MPII_Keyval_set_proxy(keyval: c_int, copy_proxy: usize, delete_proxy: usize) -> Result {
    let key = Ref::<Keyval>::find(Handle(keyval as u32), "keyval")?;
    key.proxies.get_or_init(|| [copy_proxy, delete_proxy].map(|proxy| Callback::new(proxy, false)));
    Ok(())
}
