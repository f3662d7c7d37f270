//! How a user's error handler or operation is called: as the standard says, or as a C++ library does.

use crate::fortran::Language;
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
#[derive(Clone)]
pub struct Convention(Arc<OnceLock<Manner>>, Language);

impl Convention {
    pub(crate) fn of_caller() -> Self {
        Self(Arc::default(), Language::of_caller())
    }

    pub(crate) fn with_state(state: usize, destructor: Option<Callback>) -> Self {
        Self(Arc::new(Manner::State { state, destructor }.into()), Language::C)
    }

    pub(crate) fn set_proxy(&self, proxy: usize) {
        self.0.get_or_init(|| Manner::Proxy(Callback::new(proxy, false)));
    }

    pub fn call_handler(&self, function: Callback, kind: Kind, object: Handle, code: &mut c_int) {
        type Standard = unsafe extern "C" fn(*mut usize, *mut c_int, ...);
        type Proxy = extern "C" fn(c_int, &mut usize, &mut c_int, usize);
        let mut object = self.1.pass(object);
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
        let mut datatype = self.1.pass(datatype);
        // SAFETY: a user's function has this type, given that a narrower integer is the low half.
        unsafe {
            match self.0.get() {
                None => function.cast::<Standard>()(input, inout, &mut len, &mut datatype),
                Some(Manner::State { state, .. }) => {
                    function.cast::<ByValue>()(input, inout, len, datatype, *state)
                }
                // Open MPI's header makes the operation from the proxy, and names the user's function later.
                Some(Manner::Proxy(user)) if ABI.family == Family::OpenMpi => {
                    function.cast::<ByValue>()(input, inout, len, datatype, user.address)
                }
                Some(Manner::Proxy(proxy)) => {
                    proxy.cast::<ByValue>()(input, inout, len, datatype, function.address)
                }
            }
        }
    }
}
