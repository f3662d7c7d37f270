use campion_datatype::{Datatype, Distribution, Order, Primitive};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::seeded;

/// The coordinates of the `index`th cell in memory.
fn coordinates(mut index: usize, sizes: &[usize], order: Order) -> Vec<usize> {
    let mut cell = vec![0; sizes.len()];
    for step in 0..sizes.len() {
        let axis = if order == Order::C { sizes.len() - 1 - step } else { step };
        (cell[axis], index) = (index % sizes[axis], index / sizes[axis]);
    }
    cell
}

fn assert_selects(datatype: &Datatype, sizes: &[usize], order: Order, chosen: impl Fn(usize, usize) -> bool) {
    let cells = sizes.iter().product::<usize>();
    let expected = (0..cells).filter(|&cell| {
        coordinates(cell, sizes, order).into_iter().enumerate().all(|(axis, at)| chosen(axis, at))
    });
    let found =
        datatype.runs(0, 0, datatype.size()).flat_map(|run| run.address / 4..(run.address + run.len) / 4);
    assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    assert_eq!((datatype.lb(), datatype.extent()), (0, 4 * cells as isize));
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_subarray_is_its_box(
        axes in vec((0..3usize, 0..4usize, 0..3usize), 1..4),
        order in select(&[Order::C, Order::Fortran][..]),
    ) {
        let sizes: Vec<_> = axes.iter().map(|(before, within, after)| before + within + after).collect();
        let (starts, subsizes): (Vec<_>, Vec<_>) = axes.iter().map(|axis| (axis.0, axis.1)).unzip();
        let datatype = Datatype::from(Primitive::Int).subarray(&sizes, &subsizes, &starts, order).unwrap();
        assert_selects(&datatype, &sizes, order, |axis, at| (starts[axis]..starts[axis] + subsizes[axis]).contains(&at));
    }

    #[test]
    fn a_darray_is_the_ranks_share(
        axes in vec((1..12usize, 1..4usize, 0..5usize, 1..4usize), 1..4),
        order in select(&[Order::C, Order::Fortran][..]),
        rank: Index,
    ) {
        let (sizes, grid): (Vec<_>, Vec<_>) = axes.iter().map(|axis| (axis.0, axis.1)).unzip();
        let (distributions, blocks): (Vec<_>, Vec<_>) = axes.iter().map(|&(size, parts, kind, n)| match kind {
            0 => (Distribution::None, size),
            1 => (Distribution::Block(None), size.div_ceil(parts)),
            2 => (Distribution::Block(Some(size.div_ceil(parts) + n)), size.div_ceil(parts) + n),
            3 => (Distribution::Cyclic(None), 1),
            _ => (Distribution::Cyclic(Some(n)), n),
        }).unzip();
        let rank = rank.index(grid.iter().product());
        let datatype = Datatype::from(Primitive::Int).darray(rank, &sizes, &distributions, &grid, order).unwrap();
        let place = coordinates(rank, &grid, Order::C);
        assert_selects(&datatype, &sizes, order, |axis, at| at / blocks[axis] % grid[axis] == place[axis]);
    }
}
