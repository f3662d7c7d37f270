//! Choosing the shape of a grid.

use crate::{Class, Error, Result};

/// Fills the zeros in `dims` so that the grid has `ranks` cells. The sizes chosen are in falling order, and
/// differ as little as they can. Of two choices that differ alike, the one whose small sizes are larger
/// is nearer to a cube.
pub fn fill_dims(ranks: u32, dims: &mut [u32]) -> Result<()> {
    let given =
        dims.iter().filter(|&&size| size > 0).fold(1u64, |cells, &size| cells.saturating_mul(size.into()));
    let free = dims.iter().filter(|&&size| size == 0).count();
    if ranks == 0 || u64::from(ranks) % given != 0 || (free == 0 && u64::from(ranks) != given) {
        return Err(Error::new(
            Class::Dims,
            format!("no grid with the dimensions {dims:?} has {ranks} cells"),
        ));
    }
    let cells = u64::from(ranks) / given;
    let small = (1..=cells.isqrt()).filter(|divisor| cells % divisor == 0);
    let mut divisors: Vec<u64> = small.flat_map(|divisor| [divisor, cells / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search = Search { divisors: &divisors, chosen: Vec::new(), best: Vec::new(), spread: u64::MAX };
    // No more than this many factors can be above one, and one more stands for all the rest.
    search.split(cells, free.min(cells.ilog2() as usize + 1) as u32);
    let mut sizes = search.best.into_iter();
    for size in dims.iter_mut().filter(|size| **size == 0) {
        *size = sizes.next().unwrap_or(1) as u32;
    }
    Ok(())
}

struct Search<'a> {
    divisors: &'a [u64],
    chosen: Vec<u64>,
    best: Vec<u64>,
    /// The largest of `best` less the smallest.
    spread: u64,
}

impl Search<'_> {
    /// Tries the ways to write `cells` as `factors` more factors, none above the last one chosen.
    fn split(&mut self, cells: u64, factors: u32) {
        if factors == 0 {
            let spread = self.chosen.first().zip(self.chosen.last()).map_or(0, |(most, least)| most - least);
            if spread < self.spread
                || (spread == self.spread && self.chosen.iter().rev().gt(self.best.iter().rev()))
            {
                (self.spread, self.best) = (spread, self.chosen.clone());
            }
            return;
        }
        let most = self.chosen.last().copied().unwrap_or(cells);
        for &factor in self.divisors.iter().take_while(|&&factor| factor <= most) {
            if factor.saturating_pow(factors) < cells || !cells.is_multiple_of(factor) {
                continue;
            }
            // To do as well as the best so far, every later factor must be at least this.
            let least = self.chosen.first().unwrap_or(&factor).saturating_sub(self.spread);
            if least.saturating_pow(factors - 1) > cells / factor {
                break;
            }
            self.chosen.push(factor);
            self.split(cells / factor, factors - 1);
            self.chosen.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled<const N: usize>(ranks: u32, mut dims: [u32; N]) -> Option<[u32; N]> {
        fill_dims(ranks, &mut dims).ok().map(|()| dims)
    }

    #[test]
    fn three_dimensions_are_as_even_as_any_that_exist() {
        for ranks in 1..400 {
            let all = (1..=ranks)
                .filter(|a| ranks % a == 0)
                .flat_map(|a| (1..=a).map(move |b| [a, b, ranks / a / b]));
            let best = all
                .filter(|[a, b, c]| a * b * c == ranks && c <= b)
                .min_by_key(|[a, _, c]| (a - c, ranks - c));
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
}
