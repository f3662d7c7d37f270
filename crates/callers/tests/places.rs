//! A place that is found again from what the thread remembers is the one that unwinding gave.

use std::collections::HashSet;
use std::hint::black_box;

use campion_callers::Place;

/// Each `path` leads through other calls, all of them to the same depth.
#[inline(never)]
fn descend(path: u32, levels: u32) -> Place {
    match (levels, path & 1) {
        (0, _) => black_box(Place::here()),
        (_, 0) => black_box(left(path >> 1, levels - 1)),
        _ => black_box(right(path >> 1, levels - 1)),
    }
}

#[inline(never)]
fn left(path: u32, levels: u32) -> Place {
    black_box(1);
    black_box(descend(path, levels))
}

#[inline(never)]
fn right(path: u32, levels: u32) -> Place {
    black_box(2);
    black_box(descend(path, levels))
}

#[test]
fn stacks_of_one_depth_are_told_apart_and_found_again() {
    let places: Vec<_> = (0..48).map(|turn| descend(turn % 16, 4)).collect();
    assert_eq!(places[..16], places[16..32]);
    assert_eq!(places[..16], places[32..]);
    assert_eq!(places.iter().collect::<HashSet<_>>().len(), 16);
    let names = places[16 + 0b0011].frames().iter().map(|frame| frame.function.as_str());
    let turns: Vec<_> = names.filter(|name| ["places::left", "places::right"].contains(name)).collect();
    assert_eq!(turns, ["places::left", "places::left", "places::right", "places::right"]);
    assert_eq!(places[0].users_frame().unwrap().function, "places::descend");
    assert_eq!(Place::default().to_string(), "");
}
