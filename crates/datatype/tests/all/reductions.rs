use campion_datatype::Operator::{self, *};
use campion_datatype::{Category, Datatype, Error, Op, Primitive};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{elements, seeded};

/// Runs `op` with the output apart, on the left and on the right, which must agree.
fn reduce(op: impl Into<Op>, datatype: &Datatype, count: usize, left: &[u8], right: &[u8]) -> Vec<u8> {
    let op = op.into();
    op.check(datatype).unwrap();
    let results = [0, 1, 2].map(|out| {
        let mut memory = [left.to_vec(), right.to_vec(), right.to_vec()];
        let views = memory.each_mut().map(|memory| elements(memory, 0, count, datatype));
        op.combine(&views[0], &views[1], &views[out]);
        views[out].buffer().to_vec()
    });
    assert!(results[0] == results[1] && results[1] == results[2]);
    results[0].clone()
}

fn integer(operator: Operator, signed: bool, a: &[u8], b: &[u8]) -> Vec<u8> {
    let widen = |bytes: &[u8]| {
        let sign = -i128::from(signed && bytes[bytes.len() - 1] >= 0x80);
        bytes.iter().rev().fold(sign, |value, &byte| value << 8 | byte as i128)
    };
    let (x, y) = (widen(a), widen(b));
    let greater = if signed { x > y } else { x as u128 > y as u128 };
    let value = match operator {
        Max | Min if greater == (operator == Max) => x,
        Max | Min | NoOp => y,
        Replace => x,
        Sum => x.wrapping_add(y),
        Prod => x.wrapping_mul(y),
        Band => x & y,
        Bor => x | y,
        Bxor => x ^ y,
        Land => (x != 0 && y != 0).into(),
        Lor => (x != 0 || y != 0).into(),
        Lxor => ((x != 0) != (y != 0)).into(),
        Minloc | Maxloc => unreachable!(),
    };
    value.to_le_bytes()[..a.len()].to_vec()
}

/// Small whole numbers, which every floating-point type holds exactly.
fn floats(primitive: Primitive, values: impl IntoIterator<Item = i32>) -> Vec<u8> {
    use campion_datatype::Representation::*;
    let stored = primitive.representation();
    let (exponent_bits, fraction_bits) = match stored {
        F16 => (5, 10),
        Bf16 => (8, 7),
        F32 => (8, 23),
        F64 => (11, 52),
        F80 => (15, 64),
        _ => (15, 112),
    };
    let encode = |value: i32| {
        let (magnitude, power) = (value.unsigned_abs() as u128, value.unsigned_abs().ilog2());
        let fraction =
            magnitude << (fraction_bits - power) >> u32::from(stored == F80) & ((1 << fraction_bits) - 1);
        let top = u128::from(value < 0) << exponent_bits | ((1 << (exponent_bits - 1)) - 1 + power as u128);
        (top << fraction_bits | fraction).to_le_bytes().into_iter().take(stored.size())
    };
    values.into_iter().flat_map(encode).collect()
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn integers_match_wide_arithmetic(pairs in vec((select(&[0, 0, 0, 1, 7, 200, 255u8][..]), any::<u8>()), 0..300)) {
        let (left, right): (Vec<u8>, Vec<u8>) = pairs.into_iter().unzip();
        for &primitive in Primitive::ALL {
            let (stored, size) = (primitive.representation(), primitive.size());
            if stored.is_float() || size == 0 || primitive.members().is_some() {
                continue;
            }
            for &operator in Operator::ALL.iter().filter(|operator| operator.allows(primitive)) {
                let expected = left.chunks_exact(size).zip(right.chunks_exact(size))
                    .flat_map(|(a, b)| integer(operator, stored.is_signed_integer(), a, b));
                let found = reduce(operator, &primitive.into(), left.len() / size, &left, &right);
                prop_assert_eq!(found, expected.collect::<Vec<_>>(), "{:?} {:?}", operator, primitive);
            }
        }
    }
}

