//! Every algorithm, on an in-memory network, against the plainest way to get the same answer.

mod costs;
mod data;
mod inter;
mod locality;
mod movement;
mod network;
mod reductions;

use proptest::test_runner::{Config, RngSeed};

fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}
