use campion_datatype::{Datatype, Error, MAX_DEPTH, Order, Primitive};
use os::Span;

const INT: Datatype = Datatype::predefined(Primitive::Int);

#[test]
fn overflow_is_an_error() {
    for result in [
        INT.contiguous(1 << 61),
        INT.vector(3, 1, isize::MAX / 4),
        INT.hvector(usize::MAX, usize::MAX, 0),
        INT.hindexed([(1, isize::MIN), (1, 8)]),
        INT.resized(isize::MAX, 1),
        INT.subarray(&[1 << 40, 1 << 40], &[1, 1], &[0, 0], Order::C),
    ] {
        assert_eq!(result.unwrap_err(), Error::Overflow);
    }
}

#[test]
fn a_huge_regular_type_is_small_and_has_random_access() {
    let datatype = INT.vector(1 << 20, 1, 2).unwrap().vector(1 << 30, 1, -2).unwrap();
    let mut wire = Vec::new();
    datatype.encode(&mut wire);
    assert!(wire.len() < 100);
    let row = (8 << 20) - 4;
    let last = Span { address: (1 << 60) - ((1 << 30) - 1) * 2 * row + row - 4, len: 4 };
    assert_eq!(datatype.runs(1 << 60, datatype.size() - 4, 4).collect::<Vec<_>>(), [last]);
}

#[test]
fn nesting_has_a_limit() {
    let fields = [Datatype::from(Primitive::Short), Primitive::Char.into()];
    let mut datatype = INT;
    let mut deepen = |level: usize| {
        datatype = Datatype::structure([(1, 4, &datatype), (1, 0, &fields[level % 2])])?;
        Ok(datatype.runs(0, 0, datatype.size()).count())
    };
    assert!((0..MAX_DEPTH).all(|level| deepen(level) == Ok(level + 2)));
    assert_eq!(deepen(0), Err(Error::TooDeep));
}
