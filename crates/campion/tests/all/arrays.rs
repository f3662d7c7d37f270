//! Arrays, views and columns, which travel in row-major order from where they lie.

use campion::{Comm, Error, Result, column, column_mut, columns_mut, op};
use ndarray::{ArcArray, Array, Array2, Array3, ArrayD, IxDyn, ShapeBuilder, array, s};

use crate::padded;

#[campion::test(ranks = 2)]
fn any_layout_meets_any_other(world: &Comm) -> Result<()> {
    let other = 1 - world.rank();
    for side in [1, 4, 60] {
        let cube =
            |rank| Array3::from_shape_fn((side, side, side), |(i, j, k)| [rank, i, j, k].map(|it| it as u16));
        let (mine, theirs) = (cube(world.rank()), cube(other));
        let cuts = [s![.., .., ..], s![..;-1, .., ..;2], s![.., 0..1, ..], s![.., 0..0, ..;-1]];
        for (cut, is_transposed) in cuts.iter().flat_map(|cut| [(cut, false), (cut, true)]) {
            let [sent, expected] = [&mine, &theirs]
                .map(|it| if is_transposed { it.slice(cut).reversed_axes() } else { it.slice(cut) });
            let mut by_columns = Array::from_elem(expected.raw_dim().f(), [9; 4]);
            world.sendrecv(sent, other, &mut by_columns, other, 0)?;
            assert_eq!(by_columns, expected);
            let mut flat = vec![[9; 4]; expected.len()];
            world.sendrecv(sent, other, &mut flat, other, 0)?;
            assert!(flat.iter().eq(expected));
        }
    }
    Ok(())
}

#[campion::test(ranks = 2)]
fn arrays_go_through_requests_and_collectives(world: &Comm) -> Result<()> {
    let (rank, other) = (world.rank(), 1 - world.rank());
    let shared = ArcArray::from_elem((2, 3), 0);
    let receive = world.irecv(shared.clone(), other, 0)?;
    world.send(array![1, 2, 3].broadcast((2, 3)).unwrap(), other, 0)?;
    assert_eq!((receive.wait()?.0.sum(), shared.sum()), (12, 0));

    let mut field = ArrayD::from_elem(IxDyn(&[2, 2]), padded(rank));
    world.broadcast(&mut field.slice_mut(s![.., 1]), 0)?;
    assert!(field.iter().copied().eq([rank, 0, rank, 0].map(padded)));

    // The ranks' arrays are equal, but lie differently.
    let mut sums = Array2::from_shape_fn((2, 3).set_f(rank == 1), |(i, j)| 3 * i + j);
    world.allreduce_array(&mut sums, op::sum)?;
    assert_eq!(sums, array![[0, 2, 4], [6, 8, 10]]);

    world.send((1usize, sums.column(2)), other, 1)?;
    let mut rows = [[0usize; 2]; 2];
    world.recv_with(other, 1, |id: usize, len| &mut rows[id][..len])?;
    assert_eq!(rows, [[0, 0], [4, 10]]);
    Ok(())
}

#[campion::test(ranks = 3)]
fn halos_are_exchanged_between_columns(world: &Comm) -> Result<()> {
    const ROWS: usize = 20_000;
    let line = world.grid([0], [false])?;
    let (left, right) = (line.shifted([-1]), line.shifted([1]));
    let cell = |rank: usize, row: usize, column: usize| ((rank * ROWS + row) * 4 + column) as f64;
    let mut array = Array2::from_shape_fn((ROWS, 4), |(row, column)| cell(line.rank(), row, column));
    let mut plain = Vec::from_iter(array.iter().copied());
    for (edge, to, halo, from) in [(2, right, 0, left), (1, left, 3, right)] {
        let (sent, mut filled) = array.multi_slice_mut((s![.., edge], s![.., halo]));
        assert_eq!(line.sendrecv(sent, to, &mut filled, from, 0)?.map(|status| status.source), from);
        let [sent, mut filled] = columns_mut(&mut plain, 4, [edge, halo]);
        line.sendrecv(sent, to, &mut filled, from, 0)?;
    }
    for ((row, column), &value) in array.indexed_iter() {
        let (rank, origin) = match (column, left, right) {
            (0, Some(left), _) => (left, 2),
            (3, _, Some(right)) => (right, 1),
            _ => (line.rank(), column),
        };
        assert_eq!([value, plain[4 * row + column]], [cell(rank, row, origin); 2]);
    }
    Ok(())
}

#[campion::test(ranks = 1)]
fn a_column_takes_no_more_than_its_rows(world: &Comm) -> Result<()> {
    let mut matrix = [0u8; 6];
    world.send([1u8, 2, 3], 0, 0)?;
    assert!(matches!(
        world.recv_into(&mut column_mut(&mut matrix[..4], 2, 1), 0, 0),
        Err(Error::Mismatch { .. })
    ));
    assert_eq!([0, 2, 4, 5].map(|at| matrix[at]), [0; 4]);
    world.send(column::<u8>(&[], 3, 2), 0, 0)?;
    assert_eq!(world.recv::<()>(0, 0)?.1.bytes, 0);
    Ok(())
}

#[test]
fn columns_that_overlap_or_do_not_exist_are_refused() {
    let refused =
        |width, indices| std::panic::catch_unwind(|| _ = columns_mut(&mut [0; 6], width, indices)).is_err();
    assert_eq!(
        [refused(3, [0, 2]), refused(3, [1, 1]), refused(3, [0, 3]), refused(4, [0, 1])],
        [false, true, true, true]
    );
}
