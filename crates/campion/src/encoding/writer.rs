//! Encoding.

use rustc_hash::FxHashMap;
use serde::de::value::Error;
use serde::ser::{self, Serialize, Serializer};

use super::tags::*;

type Result<T = ()> = std::result::Result<T, Error>;

pub fn write<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let mut writer = Writer { out: MARK.to_vec(), names: FxHashMap::default(), depth: 0 };
    value.serialize(&mut writer).map(|()| writer.out)
}

struct Writer {
    out: Vec<u8>,
    names: FxHashMap<&'static str, usize>,
    depth: usize,
}

impl Writer {
    #[inline]
    fn put(&mut self, tag: u8, bytes: &[u8]) -> Result {
        self.out.push(tag);
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn put_length(&mut self, tag: u8, mut length: usize, bytes: &[u8]) -> Result {
        self.out.push(tag);
        while length >= 0x80 {
            self.out.push(length as u8 | 0x80);
            length >>= 7;
        }
        self.put(length as u8, bytes)
    }

    #[inline]
    fn put_name(&mut self, name: &'static str) -> Result {
        let next = self.names.len();
        match *self.names.entry(name).or_insert(next) {
            number if number == next => self.put_length(NEW_NAME, name.len(), name.as_bytes()),
            number => self.put_length(KNOWN_NAME, number, &[]),
        }
    }

    #[inline]
    fn open(&mut self, tag: u8) -> Result<&mut Self> {
        if self.depth == DEEPEST {
            return Err(ser::Error::custom(TOO_DEEP));
        }
        self.depth += 1;
        self.out.push(tag);
        Ok(self)
    }

    #[inline]
    fn close(&mut self, ends: &[u8]) -> Result {
        self.depth -= ends.len();
        self.out.extend_from_slice(ends);
        Ok(())
    }

    fn open_variant(&mut self, name: &'static str) -> Result<&mut Self> {
        self.open(MAP)?.put_name(name)?;
        Ok(self)
    }
}

macro_rules! numbers {
    ($($method:ident $number:ident $tag:ident,)*) => {$(
        #[inline]
        fn $method(self, number: $number) -> Result {
            self.put($tag, &number.to_le_bytes())
        }
    )*};
}

impl Serializer for &mut Writer {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    numbers! {
        serialize_u16 u16 U16, serialize_u32 u32 U32, serialize_u64 u64 U64, serialize_u128 u128 U128,
        serialize_i8 i8 I8, serialize_i16 i16 I16, serialize_i32 i32 I32, serialize_i64 i64 I64,
        serialize_i128 i128 I128, serialize_f32 f32 F32, serialize_f64 f64 F64,
    }

    #[inline]
    fn serialize_u8(self, number: u8) -> Result {
        if number < U8 { self.put(number, &[]) } else { self.put(U8, &[number]) }
    }

    fn serialize_bool(self, value: bool) -> Result {
        self.put(if value { TRUE } else { FALSE }, &[])
    }

    fn serialize_char(self, letter: char) -> Result {
        self.put(CHAR, &u32::from(letter).to_le_bytes())
    }

    fn serialize_str(self, text: &str) -> Result {
        self.put_length(TEXT, text.len(), text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result {
        self.put_length(BYTES, bytes.len(), bytes)
    }

    fn serialize_none(self) -> Result {
        self.put(NONE, &[])
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self.open(SOME)?)?;
        self.depth -= 1;
        Ok(())
    }

    fn serialize_unit(self) -> Result {
        self.put(UNIT, &[])
    }

    fn serialize_unit_struct(self, _: &str) -> Result {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &'static str) -> Result {
        self.put_name(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result {
        value.serialize(self.open_variant(variant)?)?;
        self.close(&[END])
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self> {
        self.open(LIST)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self> {
        self.open(LIST)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Self> {
        self.open(LIST)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, variant: &'static str, _: usize) -> Result<Self> {
        self.open_variant(variant)?.open(LIST)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self> {
        self.open(MAP)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self> {
        self.open(MAP)
    }

    fn serialize_struct_variant(self, _: &str, _: u32, variant: &'static str, _: usize) -> Result<Self> {
        self.open_variant(variant)?.open(MAP)
    }
}

macro_rules! containers {
    ($($container:ident: $($method:ident($($name:ident)?))* => $ends:expr;)*) => {$(
        impl ser::$container for &mut Writer {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result {
                $(self.put_name($name)?;)?
                value.serialize(&mut **self)
            })*

            fn end(self) -> Result {
                self.close(&$ends)
            }
        }
    )*};
}

containers! {
    SerializeSeq: serialize_element() => [END];
    SerializeTuple: serialize_element() => [END];
    SerializeTupleStruct: serialize_field() => [END];
    SerializeTupleVariant: serialize_field() => [END, END];
    SerializeMap: serialize_key() serialize_value() => [END];
    SerializeStruct: serialize_field(name) => [END];
    SerializeStructVariant: serialize_field(name) => [END, END];
}
