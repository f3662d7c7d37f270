//! Datatype handles, and the checks that turn `(buf, count, datatype)` into memory.

pub mod build;
pub mod construct;
pub mod contents;
pub mod definition;
pub mod matching;
pub mod pack;
pub mod query;

use crate::args::fortran_array::{elements_in, touched};
use crate::attributes::Attributes;
use crate::check;
use crate::names::Name;
use crate::prelude::*;
use datatype::{Buffer, Datatype, Elements, Primitive};
use definition::{Definition, Original};
use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// No program has data in the first page, so an address in it comes from a null pointer.
const FIRST_ADDRESS: usize = 4096;

/// One test for null, for `MPI_IN_PLACE`, which is 1 or -1, and for a Fortran array with gaps.
#[inline(always)]
fn is_special(buf: Address) -> bool {
    buf.0 as isize <= 1
}

/// What an `MPI_Datatype` stands for.
pub struct Type {
    map: Datatype,
    is_committed: AtomicBool,
    /// Once committed, the size, if items lie back to back from the buffer's address on; else more than is ever small.
    dense_size: AtomicU32,
    /// `None` for a named type.
    definition: Option<Arc<Definition>>,
    name: Name,
    attributes: Attributes,
}

impl Object for Type {
    const KIND: Kind = Kind::Datatype;

    #[inline]
    fn table() -> &'static Table<Self> {
        static TABLE: Table<Type> = Table::new();
        &TABLE
    }

    fn predefined(name: &'static str) -> Option<Self> {
        let name = match name {
            "MPI_LONG_LONG" => "MPI_LONG_LONG_INT",
            "MPI_C_FLOAT_COMPLEX" => "MPI_C_COMPLEX",
            "MPIX_C_SHORT_FLOAT_COMPLEX" | "MPIX_CXX_SHORT_FLOAT_COMPLEX" => "MPI_COMPLEX4",
            name => name,
        };
        let primitive = Primitive::ALL.iter().find(|primitive| primitive.name() == name)?;
        Some(Self { name: Name::new(name), ..Self::new((*primitive).into(), None, true) })
    }
}

impl Type {
    fn new(map: Datatype, definition: Option<Arc<Definition>>, is_committed: bool) -> Self {
        let (name, attributes) = Default::default();
        let new = Self {
            map,
            dense_size: u32::MAX.into(),
            is_committed: false.into(),
            definition,
            name,
            attributes,
        };
        if is_committed {
            new.commit();
        }
        new
    }

    fn commit(&self) {
        let is_dense = self.map.is_contiguous() && self.map.true_lb() == 0;
        self.dense_size
            .store(u32::try_from(self.map.size()).ok().filter(|_| is_dense).unwrap_or(u32::MAX), Relaxed);
        self.is_committed.store(true, Relaxed);
    }

    /// The type map, whether or not it is committed.
    #[inline]
    pub fn map(&self) -> &Datatype {
        &self.map
    }
}

impl Ref<Type> {
    /// The type map, for a call that moves data.
    #[inline]
    pub fn committed(&self) -> Result<&Datatype> {
        if self.is_committed.load(Relaxed) { Ok(&self.map) } else { Err(self.refuse_uncommitted()) }
    }

    /// The packed size of `count` items of a committed type.
    #[inline]
    pub fn bytes(&self, count: usize) -> Result<usize> {
        match (count as isize).checked_mul(self.committed()?.size() as isize) {
            Some(bytes) => Ok(bytes as usize),
            None => Err(Error::argument(
                Class::Count,
                "count",
                count as i64,
                "so many bytes do not fit in 63 bits",
            )),
        }
    }

    /// The user's `count` items at `buf`, as bytes.
    #[inline(always)]
    pub fn buffer(&self, buf: Address, count: usize) -> Result<Buffer> {
        self.bytes(count)?;
        if is_special(buf) {
            return self.special(buf, count).map(|elements| elements.buffer());
        }
        // SAFETY: the C caller lends this memory until the operation completes, and its size is checked.
        Ok(unsafe { Buffer::new(buf.0 as *mut u8, count, &self.map) })
    }

    /// The length of `buffer`, in few instructions, if all is in order and it is one run under 2 GiB.
    #[inline(always)]
    pub(crate) fn dense_bytes(&self, buf: Address, count: i64) -> Option<usize> {
        self.dense_or_huge(buf, count).filter(|&len| len <= i32::MAX as usize)
    }

    /// As `dense_bytes`, for a caller that refuses long buffers anyway: one with gaps seems to have 2 GiB or more.
    #[inline(always)]
    pub(crate) fn dense_or_huge(&self, buf: Address, count: i64) -> Option<usize> {
        let len = u32::try_from(count).ok().filter(|&count| count > 0)? as usize
            * self.dense_size.load(Relaxed) as usize;
        (buf.0 as isize >= FIRST_ADDRESS as isize).then_some(len)
    }

    /// The user's `count` items at `buf`, to be divided or reduced.
    #[inline]
    pub fn elements(&self, buf: Address, count: usize) -> Result<Elements> {
        self.bytes(count)?;
        if is_special(buf) {
            return self.special(buf, count);
        }
        // SAFETY: as in `buffer`.
        Ok(unsafe { Elements::new(buf.0 as *mut u8, count, &self.map) })
    }

