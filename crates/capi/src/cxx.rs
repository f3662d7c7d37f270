//! The entry points that MPICH's C++ library needs. Programs built with its `mpicxx` load that
//! library, so without these they would not start.
//!
//! Its release 5 passes callbacks with a state of their own. Earlier releases and Intel MPI create
//! an ordinary object, and then name a proxy through which its callback must be called.

use crate::attributes::Keyval;
use crate::errors::handlers::Errhandler;
use crate::operations::Operation;
use crate::prelude::*;
use std::sync::{Arc, OnceLock};

enum Manner {
    State { state: usize, destructor: Option<Callback> },
    Proxy(Callback),
}

impl Drop for Manner {
    fn drop(&mut self) {
        if let Self::State { state, destructor: Some(destructor) } = *self {
            // SAFETY: a destructor has this type.
            unsafe { destructor.cast::<extern "C" fn(usize)>()(state) };
        }
    }
}

/// How a user's error handler or operation is called. By default, as the standard says.
#[derive(Clone, Default)]
pub struct Convention(Arc<OnceLock<Manner>>);

impl Convention {
    fn with_state(state: usize, destructor: Option<Callback>) -> Self {
        Self(Arc::new(Manner::State { state, destructor }.into()))
    }

    fn set_proxy(&self, proxy: usize) {
        self.0.get_or_init(|| Manner::Proxy(Callback::new(proxy, false)));
    }

    pub fn call_handler(&self, function: Callback, kind: Kind, object: Handle, code: &mut c_int) {
        type Standard = unsafe extern "C" fn(*mut usize, *mut c_int, ...);
        type Proxy = extern "C" fn(c_int, &mut usize, &mut c_int, usize);
        let mut object = object.0 as usize;
        // SAFETY: every kind of error handler has this type in its convention.
        unsafe {
            match self.0.get() {
                None => function.cast::<Standard>()(&mut object, code),
                Some(Manner::State { state, .. }) => {
                    function.cast::<extern "C" fn(usize, c_int, usize)>()(object, *code, *state)
                }
                Some(Manner::Proxy(proxy)) => {
                    let kind =
                        [Kind::Comm, Kind::File].into_iter().take_while(|known| *known != kind).count();
                    proxy.cast::<Proxy>()(kind as c_int, &mut object, code, function.address);
                }
            }
        }
    }

    pub fn call_operation(
        &self,
        function: Callback,
        input: *mut u8,
        inout: *mut u8,
        mut len: usize,
        datatype: Handle,
    ) {
        type Standard = extern "C" fn(*mut u8, *mut u8, &mut usize, &mut usize);
        type ByValue = extern "C" fn(*mut u8, *mut u8, usize, usize, usize);
        let mut datatype = datatype.0 as usize;
        // SAFETY: a user's function has this type, given that a narrower integer is the low half.
        unsafe {
            match self.0.get() {
                None => function.cast::<Standard>()(input, inout, &mut len, &mut datatype),
                Some(Manner::State { state, .. }) => {
                    function.cast::<ByValue>()(input, inout, len, datatype, *state)
                }
                Some(Manner::Proxy(proxy)) => {
                    proxy.cast::<ByValue>()(input, inout, len, datatype, function.address)
                }
            }
        }
    }
}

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
