//! Holds the matcher against two plain lists.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Debug, Clone)]
enum Step {
    Post(u32, u32),
    Arrive(u32, u32),
    Cancel(usize),
}

fn suits((source, tag): (u32, u32), message: (u32, u32)) -> bool {
    (source == ANY || source == message.0) && (tag == ANY || tag == message.1)
}

/// Runs that lean towards posting or arriving, so that both queues grow long enough to be hashed.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    let run = (1u32..12, 1u32..40).prop_flat_map(|(posts, tags)| {
        let or_any = |values| prop_oneof![12 => 0..values, 1 => Just(ANY)];
        let step = prop_oneof![
            posts => (or_any(4u32), or_any(tags)).prop_map(|(source, tag)| Step::Post(source, tag)),
            12 - posts => (0..4u32, 0..tags).prop_map(|(source, tag)| Step::Arrive(source, tag)),
            1 => any::<usize>().prop_map(Step::Cancel),
        ];
        prop::collection::vec(step, 0..900)
    });
    prop::collection::vec(run, 1..6).prop_map(|runs| runs.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn matching_agrees_with_linear_lists(steps in steps()) {
        let mut matcher = Matcher::<usize, usize>::default();
        let mut posted: Vec<((u32, u32), usize, u64)> = Vec::new();
        let mut unexpected: Vec<((u32, u32), usize)> = Vec::new();
        for (id, step) in steps.into_iter().enumerate() {
            match step {
                Step::Post(source, tag) => {
                    let key = Key::new(source, tag);
                    let oldest = unexpected.iter().position(|message| suits((source, tag), message.0));
                    let got = matcher.find_message(key).and_then(|place| matcher.unexpected.take(place));
                    prop_assert_eq!(got, oldest.map(|place| unexpected.remove(place).1));
                    if got.is_none() {
                        posted.push(((source, tag), id, matcher.posted.push(key.0, id)));
                    }
                }
                Step::Arrive(source, tag) => {
                    let key = Key::new(source, tag);
                    let oldest = posted.iter().position(|receive| suits(receive.0, (source, tag)));
                    let got = matcher.take_receive(key);
                    prop_assert_eq!(got, oldest.map(|place| posted.remove(place).1));
                    if got.is_none() {
                        matcher.unexpected.push(key.0, id);
                        unexpected.push(((source, tag), id));
                    }
                }
                Step::Cancel(_) if posted.is_empty() => {}
                Step::Cancel(choice) => {
                    let (_, id, ticket) = posted.remove(choice % posted.len());
                    let got = matcher.posted.find_ticket(ticket).and_then(|place| matcher.posted.take(place));
                    prop_assert_eq!(got, Some(id));
                }
            }
            prop_assert_eq!((matcher.posted.len(), matcher.unexpected.len()), (posted.len(), unexpected.len()));
        }
    }
}
