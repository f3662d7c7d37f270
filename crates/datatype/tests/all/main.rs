//! Datatypes and reductions against simple oracles.

mod arrays;
mod limits;
mod model;
mod reductions;
mod sections;
mod type_maps;

use campion_datatype::{Buffer, Datatype, Elements};
use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

/// Items whose displacement 0 is `memory[origin]`.
fn elements<T>(memory: &mut [T], origin: isize, count: usize, datatype: &Datatype) -> Elements {
    let touched = datatype.footprint(count).unwrap();
    assert!(touched.is_empty() || touched.start + origin >= 0);
    assert!(touched.is_empty() || touched.end + origin <= size_of_val(memory) as isize);
    // SAFETY: the items are within `memory`, which each test keeps until it ends.
    unsafe { Elements::new(memory.as_mut_ptr().cast::<u8>().wrapping_offset(origin), count, datatype) }
}

fn bytes(memory: &mut [u8]) -> Buffer {
    elements(memory, 0, memory.len(), &campion_datatype::Primitive::Byte.into()).buffer()
}
