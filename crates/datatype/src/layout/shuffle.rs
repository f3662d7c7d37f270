//! Packs and unpacks several short, evenly spaced runs with each vector instruction of x86-64.
//!
//! Loads and stores are masked, so the gaps between the runs are neither read nor written.

use std::arch::x86_64::*;

use os::cache::{claim_line, fetch_line};

use crate::simd::Simd;

/// The unit that the instructions move.
const WORD: usize = 4;
/// The most vectors over which the runs of one packed vector lie.
const WIDEST: usize = 4;
/// In words. With fewer runs in a vector, moving each by itself is as fast.
const LONGEST_RUN: usize = 3;
const LONGEST_STRIDE: usize = 6;
/// Fewer runs do not repay the masks.
const FEWEST: usize = 64;
/// A vector that spans two lines is slow to come from the second-level cache, so lines are asked for this far ahead.
const AHEAD: usize = 1024;

/// Where the words of one packed vector lie, among the following vectors of memory.
struct Shape<const LANES: usize> {
    runs: usize,
    vectors: usize,
    /// For each packed word, its place in memory; and the other way round.
    places: [u32; LANES],
    ranks: [[u32; LANES]; WIDEST],
    /// For each vector of memory, a bit for each word that is in a run, and one for each packed word that it has.
    filled: [u16; WIDEST],
    packed: [u16; WIDEST],
}

impl<const LANES: usize> Shape<LANES> {
    const NONE: Self = Self {
        runs: 0,
        vectors: 0,
        places: [0; LANES],
        ranks: [[0; LANES]; WIDEST],
        filled: [0; WIDEST],
        packed: [0; WIDEST],
    };

    /// By the words of a run and of a stride, each less one.
    const ALL: &[[Self; LONGEST_STRIDE]; LONGEST_RUN] = &{
        let (mut all, mut index) = ([const { [Self::NONE; LONGEST_STRIDE] }; LONGEST_RUN], 0);
        while index < LONGEST_RUN * LONGEST_STRIDE {
            let (row, column) = (index / LONGEST_STRIDE, index % LONGEST_STRIDE);
            all[row][column] = Self::new(row + 1, column + 1);
            index += 1;
        }
        all
    };

    const fn new(len: usize, stride: usize) -> Self {
        let mut shape = Self::NONE;
        while (shape.runs + 1) * len <= LANES && shape.runs * stride + len <= WIDEST * LANES {
            let mut word = 0;
            while word < len {
                let (place, rank) = (shape.runs * stride + word, shape.runs * len + word);
                shape.places[rank] = place as u32;
                shape.ranks[place / LANES][place % LANES] = rank as u32;
                shape.filled[place / LANES] |= 1 << (place % LANES);
                shape.packed[place / LANES] |= 1 << rank;
                shape.vectors = place / LANES + 1;
                word += 1;
            }
            shape.runs += 1;
        }
        shape
    }

    fn of((_, len, stride, _): Runs) -> &'static Self {
        &Self::ALL[len / WORD - 1][stride / WORD - 1]
    }

    /// Gives `work` the runs and the packed vector of each step, as long as all that vector lies in the stream.
    /// Says how many runs that was.
    #[inline(always)]
    fn steps<const PACK: bool>(
        &self,
        stream: *mut u8,
        runs: Runs,
        work: impl Fn(*mut i32, *mut u8, usize),
    ) -> usize {
        let (first, len, stride, count) = runs;
        let steps = (count * len - LANES * WORD) / (self.runs * len) + 1;
        macro_rules! each {
            ($vectors:expr) => {{
                let vectors = $vectors;
                let (mut spread, mut packed) = (first, stream);
                for _ in 0..steps {
                    for ahead in
                        (0..vectors * LANES * WORD).step_by(64).map(|at| spread.wrapping_add(AHEAD + at))
                    {
                        if PACK { fetch_line(ahead) } else { claim_line(ahead) }
                    }
                    work(spread.cast(), packed, vectors);
                    (spread, packed) =
                        (spread.wrapping_add(self.runs * stride), packed.wrapping_add(self.runs * len));
                }
            }};
        }
        match self.vectors {
            ..=2 => each!(2),
            3 => each!(3),
            _ => each!(WIDEST),
        }
        steps * self.runs
    }
}

