//! C strings, in and out.

use super::{Argument, Out, arguments, not_null};
use crate::Result;
use std::ffi::{CStr, CString, c_int};

pub struct RawText(pub usize);
pub struct RawStrings(pub usize);

/// An input string that is read only where it matters. A body that always reads it declares
/// `String`, or `CString` to keep bytes that are not UTF-8.
#[derive(Clone, Copy)]
pub struct Text {
    address: usize,
    name: &'static str,
}

/// Room for a string of ours.
#[derive(Clone, Copy)]
pub struct OutText(Text);

/// An array of strings, or of command lines.
#[derive(Clone, Copy)]
pub struct Strings(Text);

arguments! {
    RawText => Text, |raw, name| Ok(Text { address: raw.0, name });
    RawText => String, |raw, name| Text { address: raw.0, name }.read();
    RawText => CString, |raw, name| Text { address: raw.0, name }.bytes();
    RawText => OutText, |raw, name| Ok(OutText(Text { address: raw.0, name }));
    RawStrings => Strings, |raw, name| Ok(Strings(Text { address: raw.0, name }));
}

impl Text {
    pub fn is_null(self) -> bool {
        self.address == 0
    }

    pub fn bytes(self) -> Result<CString> {
        not_null(self.address, self.name)?;
        // SAFETY: the C caller passed a string.
        Ok(unsafe { CStr::from_ptr(self.address as _) }.to_owned())
    }

    pub fn read(self) -> Result<String> {
        Ok(self.bytes()?.to_string_lossy().into_owned())
    }
}

impl OutText {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Writes as much of `text` as fits `capacity` bytes with its terminator, and says how much.
    pub fn set(self, text: impl AsRef<[u8]>, capacity: c_int) -> Result<usize> {
        let (text, Ok(room)) = (text.as_ref(), usize::try_from(capacity.saturating_sub(1))) else {
            return Ok(0);
        };
        not_null(self.0.address, self.0.name)?;
        let (target, len) = (self.0.address as *mut u8, text.len().min(room));
        // SAFETY: the C caller passed `capacity` bytes.
        unsafe {
            target.copy_from_nonoverlapping(text.as_ptr(), len);
            target.add(len).write(0);
        }
        Ok(len)
    }

    /// For calls where `len` brings the capacity and takes back the size needed, terminator included.
    pub fn set_sized(self, text: impl AsRef<[u8]>, len: Out) -> Result {
        self.set(&text, len.get())?;
        len.give(text.as_ref().len() + 1)
    }
}

impl Strings {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// The string at `index`.
    pub fn at(self, index: usize) -> Result<Text> {
        not_null(self.0.address, self.0.name)?;
        // SAFETY: the C caller passed an array of pointers that is long enough.
        Ok(Text { address: unsafe { (self.0.address as *const usize).add(index).read() }, ..self.0 })
    }

    /// The command line at `index`. All of them are empty in `MPI_ARGVS_NULL`.
    pub fn line(self, index: usize) -> Strings {
        self.at(index).map_or(self, Strings)
    }

    /// The strings up to a null pointer. `MPI_ARGV_NULL` has none.
    pub fn all(self) -> Vec<CString> {
        (0..).map_while(|index| self.at(index).ok().filter(|text| !text.is_null())?.bytes().ok()).collect()
    }
}
