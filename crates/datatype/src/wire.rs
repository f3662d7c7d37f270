//! Datatypes as bytes, for ranks that work on each other's memory.
//!
//! Numbers are variable-length. A predefined type is one byte. In a derived type, a subtree that
//! occurs again is written as the index of its first occurrence.

use std::collections::HashMap;
use std::sync::Arc;

use crate::bounds::{Bounds, Edge, Origin, Range};
use crate::error::{Error, MAX_DEPTH, Result, fit_size};
use crate::layout::{Layout, ListBuilder, Node};
use crate::signature::{Item, SequenceBuilder, Signature};
use crate::{Datatype, Primitive};

const DERIVED: usize = Primitive::ALL.len();
const RUN: usize = 0;
const REPEAT: usize = 1;
const LIST: usize = 2;
const SCATTER: usize = 3;
/// This and greater tags refer to an earlier layout.
const SEEN: usize = 4;

impl Datatype {
    /// Appends this type to `out`.
    pub fn encode(&self, out: &mut Vec<u8>) {
        if let Some(primitive) = self.as_predefined() {
            return out.push(primitive as u8);
        }
        let mut writer = Writer { out, layouts: HashMap::new(), sequences: HashMap::new() };
        let Bounds { extent, data, alignment } = self.0.bounds;
        writer.number(DERIVED);
        for edge in [extent.low, extent.high, data.low, data.high] {
            writer.signed(edge.at);
            writer.number(edge.origin as usize);
        }
        writer.number(alignment.ilog2() as usize);
        writer.layout(&self.0.layout);
        writer.signature(&self.0.signature);
    }

    /// Takes a type from the front of `bytes`.
    pub fn decode(bytes: &mut &[u8]) -> Result<Self> {
        let mut reader = Reader { bytes, layouts: Vec::new(), sequences: Vec::new() };
        if let Some(&primitive) = Primitive::ALL.get(reader.number()?) {
            return Ok(primitive.into());
        }
        let (extent, data) = (reader.range()?, reader.range()?);
        let alignment = *[1, 2, 4, 8, 16].get(reader.number()?).ok_or(Error::Malformed)?;
        let (layout, (signature, size)) = (reader.layout(0)?, reader.signature(0)?);
        if size != layout.size {
            return Err(Error::Malformed);
        }
        Self::derived(layout, signature, Bounds { extent, data, alignment })
    }
}

struct Writer<'a> {
    out: &'a mut Vec<u8>,
    layouts: HashMap<usize, usize>,
    sequences: HashMap<usize, usize>,
}

impl Writer<'_> {
    fn number(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.out.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.out.push(value as u8);
    }

    fn signed(&mut self, value: isize) {
        self.number((value << 1 ^ value >> (isize::BITS - 1)) as usize);
    }

    fn layout(&mut self, layout: &Layout) {
        self.signed(layout.displacement);
        let Some(node) = &layout.node else {
            self.number(RUN);
            return self.number(layout.size);
        };
        if let Some(index) = self.layouts.get(&node.as_ptr().addr()) {
            return self.number(SEEN + index);
        }
        match &**node {
            Node::Repeat { count, stride, item, .. } => {
                self.number(REPEAT);
                self.number(*count);
                self.signed(*stride);
                self.layout(item);
            }
            Node::Scatter { places, item, .. } => {
                self.number(SCATTER);
                self.number(places.len());
                places.iter().for_each(|&place| self.signed(place));
                self.layout(item);
            }
            Node::List { parts, .. } => {
                self.number(LIST);
                self.number(parts.len());
                parts.iter().for_each(|part| self.layout(&part.layout));
            }
        }
        self.layouts.insert(node.as_ptr().addr(), self.layouts.len());
    }

    fn signature(&mut self, signature: &Signature) {
        self.number(signature.count);
        let sequence = match &signature.item {
            Item::Primitive(primitive) => return self.number(*primitive as usize),
            Item::Sequence(sequence) => sequence,
        };
        if let Some(index) = self.sequences.get(&Arc::as_ptr(sequence).addr()) {
            return self.number(DERIVED + 1 + index);
        }
        self.number(DERIVED);
        self.number(sequence.parts.len());
        sequence.parts.iter().for_each(|part| self.signature(part));
        self.sequences.insert(Arc::as_ptr(sequence).addr(), self.sequences.len());
    }
}

