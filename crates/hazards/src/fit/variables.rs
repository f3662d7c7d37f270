//! The sizes and types of variables, from a file's symbols and its DWARF.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use callers::Location;
use gimli::{AttributeValue, Operation, UnitOffset, constants as dw};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

type Bytes = gimli::EndianSlice<'static, gimli::NativeEndian>;
type Unit<'a> = gimli::UnitRef<'a, Bytes>;
type Entry = gimli::DebuggingInformationEntry<Bytes>;

/// With no table of addresses, a file's units must be opened in turn.
const MOST_UNITS_TRIED: usize = 256;
/// Of scopes within scopes, and of types made from types.
const DEEPEST: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub is_float: bool,
    pub size: usize,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub bytes: Range<usize>,
    /// What it is, or is an array of, and that type's name. Characters may hold anything, and so are left out.
    pub element: Option<(Number, String)>,
    pub is_in_scope: bool,
}

impl Variable {
    fn moved(&self, by: usize) -> Self {
        Self { bytes: self.bytes.start.wrapping_add(by)..self.bytes.end.wrapping_add(by), ..self.clone() }
    }
}

/// What a variable's bytes are counted from.
#[derive(Clone, Copy, PartialEq)]
enum Base {
    File,
    FrameTop,
    /// Two words below the top, on x86-64.
    FramePointer,
    StackPointer,
}

struct File {
    object: object::File<'static>,
    dwarf: gimli::Dwarf<Bytes>,
    /// By an address in the code: its function's variables, and the static ones of its unit.
    known: BTreeMap<usize, Vec<(Base, Variable)>>,
}

fn with_file<T: Default>(path: &str, work: impl FnOnce(&mut File) -> T) -> T {
    static FILES: Mutex<BTreeMap<String, Option<File>>> = Mutex::new(BTreeMap::new());
    let mut files = FILES.lock().unwrap();
    files.entry(path.to_owned()).or_insert_with(|| File::open(path)).as_mut().map(work).unwrap_or_default()
}

/// The variables at `address` in the frame of the code at `location`.
pub fn in_frame(location: &Location, frame: &Range<usize>, address: usize) -> Vec<Variable> {
    let place = |(base, variable): &(Base, Variable)| match base {
        Base::File => None,
        Base::FrameTop => Some(variable.moved(frame.end)),
        Base::FramePointer => Some(variable.moved(frame.end - 2 * size_of::<usize>())),
        Base::StackPointer => Some(variable.moved(frame.start)),
    };
    with_file(&location.path, |file| {
        file.visible_at(location.offset)
            .iter()
            .filter_map(place)
            .filter(|it| it.bytes.contains(&address))
            .collect()
    })
}

/// The static variables at `address`, which is `location`. Types are known for those in the units of `callers`.
pub fn in_file(location: &Location, callers: impl Iterator<Item = usize>, address: usize) -> Vec<Variable> {
    let (offset, callers) = (location.offset, Vec::from_iter(callers));
    let mut found: Vec<Variable> = with_file(&location.path, |file| {
        let mut found = file.symbols_at(offset);
        for caller in callers {
            // A symbol knows the size better: a common block and a flexible array are longer than their types.
            for (_, typed) in file.visible_at(caller).iter().filter(|(base, _)| *base == Base::File) {
                found.iter_mut().filter(|it| it.bytes == typed.bytes).for_each(|it| *it = typed.clone());
            }
        }
        found
    });
    found
        .iter_mut()
        .for_each(|it| *it = Variable { is_in_scope: true, ..it.moved(address.wrapping_sub(offset)) });
    found
}

impl File {
    fn open(path: &str) -> Option<Self> {
        // SAFETY: the file is one that the process runs, and so does not change.
        let mapping = unsafe { memmap2::Mmap::map(&std::fs::File::open(path).ok()?) }.ok()?;
        let object = object::File::parse(&Box::leak(Box::new(mapping))[..]).ok()?;
        let section = |id: gimli::SectionId| {
            let data = object.section_by_name(id.name()).and_then(|it| it.compressed_data().ok());
            let plain = data.filter(|it| it.format == object::CompressionFormat::None);
            Ok::<_, ()>(Bytes::new(plain.map_or(&[], |it| it.data), gimli::NativeEndian))
        };
        Some(Self { dwarf: gimli::Dwarf::load(section).ok()?, object, known: BTreeMap::new() })
    }

