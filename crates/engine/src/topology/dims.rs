//! Choosing the shape of a grid.

use itertools::Itertools;

use crate::Result;

/// Fills the zeros in `dims` so that the grid has `ranks` cells. The sizes chosen are in falling order, and
/// differ as little as they can. Of two choices that differ alike, the one whose small sizes are larger
/// is nearer to a cube.
pub fn fill_dims(ranks: u32, dims: &mut [u32]) -> Result<()> {
    let given = dims.iter().fold(1u32, |cells, &size| cells.saturating_mul(size.max(1)));
    let (cells, free) = (ranks / given, dims.iter().filter(|&&size| size == 0).count() as u32);
    let fits = cells > 0 && cells * given == ranks && (free > 0 || cells == 1);
    ensure!(fits, Dims, "no grid with the dimensions {dims:?} has {ranks} cells");
    let small = (1..=cells.isqrt()).filter(|divisor| cells % divisor == 0);
    let divisors = small.flat_map(|divisor| [divisor, cells / divisor]).sorted().dedup().collect_vec();
    let mut best = (u32::MAX, Vec::new());
    // No more than this many factors can be above one, and one more stands for all the rest.
    search(&divisors, cells, free.min(cells.ilog2() + 1), &[], &mut best);
    let sizes = best.1.into_iter().chain(std::iter::repeat(1));
    dims.iter_mut().filter(|size| **size == 0).zip(sizes).for_each(|(size, chosen)| *size = chosen);
    Ok(())
}

/// Tries the ways to write `cells` as `factors` more factors, none above the last one chosen. `best` has the sizes
/// that are best so far, after the largest of them less the smallest.
fn search(divisors: &[u32], cells: u32, factors: u32, chosen: &[u32], best: &mut (u32, Vec<u32>)) {
    if factors == 0 {
        let spread = chosen.first().zip(chosen.last()).map_or(0, |(most, least)| most - least);
        if spread < best.0 || (spread == best.0 && chosen.iter().rev().gt(best.1.iter().rev())) {
            *best = (spread, chosen.to_vec());
        }
        return;
    }
    let allowed = divisors.iter().take_while(|&factor| factor <= chosen.last().unwrap_or(&cells));
    for &factor in allowed.filter(|&&it| it.saturating_pow(factors) >= cells && cells.is_multiple_of(it)) {
        // To do as well as the best so far, every later factor must be at least this.
        let least = chosen.first().unwrap_or(&factor).saturating_sub(best.0);
        if least.saturating_pow(factors - 1) > cells / factor {
            break;
        }
        search(divisors, cells / factor, factors - 1, &[chosen, &[factor]].concat(), best);
    }
}
