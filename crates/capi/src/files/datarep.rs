//! How data is represented in a file.

use crate::datatypes::Type;
use crate::datatypes::definition::Original;
use crate::handles::Held;
use crate::lock;
use crate::prelude::*;
use datatype::{Buffer, Datatype, Elements, Scratch};
use io::Conversion;
use std::sync::Mutex;

#[derive(Clone, Copy)]
pub(super) enum Datarep {
    Native,
    Internal,
    External32,
    Registered(&'static Registered),
}

/// A user's representation. The standard has no call that removes one.
pub(super) struct Registered {
    name: String,
    read: Option<Callback>,
    write: Option<Callback>,
    extent: Callback,
    extra_state: usize,
}

static KNOWN: Mutex<Vec<Datarep>> = Mutex::new(Vec::new());

fn find(registered: &[Datarep], name: &str) -> Option<Datarep> {
    let predefined = [Datarep::Native, Datarep::Internal, Datarep::External32];
    predefined.iter().chain(registered).copied().find(|datarep| datarep.name().eq_ignore_ascii_case(name))
}

impl Datarep {
    pub fn named(name: &str) -> Result<Self> {
        let Some(found) = find(&lock(&KNOWN), name) else {
            fail!(
                UnsupportedDatarep,
                "datarep is {name:?}; use \"native\", \"external32\" or a registered name"
            );
        };
        Ok(found)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Internal => "internal",
            Self::External32 => "external32",
            Self::Registered(registered) => &registered.name,
        }
    }

    /// A type with the sizes and extents that it has in the file.
    pub fn in_file(self, datatype: Ref<Type>) -> Result<Datatype> {
        let map = datatype.map();
        match self {
            Self::External32 if map.external_size() != map.size() => {
                Original::of(datatype).in_file(&|predefined| Ok(predefined.map().external_size()))
            }
            Self::Registered(registered) => Original::of(datatype).in_file(&|it| registered.extent_of(it)),
            _ => Ok(map.clone()),
        }
    }

    pub fn conversion(self, datatype: Ref<Type>) -> Result<Option<Box<dyn Conversion>>> {
        Ok(match self {
            Self::Native | Self::Internal => None,
            Self::External32 => Some(Box::new(io::External32)),
            Self::Registered(registered) => {
                let size = self.in_file(datatype)?.size();
                Some(Box::new(Callbacks { registered, datatype: datatype.hold(), size }))
            }
        })
    }
}

impl Registered {
    fn extent_of(&self, predefined: Ref<Type>) -> Result<usize> {
        // SAFETY: an extent function has this type.
        let function = unsafe { self.extent.cast::<extern "C" fn(usize, &mut isize, usize) -> c_int>() };
        let mut extent = 0;
        let code = function(predefined.handle().to_wide(), &mut extent, self.extra_state);
        if code != 0 || extent < 0 {
            let (name, predefined) = (&self.name, predefined.map());
            fail!(
                Conversion,
                "for {predefined}, the extent function of {name:?} gave {extent} and the code {code}"
            );
        }
        Ok(extent as usize)
    }
}

/// A user's conversion functions, bound to the datatype of one access.
struct Callbacks {
    registered: &'static Registered,
    datatype: Held<Type>,
    /// Of one item in the file.
    size: usize,
}

impl Callbacks {
    /// Converts the whole items in `file`, and gives their native size.
    fn convert(&self, function: Callback, data: &Elements, file: &Buffer) -> engine::Result<usize> {
        type Function = extern "C" fn(*mut u8, usize, usize, *mut u8, usize, usize) -> c_int;
        // SAFETY: a conversion function has this type, given that an `int` is a register's low half.
        let call = unsafe { function.cast::<Function>() };
        let (map, start) = (data.datatype(), file.contiguous().expect("staged bytes are contiguous"));
        let (items, elements) = (file.len() / self.size.max(1), map.elements_in(map.size()).unwrap_or(1));
        let (handle, state) = (self.datatype.handle().to_wide(), self.registered.extra_state);
        let most = (c_int::MAX as usize / elements).max(1);
        for first in (0..items).step_by(most) {
            let (count, bytes) = (most.min(items - first) * elements, start.wrapping_add(first * self.size));
            let code = call(data.base(), handle, count, bytes, first * elements, state);
            if code != 0 {
                let text = format!("a conversion function of {:?} returned {code}", self.registered.name);
                return Err(engine::Error::new(engine::Class::Conversion, text));
            }
        }
        Ok(items * map.size())
    }
}

impl Conversion for Callbacks {
    fn size(&self, _: &Datatype) -> engine::Result<usize> {
        Ok(self.size)
    }

    fn write(&self, data: &Elements, file: &Buffer) -> engine::Result<()> {
        match self.registered.write {
            Some(function) => self
                .convert(function, data.gathered().as_ref().map_or(data, Scratch::elements), file)
                .map(drop),
            None if file.len() == data.size() => {
                file.copy_from(&data.buffer());
                Ok(())
            }
            None => {
                let text =
                    format!("{:?} changes sizes, but has no function for writing", self.registered.name);
                Err(engine::Error::new(engine::Class::Conversion, text))
            }
        }
    }

    fn read(&self, file: &Buffer, data: &Elements) -> engine::Result<usize> {
        match self.registered.read {
            Some(function) => {
                let Some(copy) = data.gathered() else { return self.convert(function, data, file) };
                let len = self.convert(function, copy.elements(), file)?;
                Ok(data.buffer().copy_from(&copy.buffer().truncated(len)))
            }
            None => Ok(data.buffer().copy_from(file)),
        }
    }
}

pub fn MPI_Register_datarep(
    name: String,
    read: Option<Callback>,
    write: Option<Callback>,
    extent: Callback,
    extra_state: usize,
) -> Result {
    let longest = ABI.MPI_MAX_DATAREP_STRING as usize - 1;
    if !(1..=longest).contains(&name.len()) {
        fail!(Arg, "datarep has {} bytes; it needs from 1 to {longest}", name.len());
    }
    let mut known = lock(&KNOWN);
    if find(&known, &name).is_some() {
        fail!(DupDatarep, "datarep is {name:?}, which is already defined");
    }
    known.push(Datarep::Registered(Box::leak(Box::new(Registered {
        name,
        read,
        write,
        extent,
        extra_state,
    }))));
    Ok(())
}
