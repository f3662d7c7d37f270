//! The bytes that say what a value is. Numbers follow in little-endian order, and lengths in LEB128.

/// Starts a message, so that one of another kind is not taken for a value.
pub const MARK: &[u8] = b"\xc5\xe7v1";

/// Any lesser byte is a `u8` and stands for itself.
pub const U8: u8 = 0xe0;
pub const U16: u8 = 0xe1;
pub const U32: u8 = 0xe2;
pub const U64: u8 = 0xe3;
pub const U128: u8 = 0xe4;
pub const I8: u8 = 0xe5;
pub const I16: u8 = 0xe6;
pub const I32: u8 = 0xe7;
pub const I64: u8 = 0xe8;
pub const I128: u8 = 0xe9;
pub const F32: u8 = 0xea;
pub const F64: u8 = 0xeb;
pub const CHAR: u8 = 0xec;
pub const FALSE: u8 = 0xed;
pub const TRUE: u8 = 0xee;
pub const UNIT: u8 = 0xef;
pub const NONE: u8 = 0xf0;
pub const SOME: u8 = 0xf1;
/// A length and so many bytes.
pub const BYTES: u8 = 0xf2;
pub const TEXT: u8 = 0xf3;
/// As `TEXT`, for a field or a variant. Later uses give only its number.
pub const NEW_NAME: u8 = 0xf4;
pub const KNOWN_NAME: u8 = 0xf5;
/// Values up to `END`.
pub const LIST: u8 = 0xf6;
/// Keys and values up to `END`. A struct is one, and so is a variant with contents, whose one key is its name.
pub const MAP: u8 = 0xf7;
pub const END: u8 = 0xf8;

/// How many of `SOME`, `LIST` and `MAP` may be open at once. Each level takes some of the reader's stack.
pub const DEEPEST: usize = 500;
pub const TOO_DEEP: &str = "it is nested over 500 deep; flatten it, as into a vector";
