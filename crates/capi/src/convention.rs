//! How a user's error handler or operation is called: as the standard says, or as MPICH's C++ library does.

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
    pub(crate) fn with_state(state: usize, destructor: Option<Callback>) -> Self {
        Self(Arc::new(Manner::State { state, destructor }.into()))
    }

    pub(crate) fn set_proxy(&self, proxy: usize) {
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
