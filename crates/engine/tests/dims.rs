//! Choosing the shape of a grid.

use campion_engine::topology::fill_dims;

fn filled<const N: usize>(ranks: u32, mut dims: [u32; N]) -> Option<[u32; N]> {
    fill_dims(ranks, &mut dims).ok().map(|()| dims)
}

#[test]
fn three_dimensions_are_as_even_as_any_that_exist() {
    for ranks in 1..400 {
        let all =
            (1..=ranks).filter(|a| ranks % a == 0).flat_map(|a| (1..=a).map(move |b| [a, b, ranks / a / b]));
        let best =
            all.filter(|[a, b, c]| a * b * c == ranks && c <= b).min_by_key(|[a, _, c]| (a - c, ranks - c));
        assert_eq!(filled(ranks, [0; 3]), best);
    }
}

#[test]
fn given_sizes_stay() {
    assert_eq!(filled(6, [0, 3, 0]), Some([2, 3, 1]));
    assert_eq!(filled(5040, [0; 3]), Some([21, 16, 15]));
    assert_eq!(filled(7, [0, 3, 0]), None);
    assert_eq!(filled(12, [2, 3]), None);
    assert_eq!(filled(1, []), Some([]));
}

#[test]
fn the_number_with_most_divisors() {
    assert_eq!(filled(2_095_133_040, [0; 3]), Some([1292, 1287, 1260]));
    assert_eq!(filled(2_095_133_040, [0; 40]).unwrap()[..6], [19, 17, 13, 11, 7, 5]);
}
