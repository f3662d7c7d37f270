//! The portable `external32` representation: big-endian, with sizes that the standard fixes.

use rustc_apfloat::ieee::{Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use crate::{Datatype, Primitive, Representation};

const _: () = assert!(cfg!(target_endian = "little"), "Campion supports little-endian machines only");

impl Datatype {
    /// The bytes that one item takes in `external32`.
    pub fn external_size(&self) -> usize {
        self.0.signature.summary().external_size
    }

    /// Converts `count` items from packed bytes to `external32`. Panics if a slice is too short.
    pub fn to_external(&self, count: usize, packed: &[u8], external: &mut [u8]) {
        self.convert::<true>(count, packed, external);
    }

    /// Converts `count` items from `external32` to packed bytes. Panics if a slice is too short.
    pub fn to_native(&self, count: usize, external: &[u8], packed: &mut [u8]) {
        self.convert::<false>(count, external, packed);
    }

    fn convert<const OUT: bool>(&self, count: usize, mut from: &[u8], mut to: &mut [u8]) {
        let mut basic = |primitive: Primitive, count: usize| {
            let sizes = (primitive.size() * count, primitive.external_size() * count);
            let (read, written) = if OUT { sizes } else { (sizes.1, sizes.0) };
            let input = from.split_off(..read).expect("the input holds every item");
            let output = to.split_off_mut(..written).expect("the output has room for every item");
            if read != 0 {
                numbers::<OUT>(primitive, input, output);
            }
        };
        self.for_each_primitive(count, |primitive, count| match primitive.members() {
            Some((value, index)) => {
                (0..count).flat_map(|_| [value, index]).for_each(|member| basic(member, 1))
            }
            None => basic(primitive, count),
        });
    }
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
