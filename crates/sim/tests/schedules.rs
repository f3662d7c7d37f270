use campion_sim::{Summary, costs, run, scale};

#[test]
fn engines_come_through_seeded_schedules() {
    let total: Summary = (0..300).map(run).sum();
    let ways = [total.inline, total.buffered, total.pipelined, total.direct];
    assert!(ways.iter().all(|&count| count > 1000), "{total:?}");
    assert!(total.fetched_bytes > 0 && total.senders_paused > 100, "{total:?}");
    assert!(total.deaths_in_agreement_or_shrink > 30 && total.early_finalizations > 30, "{total:?}");
}

#[test]
fn a_send_that_leaves_after_its_receiver_has_finalized_ends() {
    assert!(run(4916).early_finalizations > 0);
}

#[test]
fn news_of_a_departure_does_not_overtake_a_revocation() {
    assert_eq!(run(620).deaths, 0);
}

#[test]
fn a_seed_replays_exactly() {
    (1000..1020).for_each(|seed| assert_eq!(run(seed), run(seed)));
}

#[test]
fn short_collectives_stay_within_twice_the_bound_on_rounds() {
    for cost in costs::measure(32).iter().filter(|cost| cost.len <= 8) {
        assert!(cost.rounds <= 2 * cost.least_rounds && cost.bytes >= cost.least_bytes, "{}", cost.name);
    }
}

#[test]
fn no_rank_pays_more_than_the_logarithm_of_the_job() {
    // None is a power of two, and all have one shape, so that each step meets new peers alike.
    let table = scale::Table::measure([96, 192, 768]);
    assert!(table.faults().is_empty(), "{table}{:#?}", table.faults());
}
