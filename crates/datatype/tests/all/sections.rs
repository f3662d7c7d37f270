//! Datatypes laid over array sections.

use std::sync::Arc;

use campion_datatype::{Datatype, Elements, Primitive, Section};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::model::{Model, any_type};
use crate::seeded;

const FIRST: usize = 1 << 50;

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn each_byte_is_where_the_section_has_it(
        (datatype, model) in any_type(),
        count in 0..20usize,
        element in 1..13usize,
        inner in vec((1..5usize, -4..5isize), 0..3),
        (step, skipped) in (-40..40isize, 0..30isize),
    ) {
        let all = Model::blocks([(count, 0, &model)]).bytes();
        let at = skipped - all.iter().min().unwrap_or(&0);
        let mut axes: Vec<_> = inner.iter().map(|&(len, step)| (len, step * element as isize)).collect();
        axes.push((1 << 30, step));
        let address = |byte: usize| {
            let place = |(address, index): (usize, usize), &(len, step): &(usize, isize)| {
                (address.wrapping_add_signed((index % len) as isize * step), index / len)
            };
            axes.iter().fold((FIRST + byte % element, byte / element), place).0
        };
        let section = Arc::new(Section::new(FIRST, element, axes.iter().copied()));
        // SAFETY: only addresses are computed.
        let elements = unsafe { Elements::in_section(&section, at, count, &datatype) };
        for first in [0, count / 2] {
            let buffer = elements.buffer_of(first..count);
            let found = buffer.runs(0, buffer.len()).flat_map(|run| run.address..run.address + run.len);
            let wanted = all[first * datatype.size()..].iter().map(|byte| address((byte + at) as usize));
            prop_assert_eq!(found.collect::<Vec<_>>(), wanted.collect::<Vec<_>>());
        }
    }
}

/// Were the result not periodic, it would not fit in memory.
#[test]
fn a_regular_type_stays_small() {
    let count = 1 << 40;
    let every_fifth = Datatype::from(Primitive::Int).vector(count, 1, 5).unwrap();
    let section = Arc::new(Section::new(FIRST, 4, [(3, 8), (2 * count, 64)]));
    // SAFETY: only addresses are computed.
    let buffer = unsafe { Elements::in_section(&section, 0, 1, &every_fifth) }.buffer();
    let last = 5 * (count - 1);
    assert_eq!(buffer.runs(4 * (count - 1), 4).next().unwrap().address, FIRST + last % 3 * 8 + last / 3 * 64);
}