    #[cold]
    fn special(self, buf: Address, count: usize) -> Result<Elements> {
        if count == 0 || self.map.size() == 0 {
        } else if let Some(array) = buf.fortran_array() {
            let section = array.section(touched(0, count, &self.map).end as usize, &self.map)?;
            return elements_in(&section, 0, count, &self.map);
        } else if buf.0 == ABI.MPI_IN_PLACE {
            fail!(Buffer, "the buffer is MPI_IN_PLACE, which is not allowed for this argument");
        } else if buf.0.wrapping_add(1) <= 2 && (self.map.true_lb() as usize) < FIRST_ADDRESS {
            fail!(Buffer, "the buffer is a null pointer, but count is {count}");
        }
        // SAFETY: as in `buffer`.
        Ok(unsafe { Elements::new(buf.0 as *mut u8, count, &self.map) })
    }

    #[cold]
    fn refuse_uncommitted(self) -> Error {
        let handle = self.handle();
        Error::new(
            Class::Type,
            format_args!("datatype is {handle}, which is not committed; call MPI_Type_commit"),
        )
    }
}

impl From<datatype::Error> for Error {
    #[cold]
    fn from(error: datatype::Error) -> Self {
        use datatype::Error::*;
        let class = match error {
            Undefined(..) | Mixed(_) => Class::Op,
            Narrowed(_) => Class::Conversion,
            Argument(_) => Class::Arg,
            Overflow => Class::ValueTooLarge,
            TooDeep | Malformed => Class::Type,
        };
        Self::new(class, error)
    }
}

pub fn MPI_Type_commit(datatype: Out) -> Result {
    Ref::<Type>::find(datatype.get(), "datatype")?.commit();
    Ok(())
}

pub fn MPI_Type_free(datatype: Out) -> Result {
    let found = Ref::<Type>::to_free(datatype, "datatype")?;
    if found.definition.as_ref().is_some_and(|definition| definition.is_predefined()) {
        fail!(Type, "datatype is {}, a Fortran 90 type, which cannot be freed", found.handle());
    }
    found.attributes.clear(found.handle())?;
    found.free(datatype);
    Ok(())
}

pub fn MPI_Type_get_name(datatype: Option<Ref<Type>>, type_name: OutText, resultlen: Out) -> Result {
    match datatype {
        Some(datatype) => datatype.name.get(type_name, resultlen),
        None => Name::new("MPI_DATATYPE_NULL").get(type_name, resultlen),
    }
}

pub fn MPI_Type_set_name(datatype: Ref<Type>, type_name: CString) -> Result {
    datatype.name.set(type_name)
}

pub fn MPI_Type_get_attr(datatype: Ref<Type>, keyval: c_int, value: Out, flag: Out) -> Result {
    datatype.attributes.get(datatype, keyval, value, flag)
}

pub fn MPI_Type_set_attr(datatype: Ref<Type>, keyval: c_int, value: usize) -> Result {
    datatype.attributes.set(datatype, keyval, value)
}

pub fn MPI_Type_delete_attr(datatype: Ref<Type>, keyval: c_int) -> Result {
    datatype.attributes.delete(datatype, keyval)
}

impl Ref<Type> {
    /// As [`Self::buffer`], but in check mode it remembers its datatype.
    #[inline(always)]
    pub(crate) fn block(&self, buf: Address, count: usize) -> Result<Buffer> {
        if check::is_on() { self.checked_block(buf, count) } else { self.buffer(buf, count) }
    }

    #[cold]
    #[inline(never)]
    fn checked_block(&self, buf: Address, count: usize) -> Result<Buffer> {
        Ok(self.elements(buf, count)?.typed_buffer())
    }

    /// Whether no constructor in its making took displacements, which could lead from one object to another.
    pub(crate) fn is_array(&self) -> bool {
        let regular = [
            ABI.MPI_COMBINER_DUP,
            ABI.MPI_COMBINER_CONTIGUOUS,
            ABI.MPI_COMBINER_VECTOR,
            ABI.MPI_COMBINER_SUBARRAY,
        ];
        let mut steps = std::iter::successors(self.definition.as_ref(), |it| match it.datatypes.first()? {
            Original::Derived(_, inner) => Some(inner),
            Original::Predefined(_) => None,
        });
        steps.all(|step| regular.contains(&step.combiner))
    }
}

impl Original {
    pub fn of(datatype: Ref<Type>) -> Self {
        match &datatype.definition {
            Some(definition) if !definition.is_predefined() => {
                Self::Derived(datatype.map.clone(), definition.clone())
            }
            _ => Self::Predefined(datatype.handle()),
        }
    }

    /// A handle for it. That of a derived type is new and committed, and the user frees it.
    pub fn handle(&self) -> Result<Handle> {
        match self {
            Self::Predefined(handle) => Ok(*handle),
            Self::Derived(map, definition) => {
                Ok(Ref::new(Type::new(map.clone(), Some(definition.clone()), true))?.handle())
            }
        }
    }
}

impl Definition {
    /// Makes the datatype, which was built on `datatypes`.
    fn define(mut self, datatypes: &[Ref<Type>]) -> Result<Ref<Type>> {
        let map = self.build(&datatypes.iter().map(|old| &old.map).collect::<Vec<_>>())?;
        self.datatypes = datatypes.iter().copied().map(Original::of).collect();
        Ref::new(Type::new(map, Some(Arc::new(self)), false))
    }
}