    fn symbols_at(&self, offset: usize) -> Vec<Variable> {
        let symbols = self.object.symbols().chain(self.object.dynamic_symbols());
        let variable = |symbol: object::Symbol<'_, '_>| {
            let bytes = symbol.address() as usize..symbol.address().saturating_add(symbol.size()) as usize;
            (bytes.contains(&offset) && symbol.kind() == SymbolKind::Data).then_some(())?;
            Some(Variable { name: symbol.name().ok()?.to_owned(), bytes, element: None, is_in_scope: true })
        };
        symbols.filter_map(variable).collect()
    }

    fn visible_at(&mut self, code: usize) -> &[(Base, Variable)] {
        let dwarf = &self.dwarf;
        self.known.entry(code).or_insert_with(|| {
            let mut found = Vec::new();
            if let Some(unit) = unit_at(dwarf, code as u64) {
                let mut search = Search { unit: unit.unit_ref(dwarf), code: code as u64, found: &mut found };
                let _ =
                    unit.entries_tree(None).and_then(|mut tree| search.visit(tree.root()?, None, true, 0));
            }
            found
        })
    }
}

fn has(ranges: gimli::Result<gimli::RangeIter<Bytes>>, code: u64) -> bool {
    let Ok(mut ranges) = ranges else { return false };
    std::iter::from_fn(|| ranges.next().ok()?).any(|range| (range.begin..range.end).contains(&code))
}

fn unit_at(dwarf: &gimli::Dwarf<Bytes>, code: u64) -> Option<gimli::Unit<Bytes>> {
    let mut tables = dwarf.debug_aranges.headers();
    let listed = std::iter::from_fn(|| tables.next().ok()?).find(|table| {
        let mut entries = table.entries();
        std::iter::from_fn(|| entries.next().ok()?).any(|it| code.wrapping_sub(it.address()) < it.length())
    });
    if let Some(table) = listed {
        return dwarf.unit(dwarf.debug_info.header_from_offset(table.debug_info_offset()).ok()?).ok();
    }
    let mut headers = dwarf.units();
    let units = std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok());
    units.take(MOST_UNITS_TRIED).find(|unit| has(dwarf.unit_ranges(unit), code))
}

/// A type's size, and what it is made of.
type Shape = (usize, Option<(Number, String)>);

struct Search<'a> {
    unit: Unit<'a>,
    code: u64,
    found: &'a mut Vec<(Base, Variable)>,
}

