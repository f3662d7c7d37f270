//! Decoding.

use serde::de::value::{BorrowedStrDeserializer, Error, MapAccessDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};

use super::tags::*;

type Result<T> = std::result::Result<T, Error>;

pub fn read<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let Some(rest) = bytes.strip_prefix(MARK) else {
        return fail(if bytes.is_empty() { "it is empty" } else { "it was not sent by a serde call" });
    };
    let mut reader = Reader { rest, names: Vec::new(), depth: 0 };
    let value = T::deserialize(&mut reader)?;
    if reader.rest.is_empty() { Ok(value) } else { fail("bytes are left over") }
}

#[cold]
fn fail<T>(cause: &str) -> Result<T> {
    Err(Error::custom(cause))
}

struct Reader<'a> {
    rest: &'a [u8],
    names: Vec<&'a str>,
    depth: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).map_or_else(|| fail("it is cut short"), Ok)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("it has that length"))
    }

    /// Passes a tag, if it is next.
    #[inline]
    fn pass(&mut self, tag: u8) -> bool {
        self.rest.strip_prefix(&[tag]).map(|rest| self.rest = rest).is_some()
    }

    #[inline]
    fn length(&mut self) -> Result<usize> {
        let mut length = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let [byte] = self.array()?;
            length |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(length);
            }
        }
        fail("a length is too long")
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        self.length().and_then(|len| self.take(len))
    }

    /// What follows a tag for text or for a name.
    #[inline]
    fn text(&mut self, tag: u8) -> Result<&'a str> {
        if tag == KNOWN_NAME {
            let number = self.length()?;
            return self.names.get(number).map_or_else(|| fail("a name is unknown"), |&name| Ok(name));
        }
        let text = str::from_utf8(self.bytes()?).map_err(Error::custom)?;
        self.names.extend((tag == NEW_NAME).then_some(text));
        Ok(text)
    }

    #[inline]
    fn nested<T>(&mut self, visit: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST {
            return fail(TOO_DEEP);
        }
        self.depth += 1;
        let value = visit(self);
        self.depth -= 1;
        value
    }

    #[inline]
    fn within<T>(&mut self, visit: impl FnOnce(Items<'_, 'a>) -> Result<T>) -> Result<T> {
        let value = self.nested(|reader| visit(Items(reader)))?;
        if self.pass(END) { Ok(value) } else { fail("it has more items than the type") }
    }
}

impl<'a> Deserializer<'a> for &mut Reader<'a> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        // Containers come first, so that deep values keep only this small frame on the stack.
        match self.array()? {
            [SOME] => self.nested(|reader| visitor.visit_some(reader)),
            [LIST] => self.within(|items| visitor.visit_seq(items)),
            [MAP] => self.within(|items| visitor.visit_map(items)),
            [tag] => visit_leaf(self, tag, visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.pass(NONE) || self.pass(UNIT) {
            return visitor.visit_none();
        }
        // Attributes such as `serialize_with` may have written the bare value.
        self.pass(SOME);
        self.nested(|reader| visitor.visit_some(reader))
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        match self.array()? {
            [MAP] => self.within(|items| visitor.visit_enum(MapAccessDeserializer::new(items))),
            [tag @ (TEXT | NEW_NAME | KNOWN_NAME)] => {
                visitor.visit_enum(BorrowedStrDeserializer::new(self.text(tag)?))
            }
            _ => fail("it has no variant where the type has an enum"),
        }
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier ignored_any
    }
}

#[inline]
fn visit_leaf<'a, V: Visitor<'a>>(reader: &mut Reader<'a>, tag: u8, visitor: V) -> Result<V::Value> {
    match tag {
        ..U8 => visitor.visit_u8(tag),
        U8 => visitor.visit_u8(u8::from_le_bytes(reader.array()?)),
        U16 => visitor.visit_u16(u16::from_le_bytes(reader.array()?)),
        U32 => visitor.visit_u32(u32::from_le_bytes(reader.array()?)),
        U64 => visitor.visit_u64(u64::from_le_bytes(reader.array()?)),
        U128 => visitor.visit_u128(u128::from_le_bytes(reader.array()?)),
        I8 => visitor.visit_i8(i8::from_le_bytes(reader.array()?)),
        I16 => visitor.visit_i16(i16::from_le_bytes(reader.array()?)),
        I32 => visitor.visit_i32(i32::from_le_bytes(reader.array()?)),
        I64 => visitor.visit_i64(i64::from_le_bytes(reader.array()?)),
        I128 => visitor.visit_i128(i128::from_le_bytes(reader.array()?)),
        F32 => visitor.visit_f32(f32::from_le_bytes(reader.array()?)),
        F64 => visitor.visit_f64(f64::from_le_bytes(reader.array()?)),
        CHAR => visitor.visit_char(u32::from_le_bytes(reader.array()?).try_into().map_err(Error::custom)?),
        FALSE | TRUE => visitor.visit_bool(tag == TRUE),
        UNIT => visitor.visit_unit(),
        NONE => visitor.visit_none(),
        BYTES => visitor.visit_borrowed_bytes(reader.bytes()?),
        TEXT | NEW_NAME | KNOWN_NAME => visitor.visit_borrowed_str(reader.text(tag)?),
        _ => fail("a value is missing or of no known kind"),
    }
}

/// The contents of a list or a map.
struct Items<'r, 'a>(&'r mut Reader<'a>);

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.0.rest.first() == Some(&END) { Ok(None) } else { seed.deserialize(&mut *self.0).map(Some) }
    }
}

impl<'a> MapAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.0)
    }
}
