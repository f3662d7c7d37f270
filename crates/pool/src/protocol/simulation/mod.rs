//! Whole pools on seeded schedules, with delays, deaths, leavers, joiners, little room, stops, and jobs that
//! are killed and resume. `POOL_SEEDS=from..to` chooses the seeds.

mod checks;
mod program;
mod scale;
mod world;

use world::World;

#[test]
fn every_task_counts_once_on_every_schedule() {
    let seeds = std::env::var("POOL_SEEDS").unwrap_or_else(|_| "0..300".to_owned());
    let (from, to) = seeds.split_once("..").expect("POOL_SEEDS is from..to");
    for seed in from.parse::<u64>().unwrap()..to.parse().unwrap() {
        let outcome = std::panic::catch_unwind(|| {
            let mut world = World::new(seed);
            while !world.run() {
                world = world.resume();
            }
            checks::check(&world);
        });
        assert!(outcome.is_ok(), "replay with POOL_SEEDS={seed}..{}", seed + 1);
    }
}