impl Search<'_> {
    fn visit(
        &mut self,
        scope: gimli::EntriesTreeNode<'_, '_, Bytes>,
        frame: Option<Base>,
        is_in_scope: bool,
        depth: usize,
    ) -> gimli::Result<()> {
        let mut children = scope.children();
        while let Some(child) = children.next()?.filter(|_| depth < DEEPEST) {
            let entry = child.entry();
            let has_code = || has(self.unit.die_ranges(entry), self.code);
            let (frame, is_in_scope) = match entry.tag() {
                dw::DW_TAG_subprogram if has_code() => (self.frame_base(entry), true),
                dw::DW_TAG_lexical_block | dw::DW_TAG_inlined_subroutine => (frame, has_code()),
                dw::DW_TAG_namespace | dw::DW_TAG_module => (None, true),
                dw::DW_TAG_variable | dw::DW_TAG_formal_parameter => {
                    let variable = self.variable(entry, frame, is_in_scope);
                    self.found.extend(variable);
                    continue;
                }
                _ => continue,
            };
            self.visit(child, frame, is_in_scope, depth + 1)?;
        }
        Ok(())
    }

    /// An attribute that is an expression of one operation.
    fn operation(&self, entry: &Entry, name: gimli::DwAt) -> Option<Operation<Bytes>> {
        let mut operations = entry.attr_value(name)?.exprloc_value()?.operations(self.unit.encoding());
        operations.next().ok()?.filter(|_| matches!(operations.next(), Ok(None)))
    }

    fn frame_base(&self, function: &Entry) -> Option<Base> {
        match self.operation(function, dw::DW_AT_frame_base)? {
            Operation::CallFrameCFA => Some(Base::FrameTop),
            Operation::Register { register } if cfg!(target_arch = "x86_64") => match register {
                gimli::X86_64::RBP => Some(Base::FramePointer),
                gimli::X86_64::RSP => Some(Base::StackPointer),
                _ => None,
            },
            _ => None,
        }
    }

    fn follow(&self, entry: &Entry, name: gimli::DwAt) -> Option<Entry> {
        let AttributeValue::UnitRef(offset) = entry.attr_value(name)? else { return None };
        self.unit.entry(offset).ok()
    }

    fn name(&self, entry: &Entry) -> Option<String> {
        Some(self.unit.attr_string(entry.attr_value(dw::DW_AT_name)?).ok()?.to_string_lossy().into_owned())
    }

    fn variable(&self, entry: &Entry, frame: Option<Base>, is_in_scope: bool) -> Option<(Base, Variable)> {
        let (base, start) = match self.operation(entry, dw::DW_AT_location)? {
            Operation::FrameOffset { offset } => (frame?, offset as usize),
            Operation::Address { address } => (Base::File, address as usize),
            Operation::AddressIndex { index } => (Base::File, self.unit.address(index).ok()? as usize),
            _ => return None,
        };
        let declared =
            self.follow(entry, dw::DW_AT_abstract_origin).or(self.follow(entry, dw::DW_AT_specification));
        let declared = declared.as_ref().unwrap_or(entry);
        let (size, element) = self.shape(&self.follow(declared, dw::DW_AT_type)?, 0)?;
        let bytes = start..start.wrapping_add(size);
        Some((base, Variable { name: self.name(declared)?, bytes, element, is_in_scope }))
    }

    /// `None` if the size is not fixed.
    fn shape(&self, entry: &Entry, depth: usize) -> Option<Shape> {
        let inner =
            || self.shape(&self.follow(entry, dw::DW_AT_type).filter(|_| depth < DEEPEST)?, depth + 1);
        let size = || Some(entry.attr_value(dw::DW_AT_byte_size)?.udata_value()? as usize);
        match entry.tag() {
            dw::DW_TAG_typedef
            | dw::DW_TAG_const_type
            | dw::DW_TAG_volatile_type
            | dw::DW_TAG_atomic_type => inner(),
            dw::DW_TAG_pointer_type | dw::DW_TAG_restrict_type => Some((size_of::<usize>(), None)),
            dw::DW_TAG_array_type if entry.attr_value(dw::DW_AT_data_location).is_none() => {
                let (size, element) = inner()?;
                Some((size.checked_mul(self.length(entry.offset())?)?, element))
            }
            dw::DW_TAG_base_type => {
                let AttributeValue::Encoding(encoding) = entry.attr_value(dw::DW_AT_encoding)? else {
                    return None;
                };
                let is_float = matches!(encoding, dw::DW_ATE_float | dw::DW_ATE_complex_float);
                let number =
                    Number { is_float, size: size()? >> u8::from(encoding == dw::DW_ATE_complex_float) };
                Some((size()?, self.name(entry).filter(|_| number.size > 1).map(|name| (number, name))))
            }
            _ => Some((size()?, None)),
        }
    }

    /// The number of an array's elements, in all its dimensions.
    fn length(&self, array: UnitOffset) -> Option<usize> {
        let mut units = self.unit.entries();
        let Some(AttributeValue::Language(language)) = units.next_dfs().ok()??.attr_value(dw::DW_AT_language)
        else {
            return None;
        };
        let is_fortran = language.static_string()?.contains("Fortran");
        let mut tree = self.unit.entries_tree(Some(array)).ok()?;
        let (mut dimensions, mut length) = (tree.root().ok()?.children(), 1usize);
        while let Some(dimension) = dimensions.next().ok()? {
            let value = |name| {
                dimension.entry().attr_value(name).map(|value| match value {
                    AttributeValue::Sdata(signed) => Some(signed),
                    other => other.udata_value().map(|unsigned| unsigned as i64),
                })
            };
            let by_bounds = || {
                let lower = value(dw::DW_AT_lower_bound).unwrap_or(Some(is_fortran.into()))?;
                value(dw::DW_AT_upper_bound)??.checked_sub(lower)?.checked_add(1)
            };
            length =
                length.checked_mul(value(dw::DW_AT_count).unwrap_or_else(by_bounds)?.try_into().ok()?)?;
        }
        Some(length)
    }
}
