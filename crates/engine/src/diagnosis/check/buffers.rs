//! What check mode works out about a buffer.

use std::borrow::Cow;

use datatype::{Datatype, Primitive};

const TYPES_NAMED: usize = 3;

/// The signature of the first bytes; `None` for untyped bytes, which match anything.
pub fn signature(datatype: &Datatype, len: usize) -> Option<u64> {
    let untyped = matches!(datatype.primitive(), Some(Primitive::Byte | Primitive::Packed));
    (len > 0 && !untyped).then(|| datatype.signature_of_prefix(len).unwrap_or_default())
}

pub fn name_of(datatype: &Datatype) -> Cow<'static, str> {
    if let Some(primitive) = datatype.primitive() {
        return primitive.name().into();
    }
    let mut names = Vec::new();
    datatype.for_each_primitive(1, |primitive, _| {
        names.extend((names.len() <= TYPES_NAMED).then(|| primitive.name()))
    });
    names.get_mut(TYPES_NAMED).into_iter().for_each(|rest| *rest = "...");
    format!("{{{}}}", names.join(", ")).into()
}
