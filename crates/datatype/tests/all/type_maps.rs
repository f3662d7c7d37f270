use campion_datatype::{Buffer, Datatype, Primitive, Progression, Scratch, Stride};
use os::Span;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::model::{Model, any_type};
use crate::{bytes, elements, seeded};

fn noise(len: usize, seed: usize) -> Vec<u8> {
    (0..len).map(|index| ((index + seed).wrapping_mul(0x9e37_79b9) >> 13) as u8).collect()
}

/// The index in memory of each packed byte, the index of displacement 0, and the memory's length.
fn place(model: &Model, count: usize) -> (Vec<usize>, isize, usize) {
    let all = Model::blocks([(count, 0, model)]).bytes();
    let origin = 8 - all.iter().min().unwrap_or(&0);
    let places: Vec<usize> = all.iter().map(|at| (at + origin) as usize).collect();
    let len = places.iter().max().unwrap_or(&0) + 9;
    (places, origin, len)
}

fn flat(entries: &[(Primitive, isize)]) -> Datatype {
    let types: Vec<Datatype> = entries.iter().map(|entry| entry.0.into()).collect();
    Datatype::structure(types.iter().map(|datatype| (1, 0, datatype))).unwrap()
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn bounds_follow_the_type_map((datatype, model) in any_type()) {
        let all = model.bytes();
        let low = all.iter().min().map_or(0, |low| *low);
        let high = all.iter().max().map_or(0, |high| high + 1);
        prop_assert_eq!(datatype.size(), all.len());
        let ascends = Model::blocks([(2, 0, &model)]).bytes().is_sorted_by(|a, b| a < b);
        prop_assert_eq!(datatype.progression(2) == Progression::Ascending, ascends);
        prop_assert_eq!((datatype.lb(), datatype.ub()), model.bounds());
        prop_assert_eq!((datatype.true_lb(), datatype.true_extent()), (low, high - low));
    }

    #[test]
    fn any_range_packs_and_unpacks((datatype, model) in any_type(), count in 0..4usize, ends: [Index; 2]) {
        let (places, origin, len) = place(&model, count);
        let [a, b] = ends.map(|end| end.index(places.len() + 1));
        for range in [0..places.len(), a.min(b)..a.max(b)] {
            let (offset, places) = (range.start, &places[range]);
            let mut memory = noise(len, 0);
            let mut expected = memory.clone();
            let start = memory.as_ptr() as usize;
            let buffer = elements(&mut memory, origin, count, &datatype).buffer();

            let mut packed = vec![0; places.len()];
            buffer.pack(offset, &mut packed);
            prop_assert!(packed.iter().eq(places.iter().map(|&at| &expected[at])));

            let runs: Vec<Span> = buffer.runs(offset, places.len()).collect();
            let merged = places.chunk_by(|a, b| a + 1 == *b).map(|run| Span { address: start + run[0], len: run.len() });
            prop_assert_eq!(runs, merged.collect::<Vec<_>>());

            let strides = || datatype.strides(start.wrapping_add_signed(origin), offset, places.len());
            let bytes = strides().flat_map(Stride::runs).flat_map(|run| run.address..run.address + run.len);
            prop_assert!(bytes.eq(places.iter().map(|at| start + at)) && strides().all(|it| it.bytes() > 0));
            // SAFETY: these are the buffer's own runs.
            prop_assert_eq!(unsafe { Buffer::from_strides(strides()) }.to_vec(), packed);

            let incoming = noise(places.len(), 99);
            buffer.unpack(offset, &incoming);
            places.iter().zip(incoming).for_each(|(&at, byte)| expected[at] = byte);
            prop_assert_eq!(memory, expected);
        }
    }

    #[test]
    fn copies_move_long_runs_at_any_alignment(len in 0..20_000usize, from in 0..70usize, to in 0..70usize, gap in 0..2isize) {
        let (mut source, mut target) = (noise(from + 2 * len + 1, 3), noise(to + len + 70, 5));
        let mut expected = target.clone();
        (0..len).for_each(|at| expected[to + at] = source[from + at * (1 + gap as usize)]);
        let byte = Datatype::from(Primitive::Byte);
        let (mut packed, spread) = (target.clone(), byte.resized(0, 1 + gap).unwrap());
        elements(&mut source, from as isize, len, &spread).buffer().pack(0, &mut packed[to..to + len]);
        prop_assert_eq!(&packed, &expected);
        elements(&mut target, 0, to + len, &byte).buffer().unpack_streaming(to, &packed[to..to + len]);
        prop_assert_eq!(target, expected);
    }

    #[test]
    fn copies_go_between_any_layouts((a, a_model) in any_type(), (b, b_model) in any_type(), count in 0..4usize) {
        let ((a_places, a_origin, a_len), (b_places, b_origin, b_len)) = (place(&a_model, count), place(&b_model, 2));
        let (mut from, mut to) = (noise(a_len, 1), noise(b_len, 7));
        let mut expected = to.clone();
        a_places.iter().zip(&b_places).for_each(|(&source, &target)| expected[target] = from[source]);
        let staged = Scratch::copy_of(&elements(&mut from, a_origin, count, &a));
        let copied = elements(&mut to, b_origin, 2, &b).buffer().copy_from(&staged.buffer());
        prop_assert_eq!(copied, a_places.len().min(b_places.len()));
        prop_assert_eq!(to, expected);
    }

    #[test]
    fn prefixes_are_counted_and_hashed((datatype, model) in any_type(), end: Index) {
        let entries = Model::blocks([(2, 0, &model)]).entries;
        prop_assert_eq!(datatype.signature(2), flat(&entries).signature(1));
        let prefix = &entries[..end.index(entries.len() + 1)];
        let size = prefix.iter().map(|entry| entry.0.size()).sum();
        prop_assert_eq!(datatype.elements_in(size), Some(prefix.len()));
        prop_assert_eq!(datatype.bytes_of_elements(prefix.len()), Some(size));
        prop_assert_eq!(datatype.signature_of_prefix(size), Some(flat(prefix).signature(1)));
        if let Some(&(last, _)) = prefix.last() {
            prop_assert_eq!(datatype.elements_in(size - 1).is_some(), last.size() == 1);
            let changed = [&prefix[..prefix.len() - 1], &[(Primitive::Float, 0)]].concat();
            prop_assert_ne!(flat(prefix).signature(1), flat(&changed).signature(1));
        }
    }

    #[test]
    fn types_survive_serialisation((datatype, _) in any_type(), damaged: Index, byte: u8) {
        let mut wire = Vec::new();
        datatype.encode(&mut wire);
        let mut rest = &wire[..];
        let copy = Datatype::decode(&mut rest).unwrap();
        prop_assert!(rest.is_empty());
        let facts = |t: &Datatype| (t.lb(), t.ub(), t.true_lb(), t.true_extent(), t.signature(1), t.primitive());
        prop_assert_eq!(facts(&copy), facts(&datatype));
        prop_assert!(copy.runs(0, 0, 2 * copy.size()).eq(datatype.runs(0, 0, 2 * datatype.size())));

        let at = damaged.index(wire.len());
        prop_assert!(Datatype::decode(&mut &wire[..at]).is_err());
        wire[at] = byte;
        if let Ok(other) = Datatype::decode(&mut &wire[..]) {
            let len = other.size().min(99);
            prop_assert_eq!(other.runs(0, 0, len).map(|run| run.len).sum::<usize>(), len);
        }
    }
}