/// The first run, and the runs' length, stride and count.
type Runs = (*mut u8, usize, usize, usize);

/// Moves as many of the first runs as it can, and says how many.
///
/// # Safety
/// The processor has `simd`. The runs are valid, and `stream` is apart from them and has room for all.
#[inline]
pub(super) unsafe fn strided<const PACK: bool>(simd: Simd, stream: *mut u8, runs: Runs) -> usize {
    let (_, len, stride, count) = runs;
    let is_short = len <= LONGEST_RUN * WORD && (len..=LONGEST_STRIDE * WORD).contains(&stride);
    if count < FEWEST || !is_short || !(len | stride).is_multiple_of(WORD) {
        return 0;
    }
    // SAFETY: passed on to the caller.
    unsafe {
        match simd {
            Simd::Avx512 if PACK || (len == WORD && stride <= 4 * WORD) => with_avx512::<PACK>(stream, runs),
            // AVX2's masked stores are slow on many processors.
            Simd::Avx2 if PACK && stride <= 3 * WORD => pack_with_avx2(stream, runs),
            _ => 0,
        }
    }
}

/// # Safety
/// As for [`strided`].
#[target_feature(enable = "avx512f")]
unsafe fn with_avx512<const PACK: bool>(stream: *mut u8, runs: Runs) -> usize {
    let shape = Shape::<16>::of(runs);
    // SAFETY: the masks select only runs. What a store puts in the stream beyond its runs is replaced later.
    unsafe {
        let places = _mm512_loadu_si512(shape.places.as_ptr().cast());
        let ranks = shape.ranks.map(|ranks| _mm512_loadu_si512(ranks.as_ptr().cast()));
        let (filled, has) = (shape.filled, shape.packed);
        shape.steps::<PACK>(stream, runs, |spread, packed, vectors| {
            let mut words = if PACK { _mm512_setzero_si512() } else { _mm512_loadu_si512(packed.cast()) };
            for k in 0..vectors {
                let vector = spread.wrapping_add(16 * k);
                if PACK {
                    words = _mm512_mask_permutexvar_epi32(
                        words,
                        has[k],
                        places,
                        _mm512_maskz_loadu_epi32(filled[k], vector),
                    );
                } else {
                    _mm512_mask_storeu_epi32(vector, filled[k], _mm512_permutexvar_epi32(ranks[k], words));
                }
            }
            if PACK {
                _mm512_storeu_si512(packed.cast(), words);
            }
        })
    }
}

/// # Safety
/// As for [`strided`].
#[target_feature(enable = "avx2")]
unsafe fn pack_with_avx2(stream: *mut u8, runs: Runs) -> usize {
    let shape = Shape::<8>::of(runs);
    let bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
    let widen = |mask: u16| _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32(mask.into()), bits), bits);
    let (filled, has) = (shape.filled.map(widen), shape.packed.map(widen));
    // SAFETY: as above.
    unsafe {
        let places = _mm256_loadu_si256(shape.places.as_ptr().cast());
        shape.steps::<true>(stream, runs, |spread, packed, vectors| {
            let mut words = _mm256_setzero_si256();
            for k in 0..vectors {
                let found = _mm256_maskload_epi32(spread.wrapping_add(8 * k), filled[k]);
                words = _mm256_or_si256(
                    words,
                    _mm256_and_si256(_mm256_permutevar8x32_epi32(found, places), has[k]),
                );
            }
            _mm256_storeu_si256(packed.cast(), words);
        })
    }
}
