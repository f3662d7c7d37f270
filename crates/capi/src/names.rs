//! The name that a user gives a communicator, datatype or window.

use crate::lock;
use crate::prelude::*;
use std::ffi::CString;
use std::sync::Mutex;

#[derive(Default)]
pub struct Name(Mutex<Vec<u8>>);

impl Name {
    pub fn new(name: &str) -> Self {
        Self(Mutex::new(name.into()))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.0)).into_owned()
    }

    /// The body of `MPI_*_get_name`.
    pub fn get(&self, name: OutText, resultlen: Out) -> Result {
        resultlen.give(name.set(&*lock(&self.0), ABI.MPI_MAX_OBJECT_NAME)?)
    }

    /// The body of `MPI_*_set_name`. A long name is cut, and spaces at its end do not count.
    pub fn set(&self, name: CString) -> Result {
        let mut name = name.into_bytes();
        name.truncate(ABI.MPI_MAX_OBJECT_NAME as usize - 1);
        name.truncate(name.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1));
        *lock(&self.0) = name;
        Ok(())
    }
}
