//! A handle as a program holds it: in a pointer's room, or in Fortran's integer.
//!
//! Under Open MPI's ABI a predefined handle is the address of an object, which may lie in the program
//! itself. It is looked up and never read through, since an argument that a call ignores may hold anything.
//! Every other handle is ours, made odd. In the other ABIs all of this folds away.

use crate::abi::{ABI, Family, Handle, Kind, OBJECT_OF, OBJECTS, OBJECTS_OF_A_KIND};
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// The objects that have been used, by open addressing. An entry is an address above a handle.
static KNOWN: [AtomicUsize; 4096] = [const { AtomicUsize::new(0) }; _];
const HANDLE_BITS: u32 = 16;

/// Objects have 256 bytes at least, so those of one file never share a place.
#[inline(always)]
fn place(address: usize) -> usize {
    address / 256 % KNOWN.len()
}

#[inline(always)]
fn handle_in(entry: usize, address: usize) -> Option<Handle> {
    u16::try_from(entry ^ address << HANDLE_BITS).ok().map(|handle| Handle(handle.into()))
}

#[inline(always)]
fn address_of(object: Option<&AtomicU64>) -> usize {
    object.map_or(0, |object| object.as_ptr() as usize)
}

#[cold]
#[inline(never)]
fn search(address: usize) -> Handle {
    let mut at = place(address);
    while let entry @ 1.. = KNOWN[at].load(Relaxed) {
        if let Some(handle) = handle_in(entry, address) {
            return handle;
        }
        at = (at + 1) % KNOWN.len();
    }
    let found = OBJECT_OF.iter().position(|&object| address_of(object) == address).filter(|&it| it > 0);
    // Another thread may take the place, and then the next search tries again.
    found.map(|handle| KNOWN[at].compare_exchange(0, address << HANDLE_BITS | handle, Relaxed, Relaxed));
    Handle(found.unwrap_or(0) as u32)
}

impl Handle {
    #[inline(always)]
    fn from_wide_or(raw: usize, otherwise: impl FnOnce(usize) -> Self) -> Self {
        match ABI.family {
            Family::OpenMpi if raw % 2 == 1 => Self((raw / 2) as u32),
            Family::OpenMpi => {
                handle_in(KNOWN[place(raw)].load(Relaxed), raw).unwrap_or_else(|| otherwise(raw))
            }
            _ => Self(u32::try_from(raw).unwrap_or(u32::MAX)),
        }
    }

    /// What is no handle at all becomes one that is never valid.
    #[inline(always)]
    pub fn from_wide(raw: usize) -> Self {
        Self::from_wide_or(raw, search)
    }

    /// The same with no call, for a quick try. An object that has to be searched for gives an invalid handle.
    #[inline(always)]
    pub fn guess(raw: usize) -> Self {
        Self::from_wide_or(raw, |_| Self(0))
    }

    #[inline(always)]
    pub fn to_wide(self) -> usize {
        let number = self.0 as usize;
        match ABI.family {
            Family::OpenMpi if number < OBJECTS && OBJECT_OF[number].is_some() => {
                address_of(OBJECT_OF[number])
            }
            Family::OpenMpi if number > 0 => number * 2 + 1,
            _ => number,
        }
    }

    pub fn from_integer(kind: Kind, integer: c_int) -> Self {
        match integer as u32 {
            small @ ..OBJECTS_OF_A_KIND if ABI.family == Family::OpenMpi => Self::of_object(kind, small),
            other => Self(other),
        }
    }

    pub fn to_integer(self) -> c_int {
        match ABI.family {
            Family::OpenMpi if self.0 == 0 => -1,
            Family::OpenMpi if (self.0 as usize) < OBJECTS => (self.0 % OBJECTS_OF_A_KIND) as c_int,
            _ => self.0 as c_int,
        }
    }
}
