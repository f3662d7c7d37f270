//! The C interface's part of check mode: typed buffers for the engine, and handles left at the end.

use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::group::Group;
use crate::info::Info;
use crate::operations::Operation;
use crate::prelude::*;
use crate::requests::Request;
use datatype::Buffer;
use engine::{Engine, check};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_ON: AtomicBool = AtomicBool::new(false);

pub(crate) fn follow(engine: &Engine) {
    IS_ON.store(engine.is_checking(), Relaxed);
}

/// For a call that starts operations whose buffers were given earlier.
#[inline]
pub(crate) fn enter(call: &'static str) {
    if IS_ON.load(Relaxed) {
        check::enter(call);
    }
}

impl Ref<Type> {
    /// As [`Self::buffer`], for a point-to-point `call`.
    #[inline(always)]
    pub(crate) fn message(&self, call: &'static str, buf: Address, count: usize) -> Result<Buffer> {
        if IS_ON.load(Relaxed) { self.checked_message(call, buf, count) } else { self.buffer(buf, count) }
    }

    #[cold]
    #[inline(never)]
    fn checked_message(&self, call: &'static str, buf: Address, count: usize) -> Result<Buffer> {
        Ok(check::message(call, &self.elements(buf, count)?))
    }
}

/// Only a warning, since the standard lets a program leave handles behind.
pub(crate) fn report_handles(engine: &Engine) {
    fn count<T: Object>(noun: &str) -> Option<String> {
        let count = T::table().all().len();
        (count > 0).then(|| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }))
    }
    if !engine.is_checking() {
        return;
    }
    let counts = [
        count::<Communicator>("communicator"),
        count::<Type>("datatype"),
        count::<Group>("group"),
        count::<Info>("info object"),
        count::<Operation>("operation"),
        count::<Request>("persistent or generalized request"),
        count::<crate::files::File>("file"),
        count::<crate::windows::Window>("window"),
    ];
    let left: Vec<_> = counts.into_iter().flatten().collect();
    if !left.is_empty() {
        engine.warn(format!("check: rank {} has not freed {} by MPI_Finalize", engine.me(), left.join(", ")));
    }
}
