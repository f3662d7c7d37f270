//! The portable `external32` representation: big-endian, with sizes that the standard fixes.

use rustc_apfloat::ieee::{Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use crate::buffer::CHUNK;
use crate::error::{Error, Result};
use crate::{Buffer, Datatype, Elements, Primitive, Representation};

const _: () = assert!(cfg!(target_endian = "little"), "Campion supports little-endian machines only");

impl Datatype {
    /// The bytes that one item takes in `external32`.
    pub fn external_size(&self) -> usize {
        self.0.signature.summary().external_size
    }
}

impl Elements {
    /// Writes these items to `external` in `external32`, or as many elements as fit.
    pub fn to_external(&self, external: &Buffer) -> Result<()> {
        let (_, narrowed) = self.convert::<true>(&self.buffer(), external);
        narrowed.map_or(Ok(()), |primitive| Err(Error::Narrowed(primitive)))
    }

    /// Sets the elements that `external` holds whole, and gives their packed size.
    pub fn load_external(&self, external: &Buffer) -> usize {
        self.convert::<false>(external, &self.buffer()).0
    }

    /// Gives the number of bytes written, and a type that had a value too large for its new size.
    fn convert<const OUT: bool>(&self, from: &Buffer, to: &Buffer) -> (usize, Option<Primitive>) {
        let (mut input, mut output) = ([0; CHUNK], [0; CHUNK]);
        let (mut read, mut written, mut is_cut, mut narrowed) = (0, 0, false, None);
        let mut basic = |primitive: Primitive, count: usize| {
            if is_cut || count == 0 {
                return;
            }
            let sizes = (primitive.size(), primitive.external_size());
            let (from_size, to_size) = if OUT { sizes } else { (sizes.1, sizes.0) };
            let fit = count.min((from.len() - read) / from_size).min((to.len() - written) / to_size);
            let most = CHUNK / from_size.max(to_size);
            for step in (0..fit).step_by(most).map(|done| most.min(fit - done)) {
                let (input, output) = (&mut input[..step * from_size], &mut output[..step * to_size]);
                from.pack(read, input);
                if OUT && !all_fit(primitive, input) {
                    narrowed = Some(primitive);
                }
                numbers::<OUT>(primitive, input, output);
                to.unpack(written, output);
                (read, written) = (read + input.len(), written + output.len());
            }
            is_cut = fit < count;
        };
        self.datatype().for_each_primitive(self.count(), |primitive, count| match primitive.members() {
            Some((value, index)) => {
                (0..count).flat_map(|_| [value, index]).for_each(|member| basic(member, 1))
            }
            None => basic(primitive, count),
        });
        (written, narrowed)
    }
}

/// Whether each native integer will read back the same. Only integers shrink.
fn all_fit(primitive: Primitive, native: &[u8]) -> bool {
    let (kept, is_signed) = (primitive.external_size(), primitive.representation().is_signed_integer());
    kept >= primitive.size()
        || native.chunks_exact(primitive.size()).all(|number| {
            let sign = if is_signed && number[kept - 1] >= 0x80 { 0xff } else { 0 };
            number[kept..].iter().all(|&byte| byte == sign)
        })
}

fn numbers<const OUT: bool>(primitive: Primitive, from: &[u8], to: &mut [u8]) {
    let stored = primitive.representation();
    let (native, external) = (stored.size(), primitive.external_size() / primitive.numbers());
    match (native, external) {
        (1, 1) => to.copy_from_slice(from),
        (2, 2) => swap::<2>(from, to),
        (4, 4) => swap::<4>(from, to),
        (8, 8) => swap::<8>(from, to),
        _ if OUT => {
            for (from, to) in from.chunks_exact(native).zip(to.chunks_exact_mut(external)) {
                let mut bits = from.iter().rev().fold(0, |bits, &byte| bits << 8 | byte as u128);
                if stored == Representation::F80 {
                    let number = X87DoubleExtended::from_bits(bits & ((1 << 80) - 1));
                    bits = FloatConvert::<Quad>::convert(number, &mut false).value.to_bits();
                }
                to.copy_from_slice(&bits.to_be_bytes()[16 - external..]);
            }
        }
        _ => {
            for (from, to) in from.chunks_exact(external).zip(to.chunks_exact_mut(native)) {
                let sign = if stored.is_signed_integer() && from[0] >= 0x80 { u128::MAX } else { 0 };
                let mut bits = from.iter().fold(sign, |bits, &byte| bits << 8 | byte as u128);
                if stored == Representation::F80 {
                    let number = Quad::from_bits(bits);
                    bits = FloatConvert::<X87DoubleExtended>::convert(number, &mut false).value.to_bits();
                }
                to.copy_from_slice(&bits.to_le_bytes()[..native]);
            }
        }
    }
}

fn swap<const N: usize>(from: &[u8], to: &mut [u8]) {
    to.copy_from_slice(from);
    to.as_chunks_mut::<N>().0.iter_mut().for_each(|number| number.reverse());
}
