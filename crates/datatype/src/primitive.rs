//! The predefined datatypes.

/// How the machine stores one number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Representation {
    Nothing,
    I8, I16, I32, I64, I128,
    U8, U16, U32, U64, U128,
    F16, Bf16, F32, F64,
    /// The x87's ten bytes, padded to sixteen.
    F80,
    F128,
}

use Representation::*;

const CHAR: Representation = if std::ffi::c_char::MIN == 0 { U8 } else { I8 };
const LONG_DOUBLE: Representation = if cfg!(target_arch = "x86_64") { F80 } else { F128 };

impl Representation {
    /// Its size, which is also its alignment.
    pub const fn size(self) -> usize {
        match self {
            Nothing => 0,
            I8 | U8 => 1,
            I16 | U16 | F16 | Bf16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 => 8,
            I128 | U128 | F80 | F128 => 16,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, F16 | Bf16 | F32 | F64 | F80 | F128)
    }

    pub const fn is_signed_integer(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64 | I128)
    }
}

/// The groups by which the standard allows reductions. As in other libraries, `MPI_CHAR` and
/// `MPI_CHARACTER` count as integers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Category {
    CInteger,
    /// Fortran's integers, and those that all languages share.
    Integer,
    Real,
    Complex,
    Logical,
    Byte,
    Text,
    /// A value and its index.
    Pair,
    Opaque,
}

macro_rules! primitives {
    ($($basic:ident $name:literal $stored:ident $category:ident $external:literal,)*
     ; $($pair:ident $pair_name:literal $value:ident $index:ident,)*) => {
        /// A predefined datatype.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Primitive {
            $(#[doc = $name] $basic,)*
            $(#[doc = $pair_name] $pair,)*
        }

        impl Primitive {
            /// Every one, in the order of their discriminants.
            pub const ALL: &[Primitive] = &[$(Self::$basic,)* $(Self::$pair,)*];

            /// Its name in C.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$basic => $name,)*
                    $(Self::$pair => $pair_name,)*
                }
            }

            /// How it is stored: for a complex number each half, for a pair the value.
            pub const fn representation(self) -> Representation {
                match self {
                    $(Self::$basic => $stored,)*
                    $(Self::$pair => Self::$value.representation(),)*
                }
            }

            #[inline]
            pub const fn category(self) -> Category {
                match self {
                    $(Self::$basic => Category::$category,)*
                    $(Self::$pair => Category::Pair,)*
                }
            }

            /// The types of a pair's value and index.
            pub const fn members(self) -> Option<(Primitive, Primitive)> {
                match self {
                    $(Self::$pair => Some((Self::$value, Self::$index)),)*
                    _ => None,
                }
            }

            /// Its size in the `external32` representation.
            pub const fn external_size(self) -> usize {
                match self {
                    $(Self::$basic => $external * self.numbers(),)*
                    $(Self::$pair => Self::$value.external_size() + Self::$index.external_size(),)*
                }
            }
        }
    };
}

