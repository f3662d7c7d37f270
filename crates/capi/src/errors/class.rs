//! The standard's error classes.

use crate::ABI;
use std::ffi::c_int;

include!(concat!(env!("OUT_DIR"), "/classes.rs"));

impl Class {
    pub fn from_value(value: c_int) -> Option<Self> {
        Self::ALL.iter().copied().find(|class| class.value() == value)
    }
}
