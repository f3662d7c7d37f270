//! A Fortran array that may have gaps. `libmpifort` passes gfortran's descriptor of it in place of the
//! buffer's address, under a mark that no real address has.

use super::Address;
use crate::Result;
use crate::errors::fail;
use datatype::{Datatype, Elements, Primitive, Section};
use std::ops::Range;
use std::sync::Arc;

/// In the top 16 bits, as in `arrays.h`. It makes the address negative, which the quick paths leave alone.
const MARK: usize = 0xf08a;
const MARK_SHIFT: u32 = 48;

// gfortran's codes for an element's type, after that of `arrays.h` for one whose size is lost.
const UNKNOWN: i8 = -1;
const DERIVED: i8 = 5;
const CLASS: i8 = 7;
const UNLIMITED: i8 = 10;

#[repr(C)]
#[derive(Clone, Copy)]
struct Descriptor {
    base: usize,
    offset: isize,
    /// That of the declared type.
    element_size: usize,
    version: i32,
    rank: i8,
    element_type: i8,
    attribute: i16,
    /// The unit of the strides: the size of the dynamic type, or of the record that has the component.
    span: usize,
}

#[repr(C)]
struct Dimension {
    stride: isize,
    lower: isize,
    upper: isize,
}

/// It lasts only as long as the call.
#[derive(Clone, Copy)]
pub struct FortranArray {
    descriptor: Descriptor,
    dimensions: &'static [Dimension],
}

impl Address {
    /// Ask only of a buffer that the call uses, since another may have any address.
    #[inline]
    pub fn fortran_array(self) -> Option<FortranArray> {
        (self.0 >> MARK_SHIFT == MARK).then(|| {
            let descriptor = (self.0 ^ (MARK << MARK_SHIFT)) as *const Descriptor;
            // SAFETY: `libmpifort` marks only descriptors, which are followed by their dimensions.
            unsafe {
                let rank = (*descriptor).rank as usize;
                let dimensions = std::slice::from_raw_parts(descriptor.add(1).cast(), rank);
                let mut descriptor = *descriptor;
                if descriptor.span == 0 {
                    descriptor.span = descriptor.element_size;
                }
                FortranArray { descriptor, dimensions }
            }
        })
    }

    /// The address of the first element.
    pub fn start(self) -> Result<usize> {
        self.fortran_array().map_or(Ok(self.0), |array| array.check_known().map(|()| array.descriptor.base))
    }

    /// The address of a buffer that has to be one run of memory.
    pub fn contiguous(self, name: &str) -> Result<usize> {
        let Some(array) = self.fortran_array() else { return Ok(self.0) };
        array.check_known()?;
        let Descriptor { element_type, element_size, span, base, .. } = array.descriptor;
        let element = if matches!(element_type, DERIVED | CLASS | UNLIMITED) { span } else { element_size };
        if !array.of_elements(element).is_contiguous() {
            fail!(Buffer, "{name} is an array section with gaps; pass a contiguous array");
        }
        Ok(base)
    }
}

impl FortranArray {
    /// The memory that the call means, given that it uses the first `reach` bytes as items of `datatype`.
    pub fn section(self, reach: usize, datatype: &Datatype) -> Result<Arc<Section>> {
        self.check_known()?;
        let Descriptor { element_type, element_size, span, .. } = self.descriptor;
        let section = match element_type {
            CLASS | UNLIMITED => self.of_elements(span),
            DERIVED if span > element_size => self.of_records(reach, datatype)?,
            _ => self.of_elements(element_size),
        };
        let is_text = matches!(datatype.primitive(), Some(Primitive::Character | Primitive::Char));
        if element_type == UNLIMITED && span == 1 && is_text && !section.is_contiguous() {
            fail!(
                Buffer,
                "the buffer is a CLASS(*) section of strings, whose length gfortran may not pass on; \
                 make the call within SELECT TYPE"
            );
        }
        Ok(Arc::new(section))
    }

    fn check_known(self) -> Result {
        if self.descriptor.element_type == UNKNOWN {
            fail!(
                Buffer,
                "the buffer is polymorphic, and gfortran gives no size for it in a file that also passes \
                 components to non-blocking calls; make the call within SELECT TYPE, or in another file"
            );
        }
        Ok(())
    }

    fn of_elements(self, element: usize) -> Section {
        let Descriptor { base, span, .. } = self.descriptor;
        let axis = |it: &Dimension| ((it.upper - it.lower + 1) as usize, it.stride * span as isize);
        Section::new(base, element, self.dimensions.iter().map(axis))
    }

    /// A `CLASS` array of an extended type, and a pointer to components that are themselves records, have
    /// the same descriptor. Only the call can tell which this is.
    fn of_records(self, reach: usize, datatype: &Datatype) -> Result<Section> {
        let Descriptor { element_size, span, .. } = self.descriptor;
        let (declared, extent) = (self.of_elements(element_size), datatype.extent() as usize);
        if reach <= element_size || reach > declared.size() || extent == span {
            Ok(self.of_elements(span))
        } else if extent == element_size && datatype.as_predefined().is_none() {
            Ok(declared)
        } else {
            fail!(
                Buffer,
                "the buffer's elements have {span} bytes if it is a CLASS array, and {element_size} if it \
                 points to components, and gfortran does not say which; use a derived datatype for one element"
            )
        }
    }
}

/// The displacements that `count` items touch, from `at` on.
pub fn touched(at: isize, count: usize, datatype: &Datatype) -> Range<isize> {
    let own = datatype.footprint(count).unwrap_or(0..isize::MAX);
    own.start.saturating_add(at)..own.end.saturating_add(at)
}

/// `count` items from `at` on. A program may count on what follows a contiguous array, but not a section.
pub fn elements_in(section: &Arc<Section>, at: isize, count: usize, datatype: &Datatype) -> Result<Elements> {
    let (Range { start, end }, size) = (touched(at, count, datatype), section.size());
    if !section.is_contiguous() && (start < 0 || end > size as isize) {
        fail!(
            Buffer,
            "the buffer is an array section of {size} bytes, but the call uses those from {start} to {end}; \
             a count, datatype or displacement applies to the section as if it were contiguous"
        );
    }
    // SAFETY: the Fortran caller lends the section until the operation completes, and the items are within it.
    Ok(unsafe { Elements::in_section(section, at, count, datatype) })
}