#[test]
fn vectors_of_several_pages() {
    for len in [8191, 8192, 8193, 3 * 4096 + 70, 5 * 8192 - 1] {
        let [left, right] =
            [251, 241].map(|period| (0..len).map(|at| (at % period) as u8).collect::<Vec<_>>());
        let expected: Vec<_> = left.iter().zip(&right).map(|(a, b)| a.wrapping_add(*b)).collect();
        assert!(reduce(Sum, &Primitive::UnsignedChar.into(), len, &left, &right) == expected, "{len} bytes");
    }
}

#[test]
fn every_floating_point_type_computes() {
    let of = |category| Primitive::ALL.iter().copied().filter(move |p| p.category() == category);
    let check = |operator: Operator, primitive: Primitive, expected: [i32; 2]| {
        let [left, right, expected] =
            [[3, -2], [-5, 7], expected].map(|pair| floats(primitive, pair.repeat(21)));
        let found = reduce(operator, &primitive.into(), left.len() / primitive.size(), &left, &right);
        assert_eq!(found, expected, "{operator:?} {primitive:?}");
    };
    for primitive in of(Category::Real) {
        for (operator, expected) in [(Sum, [-2, 5]), (Prod, [-15, -14]), (Max, [3, 7]), (Min, [-5, -2])] {
            check(operator, primitive, expected);
        }
    }
    for primitive in of(Category::Complex) {
        check(Sum, primitive, [-2, 5]);
        check(Prod, primitive, [-1, 31]);
    }
}

#[test]
fn ties_go_to_the_lower_index() {
    for &pair in Primitive::ALL {
        let Some((value, index)) = pair.members() else { continue };
        let number = |primitive: Primitive, n: i32| match primitive.representation().is_float() {
            true => floats(primitive, [n]),
            false => (n as i128).to_le_bytes()[..primitive.size()].to_vec(),
        };
        let pack = |items: [(i32, i32); 3]| {
            items.map(|(v, i)| [number(value, v), number(index, i)].concat()).concat()
        };
        let datatype = Datatype::from(pair);
        let [left, right] = [[(-1, 5), (2, 3), (2, 9)], [(4, 6), (2, 4), (2, 8)]].map(|items| {
            let mut memory = vec![0; 3000 * datatype.extent() as usize];
            elements(&mut memory, 0, 3000, &datatype).buffer().unpack(0, &pack(items).repeat(1000));
            memory
        });
        // The derived type takes the way through packed chunks.
        for (datatype, count) in [(&datatype, 3000), (&datatype.contiguous(3).unwrap(), 1000)] {
            for (operator, best) in [(Maxloc, (4, 6)), (Minloc, (-1, 5))] {
                let expected = pack([best, (2, 3), (2, 8)]).repeat(1000);
                assert_eq!(reduce(operator, datatype, count, &left, &right), expected);
            }
        }
    }
}

#[test]
fn a_users_operation_keeps_its_order() {
    let subtract = Op::user(false, |input, inout| {
        let pairs = input.buffer().to_vec().into_iter().zip(inout.buffer().to_vec());
        inout.buffer().unpack(0, &pairs.map(|(a, b)| a - b).collect::<Vec<_>>());
    });
    let datatype = Datatype::from(Primitive::Uint8).vector(2, 1, 2).unwrap();
    assert_eq!(reduce(subtract, &datatype, 1, &[9, 0, 7], &[1, 5, 2]), [8, 5]);
}

#[test]
fn undefined_combinations_are_refused() {
    let [int, double] = [Primitive::Int, Primitive::Double].map(Datatype::from);
    let mixed = Datatype::structure([(1, 0, &int), (1, 8, &double)]).unwrap();
    assert_eq!(Op::from(Band).check(&double), Err(Error::Undefined(Band, Primitive::Double)));
    assert_eq!(Op::from(Sum).check(&mixed), Err(Error::Mixed(Sum)));
    assert!(Op::from(Max).is_exact(&int) && !Op::from(Max).is_exact(&double));
}