struct Reader<'a, 'b> {
    bytes: &'a mut &'b [u8],
    layouts: Vec<Layout>,
    sequences: Vec<(Signature, usize)>,
}

impl Reader<'_, '_> {
    fn number(&mut self) -> Result<usize> {
        let mut value = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let byte = *self.bytes.split_off_first().ok_or(Error::Malformed)?;
            value |= (byte as usize & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Error::Malformed)
    }

    fn signed(&mut self) -> Result<isize> {
        self.number().map(|value| (value >> 1) as isize ^ -((value & 1) as isize))
    }

    fn range(&mut self) -> Result<Range> {
        let mut edge = || {
            let at = self.signed()?;
            let origin = [Origin::Empty, Origin::Data, Origin::Marker].get(self.number()?);
            Ok(Edge { at, origin: *origin.ok_or(Error::Malformed)? })
        };
        Range { low: edge()?, high: edge()? }.checked()
    }

    fn layout(&mut self, depth: usize) -> Result<Layout> {
        let displacement = self.signed()?;
        let layout = match self.number()? {
            _ if depth > MAX_DEPTH => return Err(Error::TooDeep),
            RUN => return Ok(Layout::run(displacement, fit_size(Some(self.number()?))?)),
            REPEAT => {
                let (count, stride, item) = (self.number()?, self.signed()?, self.layout(depth + 1)?);
                fit_size(item.size.checked_mul(count))?;
                item.repeat(count, stride)
            }
            SCATTER => {
                let places = (0..self.number()?).map(|_| self.signed()).collect::<Result<Vec<_>>>()?;
                let item = self.layout(depth + 1)?;
                fit_size(item.size.checked_mul(places.len()))?;
                item.scatter(places)
            }
            LIST => {
                let (mut list, mut size) = (ListBuilder::default(), 0);
                for _ in 0..self.number()? {
                    let part = self.layout(depth + 1)?;
                    size = fit_size(part.size.checked_add(size))?;
                    list.append(part);
                }
                list.finish()
            }
            seen => {
                return Ok(self
                    .layouts
                    .get(seen - SEEN)
                    .ok_or(Error::Malformed)?
                    .clone()
                    .moved(displacement));
            }
        };
        if layout.depth() > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        self.layouts.push(layout.clone());
        Ok(layout.moved(displacement))
    }

    /// A signature and its size in bytes.
    fn signature(&mut self, depth: usize) -> Result<(Signature, usize)> {
        let count = self.number()?;
        let (one, size) = match self.number()? {
            _ if depth > MAX_DEPTH => return Err(Error::TooDeep),
            tag @ ..DERIVED => {
                let datatype = Datatype::predefined(Primitive::ALL[tag]);
                (datatype.0.signature.clone(), datatype.size())
            }
            DERIVED => {
                let (mut sequence, mut total) = (SequenceBuilder::default(), 0);
                for _ in 0..self.number()? {
                    let (part, size) = self.signature(depth + 1)?;
                    total = fit_size(size.checked_add(total))?;
                    sequence.push(part);
                }
                let sequence = sequence.finish();
                if sequence.depth() > MAX_DEPTH {
                    return Err(Error::TooDeep);
                }
                self.sequences.push((sequence.clone(), total));
                (sequence, total)
            }
            seen => self.sequences.get(seen - DERIVED - 1).ok_or(Error::Malformed)?.clone(),
        };
        let size = fit_size(size.checked_mul(count))?;
        Ok((one.times(count), size))
    }
}