// A basic type: name, representation, category, bytes of one number in external32.
// A pair: name, value, index.
primitives! {
    Char "MPI_CHAR" CHAR CInteger 1,
    SignedChar "MPI_SIGNED_CHAR" I8 CInteger 1,
    UnsignedChar "MPI_UNSIGNED_CHAR" U8 CInteger 1,
    Short "MPI_SHORT" I16 CInteger 2,
    UnsignedShort "MPI_UNSIGNED_SHORT" U16 CInteger 2,
    Int "MPI_INT" I32 CInteger 4,
    Unsigned "MPI_UNSIGNED" U32 CInteger 4,
    Long "MPI_LONG" I64 CInteger 4,
    UnsignedLong "MPI_UNSIGNED_LONG" U64 CInteger 4,
    LongLong "MPI_LONG_LONG_INT" I64 CInteger 8,
    UnsignedLongLong "MPI_UNSIGNED_LONG_LONG" U64 CInteger 8,
    Int8 "MPI_INT8_T" I8 CInteger 1,
    Int16 "MPI_INT16_T" I16 CInteger 2,
    Int32 "MPI_INT32_T" I32 CInteger 4,
    Int64 "MPI_INT64_T" I64 CInteger 8,
    Uint8 "MPI_UINT8_T" U8 CInteger 1,
    Uint16 "MPI_UINT16_T" U16 CInteger 2,
    Uint32 "MPI_UINT32_T" U32 CInteger 4,
    Uint64 "MPI_UINT64_T" U64 CInteger 8,
    Uint128 "MPIX_UINT128_T" U128 CInteger 16,
    Aint "MPI_AINT" I64 Integer 8,
    Offset "MPI_OFFSET" I64 Integer 8,
    Count "MPI_COUNT" I64 Integer 8,
    Float "MPI_FLOAT" F32 Real 4,
    Double "MPI_DOUBLE" F64 Real 8,
    LongDouble "MPI_LONG_DOUBLE" LONG_DOUBLE Real 16,
    Float16 "MPIX_C_FLOAT16" F16 Real 2,
    Bfloat16 "MPIX_BFLOAT16" Bf16 Real 2,
    Wchar "MPI_WCHAR" U32 Text 2,
    Bool "MPI_C_BOOL" U8 Logical 1,
    FloatComplex "MPI_C_COMPLEX" F32 Complex 4,
    DoubleComplex "MPI_C_DOUBLE_COMPLEX" F64 Complex 8,
    LongDoubleComplex "MPI_C_LONG_DOUBLE_COMPLEX" LONG_DOUBLE Complex 16,
    Byte "MPI_BYTE" U8 Byte 1,
    Packed "MPI_PACKED" U8 Opaque 1,
    CxxBool "MPI_CXX_BOOL" U8 Logical 1,
    CxxFloatComplex "MPI_CXX_FLOAT_COMPLEX" F32 Complex 4,
    CxxDoubleComplex "MPI_CXX_DOUBLE_COMPLEX" F64 Complex 8,
    CxxLongDoubleComplex "MPI_CXX_LONG_DOUBLE_COMPLEX" LONG_DOUBLE Complex 16,
    Character "MPI_CHARACTER" I8 Integer 1,
    Logical "MPI_LOGICAL" U32 Logical 4,
    Integer "MPI_INTEGER" I32 Integer 4,
    Real "MPI_REAL" F32 Real 4,
    DoublePrecision "MPI_DOUBLE_PRECISION" F64 Real 8,
    Complex "MPI_COMPLEX" F32 Complex 4,
    FortranDoubleComplex "MPI_DOUBLE_COMPLEX" F64 Complex 8,
    Logical1 "MPI_LOGICAL1" U8 Logical 1,
    Logical2 "MPI_LOGICAL2" U16 Logical 2,
    Logical4 "MPI_LOGICAL4" U32 Logical 4,
    Logical8 "MPI_LOGICAL8" U64 Logical 8,
    Logical16 "MPI_LOGICAL16" U128 Logical 16,
    Integer1 "MPI_INTEGER1" I8 Integer 1,
    Integer2 "MPI_INTEGER2" I16 Integer 2,
    Integer4 "MPI_INTEGER4" I32 Integer 4,
    Integer8 "MPI_INTEGER8" I64 Integer 8,
    Integer16 "MPI_INTEGER16" I128 Integer 16,
    Real2 "MPI_REAL2" F16 Real 2,
    Real4 "MPI_REAL4" F32 Real 4,
    Real8 "MPI_REAL8" F64 Real 8,
    Real16 "MPI_REAL16" F128 Real 16,
    Complex4 "MPI_COMPLEX4" F16 Complex 2,
    Complex8 "MPI_COMPLEX8" F32 Complex 4,
    Complex16 "MPI_COMPLEX16" F64 Complex 8,
    Complex32 "MPI_COMPLEX32" F128 Complex 16,
    Lb "MPI_LB" Nothing Opaque 0,
    Ub "MPI_UB" Nothing Opaque 0,
    ;
    FloatInt "MPI_FLOAT_INT" Float Int,
    DoubleInt "MPI_DOUBLE_INT" Double Int,
    LongInt "MPI_LONG_INT" Long Int,
    TwoInt "MPI_2INT" Int Int,
    ShortInt "MPI_SHORT_INT" Short Int,
    LongDoubleInt "MPI_LONG_DOUBLE_INT" LongDouble Int,
    TwoReal "MPI_2REAL" Real Real,
    TwoDoublePrecision "MPI_2DOUBLE_PRECISION" DoublePrecision DoublePrecision,
    TwoInteger "MPI_2INTEGER" Integer Integer,
}

impl Primitive {
    /// The bytes of data in it, without a pair's padding.
    pub const fn size(self) -> usize {
        match self.members() {
            Some((value, index)) => value.size() + index.size(),
            None => self.representation().size() * self.numbers(),
        }
    }

    /// How many numbers a basic type holds.
    pub(crate) const fn numbers(self) -> usize {
        if matches!(self.category(), Category::Complex) { 2 } else { 1 }
    }
}
