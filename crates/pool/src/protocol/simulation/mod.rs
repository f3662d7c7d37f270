//! Whole pools on seeded schedules, with delays, deaths, leavers, joiners, little room, stops, and jobs that
//! are killed and resume. `POOL_SEEDS=from..to` chooses the seeds.

mod checks;
mod program;
mod scale;
mod scenes;
mod world;

use world::World;

fn simulate(seed: u64) {
    let outcome = std::panic::catch_unwind(|| {
        let mut world = World::new(seed);
        while !world.run() {
            world = world.resume();
        }
        checks::check(&world);
    });
    assert!(outcome.is_ok(), "replay with POOL_SEEDS={seed}..{}", seed + 1);
}

#[test]
fn every_task_counts_once_on_every_schedule() {
    let seeds = std::env::var("POOL_SEEDS").unwrap_or_else(|_| "0..300".to_owned());
    let (from, to) = seeds.split_once("..").expect("POOL_SEEDS is from..to");
    (from.parse().unwrap()..to.parse().unwrap()).for_each(simulate);
}

#[test]
fn every_task_counts_once_when_the_coordinator_dies_admitting_a_deputy() {
    simulate(10448);
}
