//! Holds the queues against plain lists.

#[allow(dead_code, unused_imports)]
#[path = "../src/matching/mod.rs"]
mod matching;

use campion_engine::{ANY, Status};
use matching::{Key, Posted, Unexpected};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Debug, Clone)]
enum Step {
    Post(u32, u32),
    Probe(u32, u32),
    Arrive(u32, u32),
    Cancel(usize),
    Retract(usize),
}

fn suits((source, tag): (u32, u32), message: (u32, u32)) -> bool {
    (source == ANY || source == message.0) && (tag == ANY || tag == message.1)
}

/// Runs that lean towards posting or arriving, so that both queues grow long enough to be hashed.
fn steps(wildcards: bool) -> impl Strategy<Value = Vec<Step>> {
    let run =
        (1u32..12, 1u32..5, prop_oneof![Just(1), 1u32..40]).prop_flat_map(move |(posts, sources, tags)| {
            let or_any = |values| prop_oneof![6 => 0..values, 1 => Just(if wildcards { ANY } else { 0 })];
            let step = prop_oneof![
                posts => (or_any(sources), or_any(tags)).prop_map(|(source, tag)| Step::Post(source, tag)),
                12 - posts => (0..sources, 0..tags).prop_map(|(source, tag)| Step::Arrive(source, tag)),
                2 => (or_any(sources), or_any(tags)).prop_map(|(source, tag)| Step::Probe(source, tag)),
                1 => any::<usize>().prop_map(Step::Cancel),
                1 => any::<usize>().prop_map(Step::Retract),
            ];
            prop::collection::vec(step, 0..if cfg!(miri) { 60 } else { 900 })
        });
    prop::collection::vec(run, 1..6).prop_map(|runs| runs.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn matching_agrees_with_linear_lists(steps in any::<bool>().prop_flat_map(steps)) {
        let (mut posted, mut unexpected) = (Posted::default(), Unexpected::default());
        let mut receives: Vec<((u32, u32), usize, u64)> = Vec::new();
        let mut messages: Vec<((u32, u32), u32)> = Vec::new();
        // What the last probe has found, until a message is taken.
        let mut probed = None;
        for (id, step) in steps.into_iter().enumerate() {
            match step {
                Step::Post(source, tag) | Step::Probe(source, tag) => {
                    let (key, is_probe) = (Key::new(source, tag), matches!(step, Step::Probe(..)));
                    let found = if is_probe { unexpected.probe(key) } else { unexpected.find(key) };
                    let sender = found.map_or(source, |place| messages.iter().find(|it| it.1 == place).unwrap().0.0);
                    let oldest = messages.iter().position(|it| suits((source, tag), it.0) && suits((sender, ANY), it.0));
                    prop_assert_eq!(found, oldest.map(|at| messages[at].1));
                    if let Some((asked, (its_key, place))) = probed {
                        let (_, its_tag): (u32, u32) = its_key;
                        let must_agree = asked == (source, tag) || (asked == (ANY, ANY) && (source, tag) == (ANY, its_tag));
                        prop_assert!(!must_agree || found == Some(place));
                    }
                    match oldest {
                        Some(at) if is_probe => probed = Some(((source, tag), messages[at])),
                        Some(at) => (probed, _) = (None, unexpected.take(messages.remove(at).1).unwrap()),
                        None if is_probe => {}
                        None => receives.push(((source, tag), id, posted.push(key, id))),
                    }
                }
                Step::Arrive(source, tag) => {
                    let oldest = receives.iter().position(|receive| suits(receive.0, (source, tag)));
                    prop_assert_eq!(posted.take_for(Key::new(source, tag)), oldest.map(|at| receives.remove(at).1));
                    if oldest.is_none() {
                        messages.push(((source, tag), unexpected.insert(Key::new(source, tag), id as u64, id)));
                    }
                }
                Step::Cancel(choice) if !receives.is_empty() => {
                    let (_, id, ticket) = receives.remove(choice % receives.len());
                    prop_assert_eq!(posted.remove(ticket), Some(id));
                }
                Step::Retract(choice) if choice % 2 == 0 && !messages.is_empty() => {
                    let at = choice / 2 % messages.len();
                    let ((source, tag), place) = messages[at];
                    let arrival = unexpected.take(place).unwrap();
                    (messages[at].1, probed) = (unexpected.insert(Key::new(source, tag), arrival as u64, arrival), None);
                }
                Step::Retract(choice) if !messages.is_empty() => {
                    prop_assert!(unexpected.take(messages.remove(choice % messages.len()).1).is_some());
                    probed = None;
                }
                Step::Cancel(_) | Step::Retract(_) => {}
            }
            prop_assert_eq!((posted.len(), unexpected.len()), (receives.len(), messages.len()));
        }
    }
}

#[test]
fn senders_take_turns_at_a_wildcard() {
    for tag in [7, ANY] {
        let mut unexpected = Unexpected::default();
        for (arrival, source) in (0..).zip([0, 0, 0, 0, 1, 1, 2]) {
            unexpected.insert(Key::new(source, 7), arrival, source);
        }
        let served =
            std::iter::from_fn(|| unexpected.find(Key::new(ANY, tag)).and_then(|it| unexpected.take(it)));
        assert_eq!(served.collect::<Vec<_>>(), [0, 1, 2, 0, 1, 0, 0]);
    }
}