#[test]
fn every_short_block_length_is_copied() {
    for block in 1..80 {
        let datatype = Datatype::from(Primitive::Byte).vector(3, block, 100).unwrap();
        let mut memory = noise(300, block);
        let expected: Vec<u8> = memory.chunks(100).flat_map(|row| row[..block].to_vec()).collect();
        assert_eq!(elements(&mut memory, 0, 1, &datatype).buffer().to_vec(), expected);
    }
}

#[test]
fn separate_runs_make_one_buffer() {
    let mut memory = *b"abcdefgh";
    let start = memory.as_mut_ptr() as usize;
    let spans = [(6, 2), (0, 1), (1, 2), (5, 0)].map(|(at, len)| Span { address: start + at, len });
    // SAFETY: the spans are within `memory`.
    let buffer = unsafe { Buffer::from_spans(spans) };
    assert_eq!(buffer.to_vec(), b"ghabc");
    assert_eq!((buffer.spans(1), buffer.spans(2).unwrap().len()), (None, 2));
    buffer.copy_from(&bytes(&mut b"1234".to_owned()));
    assert_eq!(&memory, b"34cdef12");
}

#[test]
fn markers_fix_the_bounds() {
    let [lb, int, ub] = [Primitive::Lb, Primitive::Int, Primitive::Ub].map(Datatype::from);
    let marked = Datatype::structure([(1, -3, &lb), (1, 0, &int), (1, 6, &ub)]).unwrap();
    let two = marked.contiguous(2).unwrap();
    assert_eq!((two.lb(), two.ub(), two.true_lb(), two.true_extent()), (-3, 15, 0, 13));
    assert_eq!(two.primitive(), Some(Primitive::Int));
    assert_eq!(Datatype::structure([(1, 10, &lb)]).unwrap().extent(), -10);
}

#[test]
fn external32_is_big_endian_with_fixed_sizes() {
    let [long, pair, wide] =
        [Primitive::Long, Primitive::ShortInt, Primitive::LongDouble].map(Datatype::from);
    let datatype = Datatype::structure([(1, 0, &long), (1, 8, &pair), (1, 16, &wide)]).unwrap();
    let quad = 0x3fff_8000u128 << 96;
    let native = if cfg!(target_arch = "x86_64") { 0x3fff_c000u128 << 48 } else { quad };
    let mut memory = [&(-2i64).to_le_bytes()[..], &[2, 1, 9, 9, 6, 5, 4, 3], &native.to_le_bytes()].concat();
    let mut external = vec![0; datatype.external_size()];
    elements(&mut memory, 0, 1, &datatype).to_external(&bytes(&mut external)).unwrap();
    assert_eq!(external, [&[255, 255, 255, 254, 1, 2, 3, 4, 5, 6][..], &quad.to_be_bytes()].concat());
    let mut back = vec![9; memory.len()];
    assert_eq!(elements(&mut back, 0, 1, &datatype).load_external(&bytes(&mut external[..9])), 10);
    assert_eq!(elements(&mut back, 0, 1, &datatype).load_external(&bytes(&mut external)), 30);
    assert_eq!(back, memory);
}
